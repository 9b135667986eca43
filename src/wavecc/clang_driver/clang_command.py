"""The plain clang command that does what a request asks defines what our output must be."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from wavecc import own_warnings
from wavecc.binary.bundle import COMPRESSION_VARIABLE
from wavecc.clang_driver import amdgpu, run_path_flags
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import Graph
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.request import Request
from wavecc.request.options import TARGET_KINDS, TUNING_KINDS, Kind
from wavecc.settings import TargetTuning
from wavecc.toolchain.discovery import Toolchain

_PREFIX_MAPS = ("-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map=")
_MAPPED_HOME = "/wavecc"


class DeviceToolchain(Protocol):
    """The driver asks this of every vendor's tools. `amdgpu.py` and `nvptx.py` answer it."""

    def early_flags(self, request: Request, toolchain: Toolchain, /) -> Iterator[str]:
        """These flags stand ahead of the user's, which outrank them."""

    def late_flags(self, request: Request, toolchain: Toolchain, /) -> Iterator[str]:
        """These follow the user's, so that their folders and libraries are searched first."""

    def recognise(self, toolchain: Toolchain, jobs: Sequence[Argv], /) -> Graph | Declined: ...


def device_toolchain(request: Request) -> DeviceToolchain:
    if request.platform.uses_rocm:
        return amdgpu
    from wavecc.clang_driver import nvptx

    return nvptx


def build(request: Request, toolchain: Toolchain, scratch: str) -> Argv:
    """Returns the command without -v and -###, as clang hashes its flags into the CUID."""
    command = _command(request, toolchain, ())
    if not request.platform.uses_rocm:
        return command
    if macros := amdgpu.macro_flags(request, toolchain, command, scratch):
        command = _command(request, toolchain, macros)
    return _ending_with(command, amdgpu.device_link_flags(request, toolchain, command, scratch))


def tuned(command: Argv, request: Request) -> Argv:
    """Tuning is added apart from `build`, so that the CUID, and so the host's object, stays."""
    if not request.tuning.by_target and not request.tuning.files:
        return command
    from wavecc.clang_driver import tuning_flags

    return _ending_with(command, tuning_flags.for_driver(request))


def tuned_job(job: Cc1, tuning: TargetTuning) -> Cc1:
    if not tuning.is_set:
        return job
    from wavecc.clang_driver import tuning_flags

    return tuning_flags.for_job(job, tuning)


def variables(toolchain: Toolchain, environ: Mapping[str, str]) -> dict[str, str]:
    """Returns what clang and its bundler need in their environment."""
    is_old = toolchain.sdk and not toolchain.sdk.hip_runtime.surely_reads_compression_3
    if is_old and not environ.get(COMPRESSION_VARIABLE):
        return {COMPRESSION_VARIABLE: "2"}
    return {}


def unreported(flags: list[str]) -> list[str]:
    """clang must not tell the user that flags of ours went unused."""
    return ["--start-no-unused-arguments", *flags, "--end-no-unused-arguments"] if flags else []


def user_words(request: Request, without: Collection[Kind]) -> Iterator[str]:
    """Returns the user's arguments, with each input's language stated."""
    dropped, inputs = {Kind.LANGUAGE, *without}, iter(request.inputs)
    language = "none"
    for argument in request.arguments:
        wanted = next(inputs).language if argument.kind is Kind.INPUT else language
        if wanted != language:
            language = wanted
            yield from ("-x", language)
        if argument.kind is Kind.FOR_HOST and request.targets:
            yield "-Xarch_host"
        if argument.kind not in dropped and argument.flag not in own_warnings.FLAGS:
            yield from argument.words


def _ending_with(command: Argv, flags: Iterable[str]) -> Argv:
    return (*command, *unreported([*flags]))


def _command(request: Request, toolchain: Toolchain, macros: Argv) -> Argv:
    device, llvm = device_toolchain(request), toolchain.llvm
    early = [f"--prefix={llvm.borrowed_lld_folder}"] if llvm.borrowed_lld_folder else []
    early += (*device.early_flags(request, toolchain), *macros)
    if request.mode.default_optimisation and not request.has(Kind.OPTIMISATION):
        early.append(request.mode.default_optimisation)
    if request.links and request.turns_on(Kind.HOST_LTO) and not llvm.has_gold_plugin:
        early.append("-fuse-ld=lld")
    late = [*device.late_flags(request, toolchain), *_openmp_flags(request, toolchain)]
    late += _prefix_maps(request, toolchain.home)
    wants_builtins = request.mode.is_hipcc and request.links and not request.has(Kind.NO_RUNTIME)
    if wants_builtins and (builtins := llvm.builtins):
        late += ("-Xlinker", builtins)
    # conda's clang would look for conda's own C library.
    target = ["--target=x86_64-linux-gnu"] if llvm.is_condas else []
    return (
        llvm.clang,
        request.mode.flag,
        *target,
        *unreported(early),
        *user_words(request, _ours(request)),
        *unreported(late),
    )


def _ours(request: Request) -> set[Kind]:
    """Returns the kinds of argument that clang gets in other words, or not at all."""
    kinds = {Kind.JOBS, Kind.SDK_PATH, Kind.VERBOSE, Kind.DRY_RUN, Kind.SIMULATE}
    is_hipcc = request.mode.is_hipcc
    if is_hipcc:
        kinds.add(Kind.OF_HIPCC)
    if request.targets or request.links_hip or (is_hipcc and request.platform.uses_rocm):
        kinds.update(TARGET_KINDS)  # else they may be CUDA's or OpenMP's
    if not request.leaves_targets_to_clang:
        kinds.update(TUNING_KINDS)
    return kinds


def _openmp_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    """clang links its own OpenMP library, and leaves the program unable to find it."""
    is_wanted = request.links and not {"-fopenmp", "-fopenmp=libomp"}.isdisjoint(request.flags)
    if is_wanted and (folder := toolchain.llvm.folder_of("libomp.so")):
        yield from run_path_flags(request, folder)


def _prefix_maps(request: Request, home: str) -> Iterator[str]:
    """The user cannot be expected to map the headers that `wavetool setup` installed."""
    for flag in _PREFIX_MAPS:
        given = request.values_of(flag)
        if given and "=" not in home and not any(home in value for value in given):
            for folder in dict.fromkeys((home, os.path.realpath(home))):
                yield f"{flag}{folder}={_MAPPED_HOME}"
