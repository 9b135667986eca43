"""This package words the plain clang command for a request, and recognises that command's jobs."""

import os

from wavecc.request import Request

_SYSTEM_LIBRARIES = ("/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu")


def run_path_flags(request: Request, folder: str) -> tuple[str, ...]:
    """Returns the flags that tell a program where to find a library that we link it with."""
    if "-fno-rtlib-add-rpath" in request.flags or os.path.realpath(folder) in _SYSTEM_LIBRARIES:
        return ()
    return "-Xlinker", "-rpath", "-Xlinker", folder
