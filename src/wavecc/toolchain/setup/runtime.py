"""The SDK's `lib` folder: links to the HIP runtime and what it loads.

Programs get this folder as their run path. With conda's whole `lib` there, its zlib, OpenSSL and
the like would take the place of the system's.
"""

import os

from wavecc.binary import Region, libraries
from wavecc.binary.elf import Elf

# A linker that sees the runtime must also see the newer libstdc++ that it was built against.
_LINKED_BY_NAME = ("libamdhip64.so", "libhiprtc.so", "libstdc++.so", "libomp.so")
_LOADED_AT_RUN_TIME = ("libamd_comgr.so", "libhiprtc-builtins.so")


def link_into(root: str, packages: str) -> None:
    """`packages` is a sibling of `root`. The links are relative, so the two can move together."""
    up = f"../../{os.path.basename(packages)}/lib"
    os.makedirs(f"{root}/lib")
    waiting = [*_LINKED_BY_NAME, *_LOADED_AT_RUN_TIME]
    while waiting:
        name = waiting.pop()
        if os.path.isfile(f"{packages}/lib/{name}") and not os.path.islink(f"{root}/lib/{name}"):
            os.symlink(f"{up}/{name}", f"{root}/lib/{name}")
            waiting += _names_in(f"{packages}/lib/{name}")


def _names_in(library: str) -> list[str]:
    """The library's own name for the loader, and those of the libraries that it needs."""
    file = Elf(Region.of_path(library))
    return file.dynamic_names(libraries.DT_SONAME) + file.dynamic_names(libraries.DT_NEEDED)
