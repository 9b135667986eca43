"""`-ffile-prefix-map`, which also covers our own paths."""

import os
from collections.abc import Iterator

from wavecc.request.request import Request
from wavecc.toolchain.discovery import Toolchain

FILES = "-ffile-prefix-map="
_FLAGS = (FILES, "-fdebug-prefix-map=", "-fmacro-prefix-map=")
_NEUTRAL = "/wavecc"


def for_toolchain(request: Request, toolchain: Toolchain) -> Iterator[str]:
    """The user cannot be expected to map the headers that `wavetool setup` installed."""
    for flag in _FLAGS:
        given = [each.removeprefix(flag) for each in request.flags if each.startswith(flag)]
        if given and "=" not in toolchain.home and not any(toolchain.home in x for x in given):
            for folder in dict.fromkeys((toolchain.home, os.path.realpath(toolchain.home))):
                yield f"{flag}{folder}={_NEUTRAL}"


def of_files(request: Request) -> list[tuple[str, str]]:
    """Old and new, the longest first."""
    pairs = (each[len(FILES) :].partition("=") for each in request.flags if each.startswith(FILES))
    return sorted(((old, new) for old, _, new in pairs if old), key=lambda each: -len(each[0]))
