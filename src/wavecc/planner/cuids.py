"""The ID that host and device share. clang's changes with any flag or target, and all code too."""

import os
import re
from collections.abc import Iterator, Sequence

from wavecc.cache.store import digest_of
from wavecc.request import Request, search_path
from wavecc.request.options import Kind
from wavecc.system import files

# With any of these, one source can give two different objects.
_TELLING = (Kind.OTHER, Kind.OPTIMISATION, Kind.NARROWED, Kind.OUTPUT)
# The ID is needed before clang runs. A header that this misses can only make a link fail.
_INCLUDE = re.compile(rb'include(?:_next)?[ \t]*[<"]([^>"\n\0]{1,4096})')


def of(request: Request, source: str, is_unique: bool) -> str:
    """Empty to keep clang's. It need be unique only if its symbol cannot be made weak."""
    if any(each.startswith(("-cuid=", "-fuse-cuid=")) for each in request.flags):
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
    """For a command that plain clang runs whole. Its own ID would ignore a prefix map."""
    sources = [each.path for each in request.inputs if each.is_hip]
    is_ours = request.is_relocatable or request.has(Kind.OTHER_PRODUCT)
    if request.passthrough or not is_ours or len(sources) != 1 or not request.file_prefix_maps:
        return []
    unit_id = of(request, sources[0], is_unique=True)
    return [f"-cuid={unit_id}"] if unit_id else []


def _mapped_folder(real: str, maps: Sequence[tuple[str, str]]) -> str:
    """A map may name it through a link, as $PWD does, or with a slash at the end."""
    for old, new in (each for each in maps if os.path.isabs(each[0])):
        for start in (old, os.path.realpath(old) + "/" * old.endswith("/")):
            if real.startswith(start):
                return new + real.removeprefix(start)
    return real


def _contents(request: Request, source: str) -> Iterator[str]:
    """Of the source, and of the project's headers that a glance finds."""
    folders = search_path.of_flags(request)
    forced = [each.value for each in request.arguments if each.words[0] == "-include"]
    pending, seen = [source, *forced], set()
    while pending:
        path = pending.pop()
        if os.path.isfile(path) and os.path.realpath(path) not in seen:
            seen.add(os.path.realpath(path))
            yield digest_of(text := files.read(path))
            places = (os.path.dirname(path), *folders)
            names = map(os.fsdecode, set(_INCLUDE.findall(text)))
            pending += (os.path.join(place, name) for name in names for place in places)


def _words(request: Request) -> Iterator[str]:
    for each in request.arguments:
        if each.kind in _TELLING and "-prefix-map=" not in each.words[0]:
            yield from each.words
