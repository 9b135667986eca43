"""Where in the source an instruction comes from."""

import os
from collections.abc import Iterator
from ctypes import c_uint

from wavecc.errors import Place
from wavecc.llvm.library import api
from wavecc.llvm.marshalling import chain, text_at


def of_location(location: int | None) -> Iterator[Place]:
    """Yields its own place, then that of each call through which it was inlined."""
    for frame in chain(location, api.DILocationGetInlinedAt, int):
        file, size = api.DIScopeGetFile(api.DILocationGetScope(frame)), c_uint()
        if file and (line := api.DILocationGetLine(frame)):
            name = text_at(api.DIFileGetFilename(file, size), size)
            folder = text_at(api.DIFileGetDirectory(file, size), size)
            yield Place(_path(folder, name), line, api.DILocationGetColumn(frame))


def of_symbol(function_or_variable: int) -> Place | None:
    if not (line := api.GetDebugLocLine(function_or_variable)):
        return None
    size = c_uint()
    name = text_at(api.GetDebugLocFilename(function_or_variable, size), size)
    folder = text_at(api.GetDebugLocDirectory(function_or_variable, size), size)
    return Place(_path(folder, name), line, 0)


def _path(folder: str, name: str) -> str:
    return name if folder in ("", ".", os.getcwd()) else os.path.join(folder, name)
