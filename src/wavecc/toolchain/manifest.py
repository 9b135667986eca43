"""The manifest records what `wavetool setup` installed."""

import json
import os
from typing import Any, NamedTuple

from wavecc.toolchain.folders import Home

_FORMAT = 1
_OF_CUDA = "nvidia-cuda-nvcc"


class InstallRecord(NamedTuple):
    packages: dict[str, str]  # name: version
    libraries: bool
    sizes: dict[str, int]  # of every file, by its path inside the toolchain
    pins: list[Any]  # as in a lock file; an earlier wavecc recorded none

    @property
    def has_cuda(self) -> bool:
        return _OF_CUDA in self.packages

    def damaged_file(self, home: Home) -> str | None:
        """Returns a file that has gone or has changed in size, if there is one."""
        for name, size in self.sizes.items():
            path = os.path.join(home.toolchain, name)
            if not os.path.lexists(path) or os.lstat(path).st_size != size:
                return path
        return None


def load(home: Home) -> InstallRecord | None:
    try:
        with open(home.manifest, "rb") as file:
            fields = json.load(file)
        if fields["format"] != _FORMAT:
            return None
        sizes, pins = dict(fields["sizes"]), list(fields.get("pins", ()))
        return InstallRecord(dict(fields["packages"]), fields["libraries"], sizes, pins)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None


def write(home: Home, packages: dict[str, str], libraries: bool, pins: list[Any]) -> None:
    if os.path.exists(home.manifest):
        os.unlink(home.manifest)  # it may be a hard link to the record of the toolchain in use
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(home.toolchain) for name in names)
    sizes = {os.path.relpath(path, home.toolchain): os.lstat(path).st_size for path in paths}
    fields = {"format": _FORMAT, **InstallRecord(packages, libraries, sizes, pins)._asdict()}
    with open(home.manifest, "w") as file:
        json.dump(fields, file, indent=1, sort_keys=True)
