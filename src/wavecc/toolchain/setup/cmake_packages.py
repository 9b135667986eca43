"""The SDK's packages for CMake. Ours are small, and hold no absolute path."""

import filecmp
import shutil
from pathlib import Path

_SOURCE = Path(__file__).with_name("cmake")


def are_in(root: str) -> bool:
    names = [str(each.relative_to(_SOURCE)) for each in _SOURCE.glob("*/*.cmake")]
    return filecmp.cmpfiles(_SOURCE, f"{root}/lib/cmake", names, shallow=False)[0] == names


def copy_into(root: str) -> None:
    shutil.rmtree(f"{root}/lib/cmake", ignore_errors=True)  # they may be hard links to files in use
    shutil.copytree(_SOURCE, f"{root}/lib/cmake")
