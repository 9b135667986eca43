"""A plan: every job of one command, as plain data."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend.job import BackEndJob
from wavecc.errors import Declined
from wavecc.execute.header_cache import HeaderCache
from wavecc.execute.slots import Parallelism
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.cc1 import Cc1
from wavecc.own_warnings import OwnWarning
from wavecc.simulate.library import Library
from wavecc.tuning.entries import TargetTuning

COMPILE, LINKER = "compile", "linker"  # names of commands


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
    link: tuple[str, ...]
    code_object: str
    entry_id: str

    @property
    def simulated(self) -> str:
        """Its code as an object for the CPU."""
        return f"{self.code_object}.cpu.o"


class Bundle(NamedTuple):
    path: str
    host_entry_id: str
    bundler: tuple[str, ...]  # clang's own tool, if it is asked for something that we cannot do
    variables: Mapping[str, str]  # for that tool


class Depfile(NamedTuple):
    path: str
    targets: tuple[str, ...]
    phony: bool
    lists_system_headers: bool
    others: tuple[str, ...]  # files that wavecc reads itself


class HipCompile(NamedTuple):
    source: str
    devices: tuple[Device, ...]
    bundle: Bundle
    host: Pass
    placeholder: str | Declined  # stands in for the bundle, so that the host need not wait
    output: str
    depfile: Depfile | None
    weakens_unit_id: bool  # other objects of this source have the same one

    @property
    def infers_bounds(self) -> bool:
        return any(device.tuning.infers_bounds for device in self.devices)


class Command(NamedTuple):
    """A job of clang's that we run unchanged, such as a C compile or the link."""

    name: str
    argv: tuple[str, ...]
    staged: str  # where it writes
    output: str  # where that belongs


class Plan(NamedTuple):
    compiles: tuple[HipCompile, ...]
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
