"""What a source or a header may make the compiler look for, from a glance at its text.

It errs on the side of too much: comments and skipped blocks count.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

_INCLUDE = re.compile(rb'include(?:_next)?\b[ \t]*(\(|/\*)?[ \t]*(?:<([^>\n]+)>|"([^"\n]+)")?')
_HASH = rb"(?:^|\*/)\s*(?:#|%:)\s*(?:/\*.*\*/\s*)?"
_DIRECTIVE = re.compile(_HASH + rb"$")
_DEFINITION = re.compile(_HASH + rb"define\s+(\w*)(\(?)")
_FORWARDING = re.compile(rb"define +\w*HAS_INCLUDE\((\w+)\) +__has_include\(\1\)(?= *\n)")
_TEST = re.compile(rb"defined[\s(]*__has_$")
_BALANCED = re.compile(rb"\([^()]*\)")
_OPEN_CALL = re.compile(rb"\b(?!(?:if|elif|defined)\b)\w+\s*\(")
_SMALL_MACRO = re.compile(rb"define[ \t]+(?:/\*.*?\*/[ \t]*)*([a-z_][a-z\d_]*)\b")
_CLOCK = re.compile(rb"__(?:TIME|DATE|TIMESTAMP)__")
_EMBED = re.compile(rb"#[ \t]*(?:embed|import)\b|__has_embed\s*\(")
_ASSEMBLER = re.compile(rb'\.(?i:incbin\b|include\s*\\?")')
_SPLICE = re.compile(rb"\\[ \t\f\v]*\n")
# With each kind of token in which a quote or the start of a comment means nothing.
_COMMENT = re.compile(
    rb"""//[^\n\r]* | /\*.*?\*/ | (
        "(?<=R") ([^\s()\\]{0,16}) \( .*? \) \2 "
      | "(?:[^"\\\n\r]++|\\.)*"? | '(?:[^'\\\n\r]++|\\.)*'?
      | [0-9](?<!\w.) [\w.]*+ (?:'\w[\w.]*+)+
      | \#[ \t]*include\w*[ \t]*<[^>\n]*
    )""",
    re.DOTALL | re.VERBOSE,
)
_GUARD = re.compile(rb"\s*#\s*(?:pragma\s+once|ifndef\s+(\w+)\s*#\s*define\s+\1\b)")
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|el|endif)[^\n]*", re.MULTILINE)
_OF_PROCESSOR = re.compile(rb"\w*(?:gfx|amdgcn_processor|amdgcn_target_id)\w*")

CLOCK = "uses the date or the time"
ASSEMBLER = "has the assembler read a file"
THROUGH_MACRO = "uses __has_include through a macro"


class Lookups(NamedTuple):
    names: list[str]  # on the search path
    quoted: list[str]  # those that are first looked for beside the file
    has_computed: bool  # an include whose name a macro gives
    unknowns: list[str]  # why the result depends on more than the files that clang lists
    processor_words: list[str]  # by which it may ask which processor it is compiled for
    open_words: list[str]  # of bracketed names that pass through a macro, and so are expanded
    small_macros: list[str]  # those that it defines in lower case, as such a word is


def of(text: bytes) -> Lookups:
    text = _spliced(text)
    if b"HAS_INCLUDE" in text:  # a library's own name for it, which is then read as the real one
        text = _FORWARDING.sub(b"", text).replace(b"HAS_INCLUDE", b"__has_include")
    names, quoted, unknowns, has_computed = set(), set(), _unknowns(text), False
    open_words: set[bytes] = set()
    for found in _INCLUDE.finditer(text):
        before = text[text.rfind(b"\n", 0, found.start()) + 1 : found.start()]
        if name := os.fsdecode(found[2] or found[3] or b""):
            names.add(name)
            quoted |= {name} if found[3] else set()
        has_computed |= not name and bool(_DIRECTIVE.search(before))
        if not before.endswith(b"__has_") or not _asks(before, bool(found[1])):
            continue
        if not _is_literal(found, before):
            unknowns.append(THROUGH_MACRO)
        elif found[2] and _is_expanded(before):
            open_words.update(re.findall(rb"\w+", os.path.splitext(found[2])[0]))
    words = (_processor_words(text), _decoded(open_words), _decoded(_SMALL_MACRO.findall(text)))
    return Lookups(sorted(names), sorted(quoted), has_computed, unknowns, *words)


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
        present, prefix = listing(folder), os.path.join(folder, "")
        for start in by_start if present is None else sorted(present.intersection(by_start)):
            yield from (x if x[:1] == "/" else prefix + x for x in by_start[start])


def listing_of(folder: str) -> set[str] | None:
    """In lower case, as a file system may ignore it. None if it can be searched but not listed."""
    try:
        return {".", "..", *map(str.lower, os.listdir(folder))}
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except OSError:
        return None


def has_guard(text: bytes) -> bool:
    """Whether including it again does nothing."""
    text = _without_comments(_spliced(text))
    if not (guard := _GUARD.match(text)) or not guard[1]:
        return bool(guard)
    depth = 0
    for each in _CONDITIONAL.finditer(text):
        depth += {b"if": 1, b"el": 0, b"endif": -1}[each[1]]
        if depth == 0 or (depth == 1 and each[1] == b"el"):
            is_undone = re.search(rb"undef\s+%s\b" % guard[1], text)
            return depth == 0 and not text[each.end() :].strip() and not is_undone
    return False


def _spliced(text: bytes) -> bytes:
    """With no byte order mark, and one kind of line end."""
    text = text.removeprefix(b"\xef\xbb\xbf")
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    return _SPLICE.sub(b"", text)


def _unknowns(text: bytes) -> list[str]:
    found = [CLOCK] if (b"__TIME" in text or b"__DATE" in text) and _CLOCK.search(text) else []
    may_embed = b"embed" in text or b"import" in text
    found += ["uses #embed or #import"] if may_embed and _EMBED.search(text) else []
    return found + ([ASSEMBLER] if _ASSEMBLER.search(text) else [])


def _processor_words(text: bytes) -> list[str]:
    """A whole macro counts even in what looks like a comment, as we can be wrong about those."""
    if b"gfx" not in text and b"amdgcn_processor" not in text and b"amdgcn_target" not in text:
        return []
    whole = (x for x in _OF_PROCESSOR.findall(text) if x.startswith(b"__"))
    return _decoded((*whole, *_OF_PROCESSOR.findall(_without_comments(text))))


def _decoded(words: Iterable[bytes]) -> list[str]:
    return sorted({each.decode() for each in words})


def _without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(lambda x: x[1] or b" ", text)


def _is_literal(include: re.Match[bytes], before: bytes) -> bool:
    """In a macro, a name in quotes is looked for beside whichever file uses it, and one in
    brackets may hold a parameter or another macro.
    """
    if defined := _DEFINITION.search(before):
        return bool(include[2]) and not defined[2] and include[2].islower()
    return bool(include[3] or (include[2] and (include[2].islower() or not _is_expanded(before))))


def _is_expanded(before: bytes) -> bool:
    """Whether what follows is in the body of a macro, or in an argument of one."""
    if _DEFINITION.search(before):
        return True
    while (shorter := _BALANCED.sub(b" ", before)) != before:
        before = shorter
    return bool(_OPEN_CALL.search(before))


def _asks(before: bytes, is_called: bool) -> bool:
    """And does not just define `__has_include`, or test that it is there."""
    if defined := _DEFINITION.search(before):
        return not defined[1].endswith(b"__has_") and (is_called or not _TEST.search(before))
    return is_called
