"""The beginnings of a source: the places up to which it could be precompiled.

A beginning ends after an include among the directives that open the source. It may also end inside
a header of those, among the directives that open it, and so on down. So `a.cu` and `b.cu` share
`common.h`, although each first includes a header of its own that then includes that one.
"""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.frontend import Cc1, directives, standard_headers
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.directives import Include, Item, Opening
from wavecc.observe.log import STUB_NAME, Skip

_MOST_LEVELS, _MOST_HEADERS_OPENED = 6, 12
_SMALL_HEADER_BYTES = 128 << 10  # which clang parses in a few hundredths of a second
# No file of a precompiled header's own folder has such a name.
_HEADER_NAME = re.compile(r"[-\w]+(?:/[-\w.]+)*\.(?:h|hh|hpp|hxx|cuh|inc|inl)")


class Stub(NamedTuple):
    """A file that a header is built from. It has the directives of one level of a beginning."""

    folder: str  # where it seems to lie, if that matters
    text: str


class Level(NamedTuple):
    opening: Opening
    taken: int  # so many of its items are precompiled. Any further level is the next item's file.

    @property
    def items(self) -> Sequence[Item]:
        return self.opening.items[: self.taken]


class Beginning(NamedTuple):
    levels: tuple[Level, ...]
    stubs: tuple[Stub, ...]
    absent: tuple[str, ...]  # paths beside the first stub's file, at which it does not look
    own_headers: tuple[str, ...]  # what it includes by name, beyond what every project has
    has_library: bool  # one of those is found through the search path, so it may well be large
    adds_little: bool = False  # to the one before it: no more than small files of the project

    @property
    def name(self) -> str:
        """Returns what is equal for all sources that can share its header."""
        return _digest(self.stubs)

    @property
    def skips(self) -> list[Skip]:
        return [
            Skip(level.opening.kept, level.items[-1].end if level.taken else 0, level.opening.path)
            for level in self.levels
        ]

    def ends_with_any(self, paths: Sequence[str]) -> bool:
        """Returns whether its last includes may lead straight to one of these files."""
        items = self.levels[-1].items if self.levels else ()
        names = tuple(f"/{include.name}" for item in items[-1:] for include in item.includes)
        return any(f"/{path}".endswith(names) for path in paths)

    def includers(self, stub: int, line: int) -> list[tuple[str, int]]:
        """Returns the files and lines for which an include on this line of a stub stands."""
        *outer, level = self.levels[: len(self.levels) - len(self.stubs) + stub + 1]
        way = [(above.opening.path, above.opening.items[above.taken].line) for above in outer]
        for item in level.items:
            if line <= (length := item.text.count("\n")):
                return [*way, (level.opening.path, item.line + line - 1)]
            line -= length
        return []  # it is the line that leads to the next stub


def stub_name(level: int) -> str:
    return f"{STUB_NAME}{level}.hip"


@functools.cache
def _digest(stubs: tuple[Stub, ...]) -> str:
    return hashlib.sha256(ascii(stubs).encode()).hexdigest()[:12]


