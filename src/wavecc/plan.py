"""A plan has every job of one command, as plain data."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend import CodegenOptions
from wavecc.engine import Hint, Output, Program
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.own_warnings import OwnWarning
from wavecc.settings import TargetTuning
from wavecc.targets.target_id import TargetId

COMPILE, LINKER = "compile", "linker"  # names of commands
DRIVER_ONLY = "-fdriver-only"
SIMULATED = ".cpu.o"  # after the name of a code object, for the same code as an object for the CPU


class Tool(NamedTuple):
    """A run of a program that is no compiler, such as a linker or the bundler."""

    name: str
    argv: tuple[str, ...]
    inputs: tuple[str, ...] = ()  # all that it reads, if its output is worth keeping
    output: str = ""
    variables: Mapping[str, str] = {}
    is_observed: bool = False  # its flags may make it read or write files that we do not know


class HeaderRules(NamedTuple):
    """What the precompiled header of a compilation is chosen by."""

    job: Cc1
    sdk_include: str | None
    is_eager: bool  # to build the precompiled header at the first request, and not the second
    is_checked: bool = False  # against clang, so a library is precompiled as it is after an edit
    # If so, its debug information shows how much clang had parsed when it first described a class.
    homes_constexpr_classes: bool = False


class LinkStage(NamedTuple):
    """What lld would do with the bitcode of one source, which our back end does in its place."""

    options: CodegenOptions
    tuning: TargetTuning
    as_cc1: Hint[Cc1]


class Device(NamedTuple):
    """A compilation or a device link for one target. Its fields go into the key of that step."""

    target: str
    entry_id: str  # in the bundle
    job: Cc1  # as plain clang runs it, for we fall back to that
    headers: Hint[HeaderRules | Declined]
    codegen_options: CodegenOptions | Declined
    tuning: TargetTuning
    link_tools: tuple[Tool, ...]  # they make a code object of the back end's output
    linker: Program | None
    outputs: tuple[Output, ...]  # the first is the code object, or else bitcode to be linked later
    why_uncached: Declined | None = None  # if its link takes files that only this command has
    simulated_cpu: str = ""
    link_stage: LinkStage | None = None

    @property
    def before_link(self) -> "Device":
        if not self.link_stage:
            return self
        return self._replace(tuning=self.tuning.before_link(), simulated_cpu="")

    @property
    def at_link(self) -> "Device":
        if not (stage := self.link_stage):
            return self
        job, options = stage.as_cc1.value, stage.options
        return self._replace(job=job, codegen_options=options, tuning=stage.tuning)

    @property
    def code_object(self) -> str:
        return self.outputs[0].path

    @property
    def bitcode(self) -> str:
        """Returns where our back end finds its input."""
        return f"{self.job.output}.bc"


class Host(NamedTuple):
    job: Cc1
    headers: Hint[HeaderRules | Declined]
    launch_check: bool  # whether that is wanted
    has_placeholder: bool  # it stands in for the bundle, so that the host need not wait for that
    waits: Declined | None  # why the host must wait
    holds_package: bool = False  # in the place of a bundle


class Bundle(NamedTuple):
    path: str
    host_entry_id: str
    bundler: Tool | None  # clang's or NVIDIA's, for what we cannot do
    holds_host: bool = False  # the bundle contains the host's object, and not the reverse


class Depfile(NamedTuple):
    path: str
    targets: tuple[str, ...]
    phony: bool
    others: tuple[str, ...]  # files that wavecc reads itself


class GpuCompile(NamedTuple):
    """Under `--genco`, `-S` and their like, it may lack devices, a bundle or a host."""

    source: str
    devices: tuple[Device, ...]
    bundle: Bundle | None
    host: Host | None
    output: str  # the host's, or else the bundle's, or else none
    depfile: Depfile | None
    weakens_cuid: bool  # other objects of this source have the same one
    surveyed: Host | None = None  # its launches give the bounds, if any are inferred
    is_host_first: bool = False
    merge: Tool | None = None  # it adds further objects to the host's
    # These say where each file belongs, by where a job may write it.
    device_outputs: Mapping[str, str] = {}  # if there is no bundle
    side_files: Mapping[str, str] = {}
    diagnostics_file: str = ""  # it is also wanted of a job that fails


class DeviceLink(NamedTuple):
    """What `-fgpu-rdc` does ahead of the host's link."""

    devices: tuple[Device, ...]  # their `link_tools` lack their inputs
    inputs: tuple[str, ...]  # all files that may hold device code
    bundle: Bundle
    object: str  # of the bundle, for the host's link
    wrapper: tuple[str, ...] = ()  # the new offload driver's, which makes that in place of these:
    assembler: tuple[str, ...] = ()
    assembly: str = ""
    unbundler: tuple[str, ...] = ()  # takes the host's part out of an object
    more_assembly: str = ""
    first_objects: tuple[str, ...] = ()  # their constructors must run ahead of the program's


class HostLink(NamedTuple):
    """What happens just ahead of the host's link."""

    flags: tuple[str, ...]  # the command's, which say what becomes of our own warnings
    targets: tuple[TargetId, ...] = ()  # each must be in the objects, if clang links for them
    library: Tool | None = None  # it compiles an input of the link


class Command(NamedTuple):
    """A job of clang's that we run unchanged, such as a C compile or the link."""

    name: str
    argv: tuple[str, ...]
    staged: str  # where it writes
    output: str  # where that belongs


class Plan(NamedTuple):
    compiles: tuple[GpuCompile, ...]
    commands: tuple[Command, ...]  # they run in order, after the compiles
    device_link: DeviceLink | None
    host_link: HostLink | None
    flags: tuple[str, ...]  # the command's, which say what becomes of our own warnings
    is_verbose: bool
    crash_folder: str
    clang_banner: str  # what clang's driver says of itself under -v
    clang_diagnostics: str  # and of the command
    warnings: tuple[OwnWarning, ...]
    database_entry: Command | None = None  # for -MJ


class PlainClang(NamedTuple):
    """The whole command goes to clang's driver."""

    argv: tuple[str, ...]
    variables: Mapping[str, str]
    why: Declined
    output: str | None  # if it is known
    temporary_root: str
    warnings: tuple[OwnWarning, ...]
    host_link: HostLink | None
    epilogue: bytes  # goes after its output
    jobs: tuple[tuple[str, ...], ...] = ()  # we run them, if each must read all of standard input
    diagnostics: str = ""  # of the driver, in that case
