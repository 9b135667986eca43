"""The plain clang command that does what a request asks. It defines what our output must be."""

import os
import re
from collections.abc import Collection, Iterator, Mapping

from wavecc import own_warnings
from wavecc.driver import options, prefix_maps, tuning_flags, wave_sizes
from wavecc.driver.options import Kind
from wavecc.driver.request import Request
from wavecc.toolchain import discovery, sdk
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.llvm_install import Llvm
from wavecc.toolchain.sdk import Sdk

_WAVE_MACRO = "__AMDGCN_WAVEFRONT_SIZE"
_COMPRESSION = "COMPRESSED_BUNDLE_FORMAT_VERSION"
_REAL_RUNTIME = re.compile(r"-lamdhip64|(?:-l:|.*/)?libamdhip64\.so[.\d]*")
_SYSTEM_INCLUDES = ("/usr/local/include", "/usr/include")
_SYSTEM_LIBRARIES = ("/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu")


def build(request: Request, toolchain: Toolchain, scratch: str) -> tuple[str, ...]:
    """Without -v and -###: clang hashes its flags into the unit ID, and so into the output."""
    command = _command(request, toolchain, {})
    if not _needs_wave_macro(request, toolchain.sdk):
        return command
    return _command(request, toolchain, wave_sizes.of(request.targets, command, scratch))


def tuned(command: tuple[str, ...], request: Request) -> tuple[str, ...]:
    """Apart from `build`, so that tuning leaves the unit ID, and so the host's object, as it is."""
    end = command.index("--") if "--" in command else len(command)
    return (*command[:end], *unreported([*tuning_flags.for_driver(request)]), *command[end:])


def variables(toolchain: Toolchain, environ: Mapping[str, str]) -> dict[str, str]:
    """What clang and its bundler need in their environment."""
    old_runtime = toolchain.sdk and not toolchain.sdk.reads_newest_compression
    return {_COMPRESSION: "2"} if old_runtime and not environ.get(_COMPRESSION) else {}


def _command(request: Request, toolchain: Toolchain, waves: Mapping[str, int]) -> tuple[str, ...]:
    early = [*_llvm_flags(toolchain.llvm), *_sdk_flags(request, toolchain)]
    early += _target_flags(request, waves)
    if request.face.default_optimisation and not request.has(Kind.OPTIMISATION):
        early.append(request.face.default_optimisation)
    if request.links and request.turns_on(Kind.HOST_LTO) and not toolchain.llvm.has_gold_plugin:
        early.append("-fuse-ld=lld")
    # These come last, so that the user's own folders are searched first.
    late = [*_include_flags(request, toolchain.sdk), *_link_flags(request, toolchain.sdk)]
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
    if request.targets or request.links_hip or request.face.is_hipcc:
        dropped |= {*options.TARGET_KINDS}  # else they may be CUDA's or OpenMP's
    if not any(each.is_cuda for each in request.inputs):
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


def _llvm_flags(llvm: Llvm) -> Iterator[str]:
    yield from llvm.version.driver_flags
    if llvm.lender:
        yield f"--prefix={llvm.lender}"


def _sdk_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    if request.compiles_hip and not request.has(Kind.NO_HIP_HEADERS):
        discovery.require_headers(toolchain.sdk)
    if request.compiles_hip and not request.has(Kind.NO_DEVICE_LIBS):
        discovery.require_device_libs(toolchain.device_libs)
    if found := toolchain.sdk:
        yield f"--hip-path={found.root}"
        yield f"--hip-version={sdk.dotted(found.version)}"
        lacks = found.needs_ocml_declared and not toolchain.llvm.version.declares_ocml
        if lacks and request.compiles_hip and not request.has(Kind.NO_HIP_HEADERS):
            yield from ("-include", sdk.DROPPED_DECLARATIONS)
    if toolchain.device_libs:
        yield f"--rocm-device-lib-path={toolchain.device_libs}"


def _needs_wave_macro(request: Request, found: Sdk | None) -> bool:
    words = (word for each in request.arguments for word in each.words)
    given = any(word.removeprefix("-D").partition("=")[0] == _WAVE_MACRO for word in words)
    return bool(request.compiles_hip and found and found.needs_wave_size_macro and not given)


def _target_flags(request: Request, waves: Mapping[str, int]) -> Iterator[str]:
    yield from (f"--offload-arch={target}" for target in request.targets)
    for target, size in waves.items():
        yield from (f"-Xarch_{target}", f"-D{_WAVE_MACRO}={size}")


def _include_flags(request: Request, found: Sdk | None) -> Iterator[str]:
    """clang searches the SDK last, so another HIP in a system folder would take its place."""
    if found and request.compiles_hip and not request.has(Kind.NO_HIP_HEADERS):
        others = [path for path in _SYSTEM_INCLUDES if os.path.isdir(f"{path}/hip")]
        if others and os.path.realpath(found.include) not in _SYSTEM_INCLUDES:
            yield from ("-isystem", found.include)


def _link_flags(request: Request, found: Sdk | None) -> Iterator[str]:
    if not request.links_hip:
        return
    yield "--hip-link"
    if request.has(Kind.NO_RUNTIME) or request.simulates:
        return
    folder, name = os.path.split(discovery.require_runtime(found))
    # clang's own flags for the runtime know only one layout of an SDK, and set no run path.
    yield from ("-no-hip-rt", f"-L{folder}", f"-l:{name}")
    yield from _run_path(request, folder)


def _openmp_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    """clang links its own OpenMP library, and leaves the program unable to find it."""
    folder = os.path.dirname(toolchain.llvm.libllvm)
    is_wanted = request.links and not {"-fopenmp", "-fopenmp=libomp"}.isdisjoint(request.flags)
    if is_wanted and os.path.exists(f"{folder}/libomp.so"):
        yield from _run_path(request, folder)


def _run_path(request: Request, folder: str) -> Iterator[str]:
    if (
        "-fno-rtlib-add-rpath" not in request.flags
        and os.path.realpath(folder) not in _SYSTEM_LIBRARIES
    ):
        yield from ("-Xlinker", "-rpath", "-Xlinker", folder)