class Finder:
    """It serves all sources that have one search path, and reads each file once."""

    def __init__(self, job: Cc1, has_forced_headers: bool) -> None:
        self._job, self._has_forced_headers = job, has_forced_headers
        search = [flag for flag in job.flags if flag.role is Role.SEARCH_PATH]
        system = {identity_of(x.value) for x in search if x.name not in ("-I", "-iquote")}
        # A stub is no system header, so it cannot stand for one.
        ordinary = [flag for flag in search if identity_of(flag.value) not in system]
        self._angled = [flag.value for flag in ordinary if flag.name == "-I"]
        self._quoted = [flag.value for flag in ordinary if flag.name == "-iquote"] + self._angled
        self._is_file = functools.cache(os.path.isfile)
        self.search = (self._quoted, self._angled, has_forced_headers)  # all that it goes by
        self.files_read: list[str] = []
        self.opening = functools.cache(self._read)
        self.beginnings = functools.cache(self._beginnings)

    def anew(self) -> "Finder":
        """Returns one like it that has read nothing yet."""
        return Finder(self._job, self._has_forced_headers)

    def _read(self, path: str, is_header: bool = False) -> Opening:
        self.files_read.append(path)
        return directives.read(path, is_header)

    def _beginnings(self, source: str) -> list[Beginning]:
        """Returns those that hold more than the usual headers. Each holds all earlier ones."""
        beginnings = [Beginning((), (), (), (), True)] if self._has_forced_headers else []
        has_library = self._has_forced_headers
        for levels in self._walk((), self.opening(source), set()):
            opening, item = levels[-1].opening, levels[-1].items[-1]
            unusual = [x for x in item.includes if not standard_headers.is_usual(x.name)]
            has_library = has_library or not all(self._beside(opening, x) for x in unusual)
            if names := self._named(levels):
                is_small = all(_is_small(self._beside(opening, x)) for x in unusual)
                stubs = self._stubs(levels)
                beginnings.append(Beginning(levels, *stubs, names, has_library, is_small))
        return beginnings

    def _walk(
        self, outer: tuple[Level, ...], opening: Opening, opened: set[str]
    ) -> Iterator[tuple[Level, ...]]:
        for count, item in enumerate(opening.items):
            may_descend = len(outer) + 1 < _MOST_LEVELS and len(opened) < _MOST_HEADERS_OPENED
            path = self._find(opening, item.includes[0]) if item.is_include and may_descend else ""
            if path and (plain := os.path.normpath(path)) not in opened:
                opened.add(plain)
                here = (*outer, Level(opening, count))
                yield from self._walk(here, self.opening(path, True), opened)
            # Without what is passed over, clang could take that condition for an include guard.
            may_mislead = bool(outer) and not opening.kept and item.is_before_condition
            if (item.includes or item.is_pop) and not may_mislead:
                yield (*outer, Level(opening, count + 1))

    def _named(self, levels: Sequence[Level]) -> tuple[str, ...]:
        names = (x.name for level in levels for item in level.items for x in item.includes)
        return tuple(name for name in names if not standard_headers.is_usual(name))

    def _stubs(self, levels: Sequence[Level]) -> tuple[tuple[Stub, ...], tuple[str, ...]]:
        """Returns the stubs, from the first level that has a directive, and what must be absent."""
        while not levels[0].taken:
            levels = levels[1:]
        stubs = []
        for number, (opening, count) in enumerate(levels):
            text = "".join(item.text for item in opening.items[:count])
            if number + 1 < len(levels):
                onward = opening.items[count].includes[0]
                name = os.path.join(os.path.dirname(onward.name), stub_name(number + 1))
                text += str(onward._replace(name=name))
            stubs.append(Stub(opening.folder, text))
        # Sources in different folders can share a first stub that finds nothing in its own.
        first = levels[0].opening
        items = first.items[: levels[0].taken + (len(levels) > 1)]
        quoted = [include for item in items for include in item.includes if include.is_quoted]
        if any(item.may_search for item in items) or any(
            self._beside(first, x) or not _HEADER_NAME.fullmatch(x.name) for x in quoted
        ):
            return tuple(stubs), ()
        absent = tuple(os.path.join(first.folder, include.name) for include in quoted)
        return (stubs[0]._replace(folder=""), *stubs[1:]), absent

    def _beside(self, opening: Opening, include: Include) -> str:
        path = os.path.join(opening.folder, include.name)
        return path if include.is_quoted and self._is_file(path) else ""

    def _find(self, opening: Opening, include: Include) -> str:
        """Returns the header's path as clang will spell it. The compile shows whether it does."""
        if include.name.startswith("/"):
            return ""
        folders = self._quoted if include.is_quoted else self._angled
        paths = (os.path.join(folder.removesuffix("/") or "/", include.name) for folder in folders)
        return self._beside(opening, include) or next(filter(self._is_file, paths), "")


def _is_small(path: str) -> bool:
    with contextlib.suppress(OSError):
        return os.path.getsize(path) < _SMALL_HEADER_BYTES
    return False


def identity_of(path: str) -> tuple[int, int] | str:
    try:
        status = os.stat(path)
    except OSError:
        return path
    return status.st_dev, status.st_ino
