"""The ID that host and device share. clang's changes with any flag or target, and all code too."""

import os
from collections.abc import Iterator

from wavecc.cache.store import digest_of
from wavecc.driver.options import Kind
from wavecc.driver.request import Request
from wavecc.execute import files

_MAP = "-ffile-prefix-map="
# With any of these, one source can give two different objects.
_TELLING = (Kind.OTHER, Kind.OPTIMISATION, Kind.NARROWED, Kind.OUTPUT)


def of(request: Request, source: str, is_unique: bool) -> str:
    """Empty to keep clang's. It need be unique only if its symbol cannot be made weak."""
    if any(each.startswith(("-cuid=", "-fuse-cuid=")) for each in request.flags):
        return ""
    pairs = (each[len(_MAP) :].partition("=") for each in request.flags if each.startswith(_MAP))
    maps = sorted(((old, new) for old, _, new in pairs if old), key=lambda each: -len(each[0]))

    def mapped(text: str) -> str:
        return next((text.replace(old, new, 1) for old, new in maps if old in text), text)

    parts = [source, os.getcwd(), *_words(request)] if is_unique else [source]
    shown = [*map(mapped, parts)]
    if is_unique and shown != parts and os.path.isfile(source):  # two folders may now look alike
        shown.append(digest_of(files.read(source)))
    return digest_of(repr(shown).encode())[:16]


def _words(request: Request) -> Iterator[str]:
    for each in request.arguments:
        if each.kind in _TELLING and "-prefix-map=" not in each.words[0]:
            yield from each.words
