"""hipcc's own flags and variables, put in clang's terms."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from wavecc.errors import WaveccError
from wavecc.own_warnings import UNREAD_VARIABLE, UNUSED_OPTION, OwnWarning
from wavecc.request import options, response_files
from wavecc.request.options import Argument, Kind

SHOWS_COMMAND, SHOWS_PATHS, SHOWS_ARGUMENTS = 1, 2, 4  # the bits of HIPCC_VERBOSE
COMPILE_FLAGS, LINK_FLAGS = "HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"

_CXX_SUFFIXES, _CUDA_SUFFIXES = (".cpp", ".cxx", ".cc", ".C"), (".cu", ".cuh")
_VERBOSE, _VERSION = "--hipcc-verbose=", "--amdhsa-code-object-version="
_INLINES_ALL = "--hipcc-no-func-supp"
_NO_CALLS = "-mllvm -amdgpu-early-inline-all=true -mllvm -amdgpu-function-calls=false"
_HARMLESS = ("--hipcc-func-supp", "-use-staticlib", "-use-sharedlib")


def appended(name: str, environ: Mapping[str, str]) -> tuple[Argument, ...]:
    try:
        words = shlex.split(environ.get(name, ""))
    except ValueError as error:
        raise WaveccError(f"cannot split {name} into flags: {str(error).lower()}") from None
    return tuple(options.scan(response_files.expand(words, f"in {name}")))


def translated(arguments: Sequence[Argument]) -> Iterator[Argument]:
    supports = [x.words[0] for x in arguments if x.words[0] in (_INLINES_ALL, _HARMLESS[0])]
    levels = [each.words[0] for each in arguments if each.kind is Kind.OPTIMISATION]
    for each in arguments:
        word = each.words[0]
        if word == "--genco":
            yield from _scan(each, "--cuda-device-only")
        elif word.startswith(_VERSION):
            yield from _scan(each, "-mcode-object-version=" + word.removeprefix(_VERSION))
        elif word == _INLINES_ALL == supports[-1] and levels[-1:] != ["-O0"]:
            yield from _scan(each, *_NO_CALLS.split())
        elif word in ("-M", "-MM"):  # or there would be a bundle of lists
            yield from _scan(each, word, "--cuda-host-only")
        else:
            yield each


def language_of(suffix: str, has_openmp_targets: bool, environ: Mapping[str, str]) -> str:
    """As -x names it. A suffix in upper case is taken too."""
    as_hip = environ.get("HIP_COMPILE_CXX_AS_HIP", "").strip() != "0"
    suffix = suffix if suffix == ".C" else suffix.lower()
    if suffix in _CXX_SUFFIXES:
        return "hip" if as_hip and not has_openmp_targets else "c++"
    if suffix in _CUDA_SUFFIXES:
        return "hip" if as_hip else "none"
    return {".c": "c", ".hip": "hip"}.get(suffix, "none")


def verbosity(arguments: Sequence[Argument], environ: Mapping[str, str]) -> int:
    flags = [each.words[0] for each in arguments if each.words[0].startswith(_VERBOSE)]
    text = flags[-1].removeprefix(_VERBOSE) if flags else environ.get("HIPCC_VERBOSE", "").strip()
    if text and not (text.isascii() and text.isdigit() and len(text) < 10):
        where = _VERBOSE[:-1] if flags else "HIPCC_VERBOSE"
        raise WaveccError(f"{where} must be a number, not '{text}'")
    return int(text or 0)


def check(arguments: Sequence[Argument], environ: Mapping[str, str]) -> Iterator[OwnWarning]:
    platform = environ.get("HIP_PLATFORM", "")
    if platform.strip().lower() not in ("", "amd", "hcc"):
        raise WaveccError(f"HIP_PLATFORM is '{platform}', and wavecc compiles HIP only for 'amd'")
    if environ.get("HIP_CLANG_PATH") and any(each.kind is Kind.INPUT for each in arguments):
        yield OwnWarning(UNREAD_VARIABLE, "HIP_CLANG_PATH is not read; WAVECC_LLVM names an LLVM")
    for word in (each.words[0] for each in arguments if each.kind is Kind.OF_HIPCC):
        if word not in (*_HARMLESS, _INLINES_ALL) and not word.startswith(_VERBOSE):
            yield OwnWarning(UNUSED_OPTION, f"'{word}' is no option of hipcc's, and is ignored")


def _scan(original: Argument, *words: str) -> Iterator[Argument]:
    return options.scan([response_files.Word(each, original.origin) for each in words])
