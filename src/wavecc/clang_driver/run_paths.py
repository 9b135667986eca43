"""Telling a program where to find a library that we have linked it with."""

import os
from collections.abc import Iterator

from wavecc.request.request import Request

_SYSTEM_LIBRARIES = ("/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu")


def of(request: Request, folder: str) -> Iterator[str]:
    is_wanted = "-fno-rtlib-add-rpath" not in request.flags
    if is_wanted and os.path.realpath(folder) not in _SYSTEM_LIBRARIES:
        yield from ("-Xlinker", "-rpath", "-Xlinker", folder)
