"""`wavetool clangd`"""

import argparse
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc import own_warnings
from wavecc.clang_driver import clang_command
from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.request import WAVECC, WAVECXX, Request, parsing
from wavecc.request.options import TARGET_KINDS, TUNING_KINDS, Kind
from wavecc.system import files
from wavecc.tool import output
from wavecc.toolchain import folders

_DATABASE = "compile_commands.json"
_FIRST, _LAST = "# 'wavetool clangd' rewrites these lines.", "# The lines of 'wavetool clangd' end."
_OURS = re.compile(f"(?s){re.escape(_FIRST)}.*?{re.escape(_LAST)}\r?\n?")
_MODES = {"wavecc": WAVECC, "hipcc": WAVECC, "wavec++": WAVECXX, "amdclang++": WAVECXX}
_UNKNOWN_TO_CLANGD = (*TARGET_KINDS, *TUNING_KINDS, Kind.JOBS, Kind.SIMULATE, Kind.OF_HIPCC)
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
_FOR_GPU = re.compile(rb"\b__(?:device|global|shared)__\b|hip/hip_runtime\.h")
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
    root = folders.typed_path(arguments.folder)
    database = _database_in(root)
    by_language: dict[str, list[_Compile]] = {}
    for found in _compiles(database, environ):
        by_language.setdefault("hip" if found.request.compiles_hip else "cuda", []).append(found)
    if not by_language:
        raise WaveccError(f"{database} has no HIP or CUDA source that wavecc compiles")
    # Nothing says which language a header is in, so it gets that of most sources.
    commonest = max(by_language, key=lambda language: len(by_language[language]))
    fragments = [{"CompileFlags": {"CompilationDatabase": os.path.dirname(database)}}]
    documents = [*map(json.dumps, fragments)]
    for language, compiles in by_language.items():
        headers = [*_gpu_headers(root)] if language == commonest else []
        documents.append(_fragment(root, language, compiles, headers, environ))
    path = os.path.join(root, ".clangd")
    files.publish(path, _with_ours(path, documents))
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
        entries = [
            (x["directory"], x["file"], x.get("arguments") or shlex.split(x["command"]))
            for x in json.loads(files.read(database))
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WaveccError(f"{database} is no list of compile commands ({error!r})") from None
    for folder, source, argv in entries:
        # A launcher such as ccache may come first.
        for at, name in enumerate(map(os.path.basename, argv[:2])):
            if mode := _MODES.get(name):
                words = [x for x in argv[at + 1 :] if not x.startswith(("@", "--gpu-settings"))]
                if (request := parsing.read(mode, words, environ)).compiles_for_gpu:
                    yield _Compile(os.path.normpath(os.path.join(folder, source)), request)


def _gpu_headers(root: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = (f"{folder}/{name}" for name in sorted(names) if name.endswith(_HEADERS))
        for path in filter(os.path.isfile, paths):
            if path.endswith(".cuh") or _FOR_GPU.search(files.read(path)):
                yield path


def _fragment(
    root: str,
    language: str,
    compiles: Sequence[_Compile],
    headers: Sequence[str],
    environ: Mapping[str, str],
) -> str:
    """JSON is also YAML."""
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
    paths = dict.fromkeys((*(found.source for found in compiles), *headers))
    patterns = [re.sub(r"[][\\.^$|?*+(){}]", r"\\\g<0>", os.path.relpath(x, root)) for x in paths]
    flags = {"Add": added, "Remove": [*sorted(removed), "-Xarch_*", "--gpu-settings*"]}
    return json.dumps(
        {"If": {"PathMatch": patterns}, "CompileFlags": flags}, indent=1, ensure_ascii=False
    )


def _with_ours(path: str, documents: Sequence[str]) -> bytes:
    """Ours come first, so that the user's own settings outrank them."""
    theirs = os.fsdecode(files.read(path)) if os.path.exists(path) else ""
    theirs = _OURS.sub("", theirs.removeprefix("\ufeff"))
    ours = "".join(f"{document}\n---\n" for document in documents)
    return os.fsencode(f"{_FIRST}\n{ours}{_LAST}\n{theirs}")
