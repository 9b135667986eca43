"""The plain clang command that does what a request asks. It defines what our output must be."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from wavecc import own_warnings
from wavecc.binary.bundle import COMPRESSION_VARIABLE
from wavecc.clang_driver import device_toolchains, prefix_maps, run_paths, tuning_flags
from wavecc.request import options
from wavecc.request.options import Kind
from wavecc.request.request import Request
from wavecc.toolchain.discovery import Toolchain

_REAL_RUNTIME = re.compile(r"-lamdhip64|(?:-l:|.*/)?libamdhip64\.so[.\d]*")


def build(request: Request, toolchain: Toolchain, scratch: str) -> tuple[str, ...]:
    """Without -v and -###: clang hashes its flags into the unit ID, and so into the output."""
    command = _command(request, toolchain, ())
    device = device_toolchains.of(request)
    if more := device.pass_flags(request, toolchain, command, scratch):
        command = _command(request, toolchain, more)
    return _ending_with(command, device.device_link_flags(request, command, scratch))


def tuned(command: tuple[str, ...], request: Request) -> tuple[str, ...]:
    """Apart from `build`, so that tuning leaves the unit ID, and so the host's object, as it is."""
    return _ending_with(command, tuning_flags.for_driver(request))


def _ending_with(command: tuple[str, ...], flags: Iterable[str]) -> tuple[str, ...]:
    end = command.index("--") if "--" in command else len(command)
    return (*command[:end], *unreported([*flags]), *command[end:])


def variables(toolchain: Toolchain, environ: Mapping[str, str]) -> dict[str, str]:
    """What clang and its bundler need in their environment."""
    is_old = toolchain.sdk and not toolchain.sdk.hip_runtime.surely_reads_compression_3
    if is_old and not environ.get(COMPRESSION_VARIABLE):
        return {COMPRESSION_VARIABLE: "2"}
    return {}


def _command(request: Request, toolchain: Toolchain, more: tuple[str, ...]) -> tuple[str, ...]:
    device, lender = device_toolchains.of(request), toolchain.llvm.lender
    early = [*[f"--prefix={lender}"] * bool(lender), *device.early_flags(request, toolchain), *more]
    if request.face.default_optimisation and not request.has(Kind.OPTIMISATION):
        early.append(request.face.default_optimisation)
    if request.links and request.turns_on(Kind.HOST_LTO) and not toolchain.llvm.has_gold_plugin:
        early.append("-fuse-ld=lld")
    late = [*device.late_flags(request, toolchain)]
    late += (*_openmp_flags(request, toolchain), *prefix_maps.for_toolchain(request, toolchain))
    wants_builtins = request.face.is_hipcc and request.links and not request.has(Kind.NO_RUNTIME)
    if wants_builtins and (builtins := toolchain.llvm.builtins):
        late += ("-Xlinker", builtins)
    return (
        toolchain.llvm.clang,
        "--driver-mode=g++",
        "--target=x86_64-linux-gnu",  # conda's clang would look for conda's own C library
        *unreported(early),
        *user_words(request, _ours(request)),
        *unreported(late),
    )


def unreported(flags: list[str]) -> list[str]:
    """clang must not tell the user that flags of ours went unused."""
    return ["--start-no-unused-arguments", *flags, "--end-no-unused-arguments"] if flags else []


def _ours(request: Request) -> set[Kind]:
    """The arguments that clang gets in other words, or not at all."""
    dropped = {Kind.JOBS, Kind.SDK_PATH, Kind.VERBOSE, Kind.DRY_RUN}
    dropped |= {Kind.SIMULATE, *([Kind.OF_HIPCC] * request.face.is_hipcc)}
    if (
        request.targets
        or request.links_hip
        or (request.face.is_hipcc and request.platform.uses_rocm)
    ):
        dropped |= {*options.TARGET_KINDS}  # else they may be CUDA's or OpenMP's
    if not request.leaves_targets_to_clang:
        dropped |= {*options.TUNING_KINDS}
    return dropped


def user_words(request: Request, without: Collection[Kind]) -> Iterator[str]:
    """With each input's language stated."""
    dropped, inputs = {Kind.LANGUAGE, *without}, iter(request.inputs)
    language = "none"
    for each in request.arguments:
        wanted = next(inputs).language if each.kind is Kind.INPUT else language
        if request.simulates and _REAL_RUNTIME.fullmatch("".join(each.words)):
            continue  # it would take the calls that the simulator must refuse
        if wanted != language:
            language = wanted
            yield from ("-x", language)
        if each.kind is Kind.FOR_HOST and request.targets:
            yield "-Xarch_host"
        if each.kind not in dropped and each.words[0] not in own_warnings.FLAGS:
            yield from each.words


def _openmp_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    """clang links its own OpenMP library, and leaves the program unable to find it."""
    folder = os.path.dirname(toolchain.llvm.libllvm)
    is_wanted = request.links and not {"-fopenmp", "-fopenmp=libomp"}.isdisjoint(request.flags)
    if is_wanted and os.path.exists(f"{folder}/libomp.so"):
        yield from run_paths.of(request, folder)
