"""`wavetool clangd`"""

import argparse
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from wavecc import own_warnings
from wavecc.clang_driver import clang_command
from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.request import AS_CLANG, WAVECC, WAVECXX, Request, parsing
from wavecc.request.options import TARGET_KINDS, TUNING_KINDS, Kind
from wavecc.system import files
from wavecc.tool import output
from wavecc.toolchain import folders

_DATABASE = "compile_commands.json"
_FIRST, _LAST = "# 'wavetool clangd' rewrites these lines.", "# The lines of 'wavetool clangd' end."
_OURS = re.compile(f"(?s){re.escape(_FIRST)}.*?{re.escape(_LAST)}\r?\n?")
_MODES = {"wavecc": WAVECC, "hipcc": WAVECC, "wavec++": WAVECXX, "amdclang++": WAVECXX}
_MODES |= {"clang++": WAVECXX, "clang": AS_CLANG, "amdclang": AS_CLANG}  # as shims are named
_UNKNOWN_TO_CLANGD = (*TARGET_KINDS, *TUNING_KINDS, Kind.JOBS, Kind.SIMULATE, Kind.OF_HIPCC)
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
_OF_EITHER = rb"\b(?:__(?:device|global|shared|host|constant)__|threadIdx|blockIdx)\b|<<<[^<]"
_OF_HIP, _OF_CUDA = rb"include\s*[<\"](?:hip|rocprim|hipcub)/", rb"include\s*[<\"]cuda\w*\.h"
_OF_C = [f"-std={dialect}{year}" for dialect in ("c", "gnu") for year in ("8*", "9*", "1*", "2*")]
_NARROWING = ("-Xarch_", "-Xarch_device", "-Xarch_host")  # clangd removes their values too
# clangd reads one side of a file, and no code is made.
_READING = ("--cuda-host-only", "-nogpulib", "--target=x86_64-linux-gnu", "-Qunused-arguments")


class _Compile(NamedTuple):
    source: str
    request: Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    told = f"the project's root, with {_DATABASE} in it or one folder below (default: .)"
    parser.add_argument("folder", metavar="DIR", nargs="?", default=".", help=told)
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    root = os.path.realpath(folders.typed_path(arguments.folder))
    database = _database_in(root)
    by_language: dict[str, list[_Compile]] = {}
    for found in _compiles(database, environ):
        by_language.setdefault("hip" if found.request.compiles_hip else "cuda", []).append(found)
    if not by_language:
        raise WaveccError(f"{database} has no HIP or CUDA source that wavecc compiles")
    languages = sorted(by_language, key=lambda language: -len(by_language[language]))
    headers = dict(_gpu_headers(root, languages))
    fragments = [{"CompileFlags": {"CompilationDatabase": os.path.dirname(database)}}]
    documents = [*map(json.dumps, fragments)]
    for language, compiles in by_language.items():
        added, removed = _flags(language, compiles, environ)
        documents.append(_fragment(root, [found.source for found in compiles], added, removed))
        if own := [path for path in headers if headers[path] == language]:
            # A header may count on its includer, and may be given the command of a file in C.
            runtime = ["-include", "hip/hip_runtime.h"] if language == "hip" else []
            documents.append(_fragment(root, own, [*added, *runtime], [*removed, *_OF_C]))
    path = os.path.join(root, ".clangd")
    files.rewrite(path, _with_ours(path, documents))
    count = sum(map(len, by_language.values()))
    if arguments.json:
        output.print_json({"file": path, "database": database, "sources": count})
    else:
        print(f"Wrote {path} for {count} of the sources in {database}.")
    return output.YES


def _database_in(root: str) -> str:
    below = sorted(entry.path for entry in os.scandir(root) if entry.is_dir())
    paths = [f"{folder}/{_DATABASE}" for folder in (root, *below)]
    if not (present := [*filter(os.path.isfile, paths)]):
        cure = "CMake writes one under -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and 'bear -- make' does"
        raise WaveccError(f"there is no {_DATABASE} in {root}, nor one folder below", cure)
    return present[0] if present[0] == paths[0] else max(present, key=os.path.getmtime)


