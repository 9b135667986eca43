"""A plan: every job of one command, as plain data."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend import BackEndJob
from wavecc.binary.bundle import ALIGNMENT
from wavecc.build.header_cache import HeaderCache
from wavecc.cluster.setting import Cluster
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.frontend.base_header import BaseHeader
from wavecc.own_warnings import OwnWarning
from wavecc.settings import TargetTuning
from wavecc.simulate.library import Library
from wavecc.system.slots import Parallelism

COMPILE, LINKER = "compile", "linker"  # names of commands

# Any other may name a file, to read or to write.
_USUAL_IN_LINK = re.compile(
    r"-flavor|gnu|-m|elf64_amdgpu|-shared|-o|--no-undefined|--(?:no-)?whole-archive"
    r"|--lto-(?:partitions=|CGO)\d+|-plugin-opt=[^/]*"
    r"|-m64|-O\d|--gpu-name|sm_\w+|--output-file|-lineinfo|-g|--dont-merge-basicblocks|-v"
    r"|--return-at-end|--?maxrregcount=\d+|--warn-on-[-a-z]+"
)
_FILES_AND_TARGETS = ("-targets=", "-input=", "-output=")
_USUAL_BUNDLER_FLAGS = ("-type=o", f"-bundle-align={ALIGNMENT}")


class Pass(NamedTuple):
    """One run of clang's front end over a source file."""

    target: str  # a target ID, or "host"
    clang: Cc1  # the whole job as plain clang runs it; we fall back to this
    header: BaseHeader | Declined
    # For a file that is being edited. The last is its own; any other must prove safe first.
    library_headers: tuple[BaseHeader, ...] = ()


class Device(NamedTuple):
    front_end: Pass
    back_end: BackEndJob | Declined
    tuning: TargetTuning
    unbundlers: tuple[tuple[str, ...], ...]  # they take device code out of the archives to link
    link: tuple[str, ...]  # empty under -fgpu-rdc, until the device link
    code_object: str  # or bitcode, until then
    entry_id: str

    @property
    def assembly(self) -> str | None:
        """If its `link` is an assembler's command. The bundle may hold this too."""
        job = self.front_end.clang
        return job.output if job.platform.emits_assembly else None

    @property
    def link_flags(self) -> list[str]:
        own = (self.code_object, self.front_end.clang.output)
        return [word for word in self.link[1:] if word not in own]

    @property
    def unusual_word(self) -> str:
        return next((x for x in self.link_flags if not _USUAL_IN_LINK.fullmatch(x)), "")

    @property
    def simulated(self) -> str:
        """Its code as an object for the CPU."""
        return f"{self.code_object}.cpu.o"


class Bundle(NamedTuple):
    path: str
    host_entry_id: str
    bundler: tuple[str, ...]  # clang's tool or NVIDIA's, for what we cannot do
    variables: Mapping[str, str]  # for that tool

    @staticmethod
    def of(
        path: str, bundler: tuple[str, ...], host_entry_id: str, variables: Mapping[str, str]
    ) -> "Bundle":
        flags = tuple(word for word in bundler[1:] if not word.startswith(_FILES_AND_TARGETS))
        is_ours = flags == _USUAL_BUNDLER_FLAGS and host_entry_id.count("-") == 4
        # The bundler stores the host's ID with a dash after it, for the empty target ID.
        return Bundle(path, f"{host_entry_id}-", () if is_ours else bundler, variables)


class Depfile(NamedTuple):
    path: str
    targets: tuple[str, ...]
    phony: bool
    others: tuple[str, ...]  # files that wavecc reads itself


class GpuCompile(NamedTuple):
    source: str
    devices: tuple[Device, ...]
    bundle: Bundle
    host: Pass
    # It stands in for the bundle, so that the host need not wait. Under -fgpu-rdc there is none,
    # as the bundle holds the host's object.
    placeholder: str | Declined | None
    output: str
    depfile: Depfile | None
    weakens_unit_id: bool  # other objects of this source have the same one
    device_outputs: tuple[str, ...] = ()  # if each device's code is all that is asked for

    @property
    def is_relocatable(self) -> bool:
        return self.placeholder is None

    @property
    def infers_bounds(self) -> bool:
        return any(device.tuning.infers_bounds for device in self.devices)


class DeviceLink(NamedTuple):
    """What `-fgpu-rdc` does ahead of the host's link."""

    devices: tuple[Device, ...]  # their `link` lacks its inputs
    inputs: tuple[str, ...]  # all files that may hold device code
    bundle: Bundle
    unbundler: tuple[str, ...]  # takes the host's part out of an object
    assembler: tuple[str, ...]
    assembly: str
    object: str  # of the bundle, for the host's link


class Command(NamedTuple):
    """A job of clang's that we run unchanged, such as a C compile or the link."""

    name: str
    argv: tuple[str, ...]
    staged: str  # where it writes
    output: str  # where that belongs


class Plan(NamedTuple):
    compiles: tuple[GpuCompile, ...]
    commands: tuple[Command, ...]  # they run in order, after the compiles
    scratch: str
    libllvm: str
    lld: str
    flags: tuple[str, ...]  # the command's, which say what becomes of our own warnings
    cache: HeaderCache | Declined
    parallelism: Parallelism
    is_verbose: bool
    crash_folder: str
    clang_banner: str  # what clang's driver says of itself under -v
    clang_diagnostics: str  # and of the command
    warnings: tuple[OwnWarning, ...]
    library: Library | None  # the simulator's, if the link needs it
    device_link: DeviceLink | None
    cluster: Cluster | None


class PlainClang(NamedTuple):
    """The whole command goes to clang's driver."""

    argv: tuple[str, ...]
    variables: Mapping[str, str]
    reason: str
    output: str | None  # if it is known
    temporary_root: str
    warnings: tuple[OwnWarning, ...]
    library: Library | None
    cache: HeaderCache | Declined
    epilogue: bytes  # goes after its output
    jobs: tuple[tuple[str, ...], ...] = ()  # we run them, if each must read all of standard input
    diagnostics: str = ""  # of the driver, in that case
