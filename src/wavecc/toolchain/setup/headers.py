"""Unpacking HIP's headers and the libraries' headers into the SDK."""

import os
import shutil
from collections.abc import Sequence

from wavecc.errors import WaveccError
from wavecc.toolchain import sdk
from wavecc.toolchain.setup import debian
from wavecc.toolchain.setup.pins import Pin
from wavecc.toolchain.setup.supply import Supply

# Debian's suite moves on. Headers after these call builtins that our clang lacks.
_OLDEST, _NEWEST = (6, 3), (7, 2)
_KEPT_FOLDERS = ("include", "share/hip")


def add(packages: Sequence[Pin], supply: Supply, work: str, root: str) -> None:
    """To the SDK at `root`."""
    if of_conda := [each for each in packages if not each.is_debian]:
        supply.install(of_conda, f"{work}/usr", root)
    for each in (each for each in packages if each.is_debian):
        debian.extract(supply.path_of(each), work)
    for folder in _KEPT_FOLDERS:
        if os.path.isdir(f"{work}/usr/{folder}"):
            shutil.copytree(f"{work}/usr/{folder}", f"{root}/{folder}", dirs_exist_ok=True)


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
