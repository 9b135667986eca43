"""The control groups whose limits hold for this process, as those of a container do."""

import os

from wavecc.system import files

_OWN, _ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"


def folders(controller: str) -> list[tuple[str, int]]:
    """Returns those from the root down to our own, each with its version of control groups.

    Some may be missing, as a container can have its own group mounted as the root.
    """
    try:
        lines = os.fsdecode(files.read(_OWN)).splitlines()
    except OSError:
        return []
    found = []
    for line in lines:
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        root, version = (f"{_ROOT}/{controller}", 1) if controllers else (_ROOT, 2)
        parts = path.rstrip("/").split("/")
        found += [("/".join((root, *parts[1:end])), version) for end in range(1, len(parts) + 1)]
    return found
