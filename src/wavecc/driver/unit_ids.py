"""The ID that host and device share. clang's changes with any flag or target, and all code too."""

import os
from collections.abc import Iterator

from wavecc.cache.store import digest_of
from wavecc.driver import prefix_maps
from wavecc.driver.options import Kind
from wavecc.driver.request import Request
from wavecc.execute import files

# With any of these, one source can give two different objects.
_TELLING = (Kind.OTHER, Kind.OPTIMISATION, Kind.NARROWED, Kind.OUTPUT)


def of(request: Request, source: str, is_unique: bool) -> str:
    """Empty to keep clang's. It need be unique only if its symbol cannot be made weak."""
    if any(each.startswith(("-cuid=", "-fuse-cuid=")) for each in request.flags):
        return ""
    maps = prefix_maps.of_files(request)

    def mapped(text: str) -> str:
        return next((text.replace(old, new, 1) for old, new in maps if old in text), text)

    parts = [source, os.getcwd(), *_words(request)] if is_unique else [source]
    shown = [*map(mapped, parts)]
    if is_unique and shown != parts and os.path.isfile(source):  # two folders may now look alike
        shown.append(digest_of(files.read(source)))
    return digest_of(repr(shown).encode())[:16]


def for_driver(request: Request) -> list[str]:
    """For a command that plain clang runs whole. Its own ID would ignore a prefix map."""
    sources = [each.path for each in request.inputs if each.is_hip]
    if request.passthrough or len(sources) != 1 or not prefix_maps.of_files(request):
        return []
    unit_id = of(request, sources[0], is_unique=True)
    return [f"-cuid={unit_id}"] if unit_id else []


def _words(request: Request) -> Iterator[str]:
    for each in request.arguments:
        if each.kind in _TELLING and "-prefix-map=" not in each.words[0]:
            yield from each.words
