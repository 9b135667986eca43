"""How much memory a job may need, and how much there is."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator

from wavecc.system import control_groups, files

MIB = 1 << 20

_TEXT_PER_BITCODE, _PER_BYTE_OF_TEXT, _LLVM = 4, 30, 150 * MIB
_NO_LIMIT = 1 << 60
# By version of control groups: the limit, the use, and what of that can be freed.
_FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", rb"total_inactive_file (\d+)"),
    2: ("memory.max", "memory.current", rb"\binactive_file (\d+)"),
}


def size_of_ir(path: str) -> int:
    """Returns roughly its size as text."""
    return os.path.getsize(path) * (1 if path.endswith(".ll") else _TEXT_PER_BITCODE)


def for_back_end(path: str) -> int:
    return _LLVM + _PER_BYTE_OF_TEXT * size_of_ir(path)


def for_merging(bytes_of_bitcode: int) -> int:
    return _LLVM + _PER_BYTE_OF_TEXT * bytes_of_bitcode


def available() -> int | None:
    """Returns what is free for us, on this machine and in any container, if anything tells."""
    return min((*_of_machine(), *_of_groups()), default=None)


def resident(pid: int) -> int:
    with contextlib.suppress(OSError):
        return int(files.read(f"/proc/{pid}/statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def _of_machine() -> Iterator[int]:
    with contextlib.suppress(OSError):
        sizes = re.findall(rb"MemAvailable: +(\d+) kB", files.read("/proc/meminfo"))
        yield from (1024 * int(size) for size in sizes)


def _of_groups() -> Iterator[int]:
    for folder, limit, use, freeable in _limited_groups():
        with contextlib.suppress(OSError, ValueError):
            spare = re.findall(freeable, files.read(f"{folder}/memory.stat"))
            yield limit - int(files.read(f"{folder}/{use}")) + sum(map(int, spare))


@functools.cache
def _limited_groups() -> list[tuple[str, int, str, bytes]]:
    groups = []
    for folder, version in control_groups.folders("memory"):
        limit, use, freeable = _FILES[version]
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            groups.append((folder, int(files.read(f"{folder}/{limit}")), use, freeable))
    return [group for group in groups if group[1] < _NO_LIMIT]
