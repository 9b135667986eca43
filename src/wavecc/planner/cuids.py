"""Choosing the CUID, by which the host's and the devices' code of a source know each other.

clang derives its own from all flags and targets, so adding a target would change all code.
"""

import os
import re
from collections.abc import Iterator, Sequence

from wavecc.cache import digest_of
from wavecc.request import Request, search_path
from wavecc.request.options import Kind
from wavecc.system import files

# With any of these, one source can give two different objects.
_DISTINGUISHING = (Kind.OTHER, Kind.OPTIMISATION, Kind.NARROWED, Kind.OUTPUT)
# The CUID is needed before clang runs. A header that this misses can only make a link fail.
_INCLUDE = re.compile(rb'include(?:_next)?[ \t]*[<"]([^>"\n\0]{1,4096})')


def of(request: Request, source: str, is_unique: bool) -> str:
    """Returns nothing to keep clang's. It need be unique only if its symbol cannot be made weak."""
    if request.values_of("-cuid="):
        return ""
    if request.is_side_link:
        return digest_of(repr([source]).encode())[:16]
    if request.values_of("-fuse-cuid="):
        return ""
    maps = request.file_prefix_maps

    def mapped(text: str) -> str:
        return next((text.replace(old, new) for old, new in maps if old in text), text)

    parts = [source, *_words(request)] if is_unique else [os.path.basename(source)]
    shown = [*map(mapped, parts)]
    if is_unique:
        parts.append(here := os.path.join(os.getcwd(), ""))
        shown.append(_mapped_folder(here, maps))
    if is_unique and shown != parts:  # two folders may now look alike
        shown += sorted(_contents(request, source))
    return digest_of(repr(shown).encode())[:16]


def for_driver(request: Request) -> list[str]:
    """Returns a flag for a whole command of plain clang's, whose CUID ignores a prefix map."""
    sources = [source.path for source in request.inputs if source.is_hip]
    if len(sources) != 1 or not request.file_prefix_maps:
        return []
    cuid = of(request, sources[0], is_unique=True)
    return [f"-cuid={cuid}"] if cuid else []


def _mapped_folder(real: str, maps: Sequence[tuple[str, str]]) -> str:
    """A map may name it through a link, as $PWD does, or with a slash at the end."""
    for old, new in maps:
        slash = "/" if old.endswith("/") else ""
        for start in (old, os.path.realpath(old) + slash):
            if os.path.isabs(old) and real.startswith(start):
                return new + real.removeprefix(start)
    return real


def _contents(request: Request, source: str) -> Iterator[str]:
    """Yields the digests of the source, and of the project's headers that a scan finds."""
    folders = search_path.of_flags(request)
    pending, seen = [source, *request.values_of("-include")], set()
    while pending:
        path = pending.pop()
        if os.path.isfile(path) and os.path.realpath(path) not in seen:
            seen.add(os.path.realpath(path))
            yield digest_of(text := files.read(path))
            places = (os.path.dirname(path), *folders)
            names = map(os.fsdecode, set(_INCLUDE.findall(text)))
            pending += (os.path.join(place, name) for name in names for place in places)


def _words(request: Request) -> Iterator[str]:
    for flag in request.all(*_DISTINGUISHING):
        if "-prefix-map=" not in flag.name:
            yield from flag.words
