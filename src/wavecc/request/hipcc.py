"""This module puts hipcc's own flags and variables in clang's terms."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence

from wavecc.errors import WaveccError
from wavecc.own_warnings import UNREAD_VARIABLE, UNUSED_OPTION, OwnWarning
from wavecc.request import Request, options
from wavecc.request.options import Arg, Kind
from wavecc.toolchain.sdk import STANDS_FOR

SHOWS_COMMAND, SHOWS_PATHS, SHOWS_ARGUMENTS = 1, 2, 4  # the bits of HIPCC_VERBOSE
COMPILE_FLAGS, LINK_FLAGS = "HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"

_CXX_SUFFIXES, _CUDA_SUFFIXES = (".cpp", ".cxx", ".cc", ".C"), (".cu", ".cuh")
_VERBOSE, _VERSION = "--hipcc-verbose=", "--amdhsa-code-object-version="
_INLINES_ALL, _KEEPS_CALLS = "--hipcc-no-func-supp", "--hipcc-func-supp"
_NO_CALLS = "-mllvm -amdgpu-early-inline-all=true -mllvm -amdgpu-function-calls=false"
_KNOWN = (_INLINES_ALL, _KEEPS_CALLS, "-use-staticlib", "-use-sharedlib")


def appended(variable: str, environ: Mapping[str, str]) -> list[Arg]:
    if not environ.get(variable):
        return []
    from wavecc.request import response_files

    try:
        words = shlex.split(environ[variable])
    except ValueError as error:
        raise WaveccError(f"cannot split {variable} into flags: {str(error).lower()}") from None
    return options.scan_words(response_files.expand(words, f"in {variable}"))


def translated(arguments: Sequence[Arg]) -> Iterator[Arg]:
    on_calls = [arg.words[0] for arg in arguments if arg.words[0] in (_INLINES_ALL, _KEEPS_CALLS)]
    levels = [arg.flag for arg in arguments if arg.kind is Kind.OPTIMISATION]
    inlines_all = on_calls[-1:] == [_INLINES_ALL] and levels[-1:] != ["-O0"]
    for argument in arguments:
        word, origin = argument.words[0], argument.origin
        if word == "--genco":
            yield from options.scan(["--cuda-device-only"], origin)
        elif word.startswith(_VERSION):
            yield from options.scan(["-mcode-object-version=" + word[len(_VERSION) :]], origin)
        elif word == _INLINES_ALL and inlines_all:
            yield from options.scan(_NO_CALLS.split(), origin)
        elif argument.name in ("-M", "-MM"):  # or there would be a bundle of lists
            yield from options.scan([word, "--cuda-host-only"], origin)
        else:
            yield argument


def language_of(suffix: str, has_openmp_targets: bool, environ: Mapping[str, str]) -> str:
    """Returns the language as -x names it. A suffix in upper case is taken too."""
    as_hip = environ.get("HIP_COMPILE_CXX_AS_HIP", "").strip() != "0"
    suffix = suffix if suffix == ".C" else suffix.lower()
    if suffix in _CXX_SUFFIXES:
        return "hip" if as_hip and not has_openmp_targets else "c++"
    if suffix in _CUDA_SUFFIXES:
        return "hip" if as_hip else "none"
    return {".c": "c", ".hip": "hip"}.get(suffix, "none")


def verbosity(request: Request, environ: Mapping[str, str]) -> int:
    values = [flag.removeprefix(_VERBOSE) for flag in request.flags if flag.startswith(_VERBOSE)]
    text = values[-1] if values else environ.get("HIPCC_VERBOSE", "").strip()
    if text and not (text.isascii() and text.isdigit() and len(text) < 10):
        where = _VERBOSE[:-1] if values else "HIPCC_VERBOSE"
        raise WaveccError(f"{where} must be a number, not '{text}'")
    return int(text or 0)


def check(request: Request, environ: Mapping[str, str]) -> Iterator[OwnWarning]:
    platform = environ.get("HIP_PLATFORM", "")
    if platform.strip().lower() not in ("", "amd", "hcc"):
        raise WaveccError(f"HIP_PLATFORM is '{platform}', and wavecc compiles HIP only for 'amd'")
    folder = environ.get("HIP_CLANG_PATH")
    if folder and request.inputs and not _has_shims(folder):
        yield OwnWarning(UNREAD_VARIABLE, "HIP_CLANG_PATH is not read; WAVECC_LLVM names an LLVM")
    for word in (argument.words[0] for argument in request.all(Kind.OF_HIPCC)):
        if word not in _KNOWN and not word.startswith(_VERBOSE):
            yield OwnWarning(UNUSED_OPTION, f"'{word}' is no option of hipcc's, and is ignored")


def _has_shims(folder: str) -> bool:
    """CMake's FindHIP names the compiler's own folder, which is bin or lib/llvm/bin of a root."""
    return any(os.path.islink(f"{folder}/{up}/{STANDS_FOR}") for up in ("..", "../../.."))
