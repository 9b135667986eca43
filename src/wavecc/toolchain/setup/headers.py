"""HIP's headers and the libraries' headers: from conda if the channels have them, else Debian."""

import os
import shutil
from collections.abc import Callable
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain import sdk
from wavecc.toolchain.setup import conda, debian


class Group(NamedTuple):
    """Header packages that must come from one source."""

    title: str
    conda_names: tuple[str, ...]
    debian_names: tuple[str, ...]


HIP = Group("the HIP headers", ("hip-devel",), ("libamdhip64-dev",))
LIBRARIES = Group(
    "rocPRIM, hipCUB and rocThrust",
    ("rocprim", "hipcub", "rocthrust"),
    ("librocprim-dev", "libhipcub-dev", "librocthrust-dev"),
)

# Debian's suite moves on. Headers after these call builtins that our clang lacks.
_OLDEST, _NEWEST = (6, 3), (7, 2)
_KEPT_FOLDERS = ("include", "share/hip")


class Fetcher(NamedTuple):
    channels: conda.Channels
    debian_mirror: str | None
    work: str
    report: Callable[[str], None]

    def add(self, group: Group, versions: str, root: str) -> dict[str, str]:
        """Add the headers to the SDK at `root`. Returns the packages that they came from."""
        tree = f"{self.work}/{group.conda_names[0]}"
        found = [self.channels.newest(f"{name} {versions}") for name in group.conda_names]
        records = [record for record in found if record]
        if len(records) == len(found):
            self.report(f"Fetching {group.title} from {self.channels}")
            # Their dependencies are AMD's own compiler, which we do not use.
            self.channels.install(records, f"{tree}/usr", root)
            packages = conda.versions(records)
        else:
            self.report(f"Fetching {group.title} from Debian {debian.SUITE}")
            packages = debian.unpack(
                group.debian_names, self.debian_mirror, f"{self.work}/apt", tree
            )
        for folder in _KEPT_FOLDERS:
            if os.path.isdir(f"{tree}/usr/{folder}"):
                shutil.copytree(f"{tree}/usr/{folder}", f"{root}/{folder}", dirs_exist_ok=True)
        return packages


def hip_version(root: str) -> tuple[int, ...]:
    """The version of the headers that were fetched, if our clang can compile them."""
    found = sdk.examine(root, "wavetool setup")
    if isinstance(found, str):
        raise WaveccError(f"the HIP headers that were fetched are of no use: {found}")
    if not _OLDEST <= found.version[:2] <= _NEWEST:
        raise WaveccError(
            f"the headers on offer are HIP {sdk.dotted(found.version)}, and wavecc needs "
            f"{sdk.dotted(_OLDEST)} to {sdk.dotted(_NEWEST)}"
        )
    return found.version
