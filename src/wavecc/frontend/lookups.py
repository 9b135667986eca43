"""What a source or a header may make the compiler look for, from a glance at its text.

It errs on the side of too much: comments and skipped blocks count.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

_NAME = rb'\b[ \t]*(\(|/\*)?[ \t]*(?:<([^>\n]+)>|"([^"\n]+)")?'
_INCLUDE = re.compile(rb"include(?:_next)?" + _NAME)
_QUESTION = re.compile(rb"(?:__has_include(?:_next)?|HAS_INCLUDE)" + _NAME)
_HASH = rb"(?:^|\*/)\s*(?:#|%:)\s*(?:/\*.*\*/\s*)?"
_DIRECTIVE = re.compile(_HASH + rb"$")
_DEFINITION = re.compile(_HASH + rb"define\s+(\w*)(\(?)")
_FORWARDING = re.compile(rb"define +\w*HAS_INCLUDE\((\w+)\) +__has_include\(\1\)(?= *\n)")
_TEST = re.compile(rb"defined[\s(]*\w*$")
_CLOSED = re.compile(rb""""[^"]*"|'[^']*'|\([^()"']*\)""")
_OPEN_CALL = re.compile(rb"\b(?!(?:if|elif|defined)\b)\w+\s*\(")
# A word in capitals, one that clang may define, or what may be a call.
_LIKE_A_MACRO = re.compile(rb"\b(?:[A-Z_][A-Z\d_]*\b|__|linux\b|unix\b)|[^-+./\w]")
_SMALL_MACRO = re.compile(rb"define(?:[ \t]|/\*(?:[^*]|\*(?!/))*\*/)+([A-Z\d_]*[a-z]\w*)(?![\w(])")
_CLOCK = re.compile(rb"__(?:TIME|DATE|TIMESTAMP)__")
_EMBED = re.compile(rb"(?:#|%:|\*/)[ \t]*(?:embed|import)\b|__has_embed")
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
    small_macros: list[str]  # those that it defines with a small letter, as such a word has


def of(text: bytes) -> Lookups:
    text = _spliced(text)
    questions = _questions(text)
    names, quoted, unknowns, has_computed = set(), set(), _unknowns(text), False
    for found in (*_INCLUDE.finditer(text), *questions):
        if name := os.fsdecode(found[2] or found[3] or b""):
            names.add(name)
            quoted |= {name} if found[3] else set()
        else:
            has_computed |= bool(_DIRECTIVE.search(_before(found)))
    open_words: set[bytes] = set()
    for found in questions:
        if not _is_literal(found):
            unknowns.append(THROUGH_MACRO)
        elif found[2] and _is_expanded(found):
            open_words.update(re.findall(rb"\w+", found[2]))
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


def _before(found: re.Match[bytes]) -> bytes:
    """On its line."""
    return found.string[found.string.rfind(b"\n", 0, found.start()) + 1 : found.start()]


def _questions(text: bytes) -> list[re.Match[bytes]]:
    """Each use of `__has_include`, or of a library's own name for it. A comment can hide what
    stands before one, and we can be wrong about comments, so the text is read both ways.
    """
    if b"__has_include" not in text and b"HAS_INCLUDE" not in text:
        return []
    views = (_FORWARDING.sub(b"", each) for each in (text, _without_comments(text)))
    return [found for view in views for found in _QUESTION.finditer(view) if _asks(found)]


def _asks(question: re.Match[bytes]) -> bool:
    """And does not just define `__has_include`, or test that it is there."""
    before, is_called = _before(question), bool(question[1])
    if defined := _DEFINITION.search(before):
        return defined.end(1) < len(before) and (is_called or not _TEST.search(before))
    return is_called


def _is_literal(question: re.Match[bytes]) -> bool:
    """In a macro, a name in quotes is looked for beside whichever file uses it, and one in
    brackets may hold a parameter or another macro.
    """
    is_plain = bool(question[2]) and not _LIKE_A_MACRO.search(question[2])
    if defined := _DEFINITION.search(_before(question)):
        return is_plain and not defined[2]
    return bool(question[3] or is_plain or (question[2] and not _is_expanded(question)))


def _is_expanded(question: re.Match[bytes]) -> bool:
    """Whether its name is in the body of a macro, or in an argument of one."""
    before = _before(question)
    if question[0].startswith(b"HAS_INCLUDE") or _DEFINITION.search(before):
        return True
    while (shorter := _CLOSED.sub(b" ", before)) != before:
        before = shorter
    return bool(_OPEN_CALL.search(before))
