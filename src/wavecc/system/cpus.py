"""How many CPUs this process can keep busy."""

import contextlib
import os
from collections.abc import Iterator

from wavecc.system import control_groups, files

_QUOTA_FILES = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}
_GROUP_NUMBERS, _SLOTS_OF_GROUP = 1 << 32, 1 << 20


def count() -> int:
    return len(slots())


def slots() -> list[int]:
    """Returns a number for each job that can run. Processes that compete get the same numbers.

    They are those of the CPUs, unless a quota allows fewer. A quota belongs to no particular CPUs,
    so each control group then has numbers of its own.
    """
    allowed = sorted(os.sched_getaffinity(0))
    quota, group = min(_quotas(), default=(len(allowed), 0))
    if quota >= len(allowed):
        return allowed
    first = (group % _GROUP_NUMBERS + 1) * _SLOTS_OF_GROUP
    return list(range(first, first + quota))


def _quotas() -> Iterator[tuple[int, int]]:
    """Yields each quota in whole CPUs, with the inode of its group."""
    for folder, version in control_groups.folders("cpu"):
        with contextlib.suppress(OSError, ValueError):  # "max" is no quota
            text = b" ".join(files.read(f"{folder}/{name}") for name in _QUOTA_FILES[version])
            time, period = map(int, text.split())
            if time > 0 and period > 0:
                yield (time + period - 1) // period, os.stat(folder).st_ino
