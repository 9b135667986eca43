"""Telling that a program is no longer the one that made an entry, without reading it."""

import os
from collections.abc import Iterator

import wavecc
from wavecc.cache.store import digest_of
from wavecc.toolchain.llvm_install import Llvm

# A file's change time cannot be set, so an edit that restores size and date still shows.
Stamp = list[int] | None


def stamp(path: str) -> Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def of(llvm: Llvm) -> str:
    """Of LLVM and of wavecc, whose version may stay the same while its source changes."""
    front_end = llvm.libllvm.replace("libLLVM.", "libclang-cpp.")
    paths = (llvm.clang, front_end, llvm.libllvm, llvm.lld, *_sources(wavecc.__path__[0]))
    return digest_of(repr((wavecc.__version__, [*map(stamp, paths)])).encode())


def _sources(folder: str) -> Iterator[str]:
    for each in sorted(os.scandir(folder), key=lambda each: each.name):
        if each.name != "__pycache__":
            yield from _sources(each.path) if each.is_dir() else [each.path]
