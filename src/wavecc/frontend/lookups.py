"""What a source or a header may make the compiler look for, from a glance at its text.

It errs on the side of too much: comments and skipped blocks count.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

_INCLUDE = re.compile(rb'include(?:_next)?\b[ \t]*(\()?[ \t]*(?:<([^>\n]+)>|"([^"\n]+)")?')
_DIRECTIVE = re.compile(rb"\s*#\s*")
_DEFINITION = re.compile(rb"\s*#\s*define\s+(\w*)")
_CLOCK = re.compile(rb"__(?:TIME|DATE|TIMESTAMP)__")
_EMBED = re.compile(rb"#[ \t]*embed\b|__has_embed\s*\(")
_ASSEMBLER = re.compile(rb'\.inc(?:bin\b|lude\s*\\")')
_GUARD = re.compile(
    rb"(?:\s|//[^\n]*+|/\*(?>.*?\*/))*+#\s*(?:pragma\s+once|ifndef\s+(\w+)\s*#\s*define\s+\1\b)",
    re.DOTALL,
)

CLOCK = "uses the date or the time"
ASSEMBLER = "has the assembler read a file"


class Lookups(NamedTuple):
    names: set[str]  # on the search path
    quoted: set[str]  # those that are first looked for beside the file
    has_computed: bool  # an include whose name a macro gives
    unknowns: list[str]  # why the result depends on more than the files that clang lists


def of(text: bytes) -> Lookups:
    names, quoted, unknowns, has_computed = set(), set(), _unknowns(text), False
    for found in _INCLUDE.finditer(text):
        if name := found[2] or found[3]:
            names.add(os.fsdecode(name))
            quoted |= {os.fsdecode(name)} if found[3] else set()
            continue
        before = text[text.rfind(b"\n", 0, found.start()) + 1 : found.start()]
        has_computed |= bool(_DIRECTIVE.fullmatch(before))
        if before.endswith(b"__has_") and _asks_by_macro(before, is_called=bool(found[1])):
            unknowns.append("gives __has_include a name from a macro")
    return Lookups(names, quoted, has_computed, unknowns)


def find_shadow(folders: Sequence[str], names: Iterable[str]) -> str | None:
    """A file in one of `folders` that an include of one of `names` would find."""
    return next(filter(os.path.isfile, likely_paths(folders, names, listing_of)), None)


def likely_paths(
    folders: Sequence[str], names: Iterable[str], listing: Callable[[str], set[str] | None]
) -> Iterator[str]:
    """Each name in each folder, less those of which not even the first part is there."""
    by_start: dict[str, list[str]] = {}
    for name in names if folders else ():
        by_start.setdefault(name.partition("/")[0].lower(), []).append(name)
    for folder in folders:
        present = listing(folder)
        for start in by_start if present is None else sorted(present.intersection(by_start)):
            yield from (os.path.join(folder, name) for name in by_start[start])


def listing_of(folder: str) -> set[str] | None:
    """In lower case, as a file system may ignore it. None if it can be searched but not listed."""
    try:
        return {".", "..", *map(str.lower, os.listdir(folder))}
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except OSError:
        return None


def has_guard(text: bytes) -> bool:
    return bool(_GUARD.match(text.removeprefix(b"\xef\xbb\xbf")))


def _unknowns(text: bytes) -> list[str]:
    found = [CLOCK] if (b"__TIME" in text or b"__DATE" in text) and _CLOCK.search(text) else []
    found += ["uses #embed"] if b"embed" in text and _EMBED.search(text) else []
    return found + ([ASSEMBLER] if _ASSEMBLER.search(text) else [])


def _asks_by_macro(before: bytes, is_called: bool) -> bool:
    if defined := _DEFINITION.match(before):
        return defined[1] != b"__has_" and b"defined" not in before
    return is_called
