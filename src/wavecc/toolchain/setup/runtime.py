"""The SDK's `lib` folder: links to the HIP runtime and what it loads.

Programs get this folder as their run path. With conda's whole `lib` there, its zlib, OpenSSL and
the like would take the place of the system's.
"""

import os

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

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
    with open(library, "rb") as file:
        dynamic = ELFFile(file).get_section_by_name(".dynamic")
        tags = dynamic.iter_tags() if isinstance(dynamic, DynamicSection) else ()
        names = (getattr(tag, "needed", None) or getattr(tag, "soname", None) for tag in tags)
        return [name for name in names if name]
