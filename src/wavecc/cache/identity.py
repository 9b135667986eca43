"""Telling programs apart by their contents, which are read once for each installation."""

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence

import wavecc
from wavecc.cache import OTHERS, Entry, Store, digest_of
from wavecc.system import process
from wavecc.toolchain.llvm_install import Llvm

# A file's change time cannot be set, so an edit that restores size and date still shows.
Stamp = list[int] | None

# For so many seconds a second edit may leave a file's times as the first one set them.
_TICK, _COARSE_TICK = 0.02, 2
_LOADED = r"(?m)(?:calling init|initialize program): (/(?:.*/)?(?:lib)?(?:clang|LLVM|lld)[^/\n]*)$"


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def of(llvm: Llvm, memos: Sequence[Store]) -> str:
    """Returns a digest that is the same on every machine that has the same LLVM and wavecc."""
    loaded = (*_loaded_by(llvm.clang, memos), *_loaded_by(llvm.lld, memos))
    covered = os.path.realpath(llvm.libllvm)
    programs = [path for path in dict.fromkeys(map(os.path.realpath, loaded)) if path != covered]
    return digest_of(f"{of_back_end(llvm.libllvm, memos)} {of_files(programs, memos)}".encode())


def of_back_end(libllvm: str, memos: Sequence[Store]) -> str:
    """Covers all that a unit runs. Our version may stay the same while our source changes."""
    parts = (of_files([*_sources(wavecc.__path__[0])], memos), of_files([libllvm], memos))
    return digest_of(repr((wavecc.__version__, parts)).encode())


def of_files(paths: Sequence[str], memos: Sequence[Store]) -> str:
    """Returns a digest of their contents. The `memos` keep it while the files are untouched."""
    key = digest_of(repr(("digest", paths, os.uname().nodename)).encode())
    stamps = [*map(stamp, paths)]
    known, first_seen = digest_of(repr(stamps).encode()), time.monotonic()
    for memo in memos:
        if (entry := memo.get(OTHERS, key)) and entry.fields[0] == known:
            if entry.fields[1]:
                return str(entry.fields[1])
            first_seen = min(first_seen, entry.fields[2])
    # The file system's clock may not be ours. But once these times have stood for a tick, any
    # further edit must change them, and only a digest from after that is kept.
    is_coarse = any(times and times[-1] % 10**9 == 0 for times in stamps)
    if not is_coarse:
        time.sleep(_TICK)
    is_settled = not is_coarse or time.monotonic() - first_seen > _COARSE_TICK
    digest = digest_of(repr([*_digests(paths)]).encode())
    for memo in memos:
        memo.put(OTHERS, key, Entry([known, digest if is_settled else "", first_seen]))
    return digest


def _loaded_by(program: str, memos: Sequence[Store]) -> list[str]:
    """Returns it, its libraries of LLVM's, and the program that it starts if it is a script."""
    place = (program, stamp(program), os.environ.get("LD_LIBRARY_PATH"), os.uname().nodename)
    key = digest_of(repr(("loaded", place)).encode())
    if entry := next(filter(None, (memo.get(OTHERS, key) for memo in memos)), None):
        return [*entry.fields]
    done = process.run((program,), {"LD_DEBUG": "files"})  # it only complains of lacking an input
    if done.failed_by_chance:
        raise done.error(program)
    paths = [program, *re.findall(_LOADED, done.stderr)]
    for memo in memos:
        memo.put(OTHERS, key, Entry(paths))
    return paths


def _digests(paths: Iterable[str]) -> Iterator[object]:
    for path in paths:
        digest: object = stamp(path)  # a program may be run, and yet not be read
        with contextlib.suppress(OSError), open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        yield digest


def _sources(folder: str) -> Iterator[str]:
    for file in sorted(os.scandir(folder), key=lambda file: file.name):
        if file.name != "__pycache__" and file.name[0] != "." and file.name[-1] != "~":
            yield from _sources(file.path) if file.is_dir() else [file.path]
