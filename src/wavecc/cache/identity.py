"""Telling programs apart by their contents, which are read once for each installation."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence

import wavecc
from wavecc.cache.store import OTHERS, Entry, Store, digest_of
from wavecc.toolchain.llvm_install import Llvm

# A file's change time cannot be set, so an edit that restores size and date still shows.
Stamp = list[int] | None

_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000  # by which a file's times can lag, in nanoseconds


def stamp(path: str) -> Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def may_be_after(file_time: int, moment: int) -> bool:
    return file_time > moment - (_TICK if file_time % 10**9 else _COARSE_TICK)


def of(llvm: Llvm, memos: Sequence[Store]) -> str:
    """It is the same on every machine that has the same LLVM and wavecc."""
    front_end = llvm.libllvm.replace("libLLVM.", "libclang-cpp.")
    others = of_files((llvm.clang, front_end, llvm.lld), memos)
    return digest_of(f"{of_back_end(llvm.libllvm, memos)} {others}".encode())


def of_back_end(libllvm: str, memos: Sequence[Store]) -> str:
    """Of all that a unit's job runs. Our version may stay the same while our source changes."""
    parts = (of_files([*_sources(wavecc.__path__[0])], memos), of_files([libllvm], memos))
    return digest_of(repr((wavecc.__version__, parts)).encode())


def of_files(paths: Sequence[str], memos: Sequence[Store]) -> str:
    """Of their contents. The `memos` keep it for as long as the files are untouched."""
    key, began = digest_of(repr((paths, os.uname().nodename)).encode()), time.time_ns()
    stamps = [*map(stamp, paths)]
    known = digest_of(repr(stamps).encode())
    for memo in memos:
        if (entry := memo.get(OTHERS, key)) and entry.fields[0] == known:
            return str(entry.fields[1])
    digest = digest_of(repr([*_digests(paths)]).encode())
    if not any(each and may_be_after(each[-1], began) for each in stamps):
        for memo in memos:
            memo.put(OTHERS, key, Entry([known, digest]))
    return digest


def _digests(paths: Iterable[str]) -> Iterator[object]:
    for path in paths:
        found: object = stamp(path)  # a program may be run, and yet not be read
        with contextlib.suppress(OSError), open(path, "rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        yield found


def _sources(folder: str) -> Iterator[str]:
    for each in sorted(os.scandir(folder), key=lambda each: each.name):
        if each.name != "__pycache__" and each.name[0] != "." and each.name[-1] != "~":
            yield from _sources(each.path) if each.is_dir() else [each.path]
