"""Where in the source an instruction comes from."""

import os
from collections.abc import Iterator
from ctypes import c_uint
from typing import NamedTuple

from wavecc.llvm.library import api
from wavecc.llvm.marshalling import chain, text_at


class Place(NamedTuple):
    file: str
    line: int
    column: int


def of_location(location: int | None) -> Iterator[Place]:
    """Its own place, then that of each call through which it was inlined."""
    for each in chain(location, api.DILocationGetInlinedAt, int):
        file, size = api.DIScopeGetFile(api.DILocationGetScope(each)), c_uint()
        if file and (line := api.DILocationGetLine(each)):
            name = text_at(api.DIFileGetFilename(file, size), size)
            folder = text_at(api.DIFileGetDirectory(file, size), size)
            path = name if folder in ("", ".", os.getcwd()) else os.path.join(folder, name)
            yield Place(path, line, api.DILocationGetColumn(each))