def _compiles(database: str, environ: Mapping[str, str]) -> Iterator[_Compile]:
    try:
        entries = [*map(_entry, json.loads(files.read(database)))]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WaveccError(f"{database} is no list of compile commands ({error!r})") from None
    for folder, source, argv in entries:
        # A launcher such as ccache may come first.
        for at, name in enumerate(map(os.path.basename, argv[:2])):
            if mode := _MODES.get(name):
                request = parsing.read(mode, [*_readable(argv[at + 1 :], folder)], environ)
                if request.compiles_for_gpu:
                    yield _Compile(source, request)


def _entry(fields: Mapping[str, Any]) -> tuple[str, str, list[str]]:
    folder = os.path.realpath(fields["directory"])
    above, name = os.path.split(os.path.join(folder, fields["file"]))
    argv = [*map(os.fsdecode, fields.get("arguments") or ())]
    # Other compilers' commands are not split, so that a fault in one does no harm.
    if not argv and any(name in fields["command"] for name in _MODES):
        argv = shlex.split(fields["command"])
    return folder, os.path.join(os.path.realpath(above), name), argv


def _readable(words: Sequence[str], folder: str) -> Iterator[str]:
    """Files that the command names may be made only by the build."""
    for word in words:
        if word.startswith("@") and os.path.isfile(path := os.path.join(folder, word[1:])):
            yield f"@{path}"
        elif not word.startswith(("@", "--gpu-settings")):
            yield word


def _gpu_headers(root: str, languages: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each with its language, which is that of most sources unless its includes tell."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = (f"{folder}/{name}" for name in sorted(names) if name.endswith(_HEADERS))
        for path in filter(os.path.isfile, paths):
            text = files.read(path)
            told = [x for x in languages if re.search(_OF_HIP if x == "hip" else _OF_CUDA, text)]
            if told or path.endswith(".cuh") or re.search(_OF_EITHER, text):
                yield path, (told or languages)[0]


def _flags(
    language: str, compiles: Sequence[_Compile], environ: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Returns those to add, and those to remove."""
    request = compiles[0].request
    toolchain = toolchain_choice.for_platform(
        request.platform, {**environ, **request.sdk_paths}
    ).toolchain
    vendor = clang_command.device_toolchain(request)
    added = [f"-x{language}", *_READING, *vendor.early_flags(request, toolchain)]
    added += vendor.late_flags(request, toolchain)
    if request.compiles_hip and toolchain.sdk and toolchain.sdk.needs_wave_size_macro:
        added.append("-D__AMDGCN_WAVEFRONT_SIZE=64")
    given = (argument for found in compiles for argument in found.request.arguments)
    removed = {
        f"{argument.words[0].partition('=')[0]}*"
        for argument in given
        if argument.kind in _UNKNOWN_TO_CLANGD or argument.flag in own_warnings.FLAGS
    }
    return added, [*sorted(removed), *_NARROWING, "--gpu-settings*", "--genco"]


def _fragment(root: str, paths: Sequence[str], added: list[str], removed: list[str]) -> str:
    """JSON is also YAML."""
    relative = dict.fromkeys(os.path.relpath(path, root) for path in paths)
    patterns = [re.sub(r"[][\\.^$|?*+(){}]", r"\\\g<0>", path) for path in relative]
    fields = {"If": {"PathMatch": patterns}, "CompileFlags": {"Add": added, "Remove": removed}}
    return json.dumps(fields, indent=1, ensure_ascii=False)


def _with_ours(path: str, documents: Sequence[str]) -> bytes:
    """Ours come first, so that the user's own settings outrank them."""
    try:
        theirs = _OURS.sub("", files.read(path).decode("utf-8-sig")) if os.path.exists(path) else ""
    except UnicodeDecodeError as error:
        raise files.not_utf8(path, error) from None
    # clangd takes an empty document for an error.
    lines = (line.strip() for line in theirs.splitlines())
    first = next((line for line in lines if line[:1] not in ("", "#")), "---")
    ours = "\n---\n".join(documents) + ("\n" if first.startswith("---") else "\n---\n")
    return os.fsencode(f"{_FIRST}\n{ours}{_LAST}\n{theirs}")
