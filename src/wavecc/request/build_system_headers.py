"""The headers that a build system precompiles, as CMake's `target_precompile_headers` does.

clang parses a GPU's source once for the host and once for each target, and no precompiled header
is valid for more than one of those. The build system also names the header's text with `-include`,
so the source gets that alone, and our own precompiled headers bring the speed back.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.request import Request, hipcc, options
from wavecc.request.options import Arg, Kind

_GPU_LANGUAGES = ("hip", "cuda")
_PREPROCESSED = b'# 1 "'  # how a stand-in starts
_SAYING_WHAT_TO_MAKE = (Kind.LANGUAGE, Kind.COMPILE_ONLY, Kind.EARLY_PRODUCT, Kind.OTHER_PRODUCT)
_PREPROCESSING = ("-E", "--cuda-host-only", "-Qunused-arguments")


class _Named(NamedTuple):
    path: str
    indices: range  # of the arguments that name it


def adapted(request: Request, environ: Mapping[str, str]) -> list[Arg]:
    """Returns the arguments of a command that makes or uses such a header, in a form that works."""
    if language := _language_of_users(request, environ):
        return [*_as_stand_in(request.arguments, language)]
    return without_precompiled(request.arguments, request.compiles_for_gpu)


def without_precompiled(arguments: Sequence[Arg], is_for_gpu: bool) -> list[Arg]:
    """One whose text is not named beside it stays, as nothing else would take its place."""
    replaced: dict[int, list[Arg]] = {}
    for precompiled in _named(arguments, "-include-pch"):
        for text in _named(arguments, "-include"):
            is_its_text = os.path.abspath(f"{text.path}.pch") == os.path.abspath(precompiled.path)
            if is_its_text and (is_for_gpu or _is_stand_in(precompiled.path)):
                replaced |= {index: [] for index in (*precompiled.indices, *text.indices)}
                # Given -include itself, clang's driver would find the precompiled form again.
                words = ("-Xclang", "-include", "-Xclang", text.path)
                replaced[text.indices[0]] = options.scan(words, arguments[text.indices[0]].origin)
    return [new for index, old in enumerate(arguments) for new in replaced.get(index, [old])]


def _language_of_users(request: Request, environ: Mapping[str, str]) -> str | None:
    """Returns the GPU's language, if the command precompiles a header for sources in that one.

    CMake gives it the flags of those sources, and then `-x c++-header`.
    """
    is_forced = "-include" in request.values_of("-Xclang")
    if not is_forced or len(request.inputs) != 1 or not request.has(Kind.COMPILE_ONLY):
        return None
    if (request.is_partial or request.has(Kind.OTHER_PRODUCT)) and request.compiles_for_gpu:
        return None  # clang can make that one
    (source,) = request.inputs
    emits = "-emit-pch" in request.values_of("-Xclang")
    if source.language != "c++-header" and not emits:
        return None
    stated = [arg.value for arg in request.all(Kind.LANGUAGE) if arg.value != "c++-header"]
    if not stated and request.mode.is_hipcc:
        stated = [hipcc.language_of(os.path.splitext(source.path)[1], False, environ)]
    return stated[-1] if stated and stated[-1] in _GPU_LANGUAGES else None


def _as_stand_in(arguments: Sequence[Arg], language: str) -> Iterator[Arg]:
    """The header is only preprocessed, which gives the build an output and its dependencies.

    As C++, it would fail at the first device function.
    """
    for argument in arguments:
        if argument.kind is Kind.INPUT:
            yield from options.scan((*_PREPROCESSING, "-x", language), argument.origin)
        if argument.kind not in _SAYING_WHAT_TO_MAKE and argument.flag != "-Xclang-emit-pch":
            yield argument


def _is_stand_in(path: str) -> bool:
    """A C++ target gets one if it reuses the header of a HIP target."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_PREPROCESSED)) == _PREPROCESSED


def _named(arguments: Sequence[Arg], flag: str) -> Iterator[_Named]:
    for index, argument in enumerate(arguments):
        following = arguments[index + 1 : index + 2]
        if argument.name == flag:
            yield _Named(argument.value, range(index, index + 1))
        elif argument.flag == f"-Xclang{flag}" and following and following[0].name == "-Xclang":
            yield _Named(following[0].value, range(index, index + 2))
