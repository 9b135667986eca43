"""The directives with which a file opens, up to its first line of C++.

This is no preprocessor. It only finds where each directive ends, and stops at whatever is unusual.
clang is later given their very text, so a mistake here makes a header fail, and changes no program.
"""

import os
import re
import zlib
from typing import NamedTuple

_MOST_BYTES, _MOST_ITEMS = 1 << 16, 128
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# clang may warn of a comment that has "/*" or a line splice, so such a one is never passed over.
_BLOCK_COMMENT = rb"/\*(?>(?:[^*/\\?]++|\*(?!/)|/(?!\*)|\\(?!\s*\n)|\?(?!\?/))*)\*/"
_LINE_COMMENT = rb"//(?>(?:[^\r\n\\?]++|\\(?![ \t\f\v]*[\r\n])|\?(?!\?/))*)(?=\r?\n)"
_GAP = rb"(?>(?:[ \t\n]++|\r\n|%s|%s)*)" % (_BLOCK_COMMENT, _LINE_COMMENT)
_IN_DIRECTIVE = b"|".join(
    (
        rb"""[^\r\n\\/"'?]++ | \?(?!\?) | (?<!/)\\\r?\n | /(?![/*])""",
        rb"""(?<!R)"(?>(?:[^"\\\r\n]|\\[^\r\n])*)" | '(?:[^'\\\r\n]|\\[^\r\n]{1,3}?)'""",
        _BLOCK_COMMENT,
        _LINE_COMMENT,
    )
)
_DIRECTIVE = re.compile(
    rb"%s(\#[ \t]*(?:(?=error\b|warning\b)(\w++)(?>(?:[^\r\n\\/?]|/(?!\*))*)"
    rb"|(\w++)(?>(?:%s)*))\r?\n)" % (_GAP, _IN_DIRECTIVE),
    re.VERBOSE,
)
_END = rb"(?>(?:[ \t]|%s)*)(?:%s)?\r?\n" % (_BLOCK_COMMENT, _LINE_COMMENT)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*(?:<([-+\w/.]+)>|"([-+\w/.]+)")' + _END)
_ONCE = re.compile(rb"#[ \t]*pragma[ \t]+once" + _END)
_GUARD = re.compile(rb"#[ \t]*ifndef[ \t]+([A-Z0-9_]{1,200})%s#[ \t]*define[ \t]+\1\s" % _END)
_DIAGNOSTIC = re.compile(rb"#[ \t]*pragma[ \t]+(?:GCC|clang)[ \t]+diagnostic[ \t]+(pop)?")
# It also takes what `_GAP` stopped at, as only a line of C++ shows that no condition follows.
_CONDITION = re.compile(_GAP + rb"(?:#[ \t]*(?!include|define|undef|pragma)|[^#\w])")
_OPENERS = (b"if", b"ifdef", b"ifndef")
_PLAIN = (b"include", b"define", b"undef")
_ONLY_IN_GROUP = (b"elif", b"elifdef", b"elifndef", b"else", b"endif", b"error", b"warning")


class Include(NamedTuple):
    name: str
    is_quoted: bool  # so the folder of the including file is searched first

    def __str__(self) -> str:
        return f'#include "{self.name}"\n' if self.is_quoted else f"#include <{self.name}>\n"


class Item(NamedTuple):
    """One directive, or a whole `#if` that holds nothing but directives."""

    text: str
    line: int
    end: int  # the offset of the next line
    includes: tuple[Include, ...]  # as far as they are spelled out
    is_include: bool  # it is one such, and no more
    may_search: bool  # for a file that `includes` does not show
    is_pop: bool  # of the diagnostic settings
    is_before_condition: bool  # an `#if` may be the very next thing


class Opening(NamedTuple):
    path: str
    folder: str
    checksum: int | None = None  # the CRC-32 of the whole file
    kept: int = 0  # the number of directives that guard a header against a second inclusion
    guard: str = ""  # the macro of those, if they have one
    items: tuple[Item, ...] = ()


class _Line(NamedTuple):
    keyword: bytes
    text: bytes
    start: int
    end: int


def read(path: str, is_header: bool = False) -> Opening:
    folder = os.path.dirname(path) or "."
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            whole = file.read() or b""
    except OSError:
        return Opening(path, folder)
    lines, kept, guard = _lines(whole[:_MOST_BYTES]), 0, b""
    while is_header and kept < len(lines) and not _item_length(lines, kept):
        pair = _GUARD.match(b"".join(line.text for line in lines[kept : kept + 2]))
        if _ONCE.fullmatch(lines[kept].text):
            kept += 1
        elif pair and not guard:
            kept, guard = kept + 2, pair[1]
        else:
            break
    items: list[Item] = []
    position = kept
    while len(items) < _MOST_ITEMS and (length := _item_length(lines, position)):
        items.append(_item(whole, lines[position : position + length]))
        position += length
    return Opening(path, folder, zlib.crc32(whole), kept, guard.decode(), tuple(items))


def _lines(text: bytes) -> list[_Line]:
    position = len(_BYTE_ORDER_MARK) if text.startswith(_BYTE_ORDER_MARK) else 0
    lines = []
    while (match := _DIRECTIVE.match(text, position)) and _is_plain_text(match[0]):
        lines.append(_Line(match[2] or match[3], match[1], *match.span(1)))
        position = match.end()
    return lines


def _is_plain_text(text: bytes) -> bool:
    """clang can warn of bytes that are not UTF-8, and it counts a lone CR as a line."""
    is_utf8 = text.decode(errors="replace").encode() == text
    return is_utf8 and b"\0" not in text and text.count(b"\r") == text.count(b"\r\n")


def _item_length(lines: list[_Line], first: int) -> int:
    """Returns the number of directives in the item that starts there, or 0 if none does."""
    depth = 0
    for index in range(first, len(lines)):
        keyword = lines[index].keyword
        is_allowed = keyword in _OPENERS + _PLAIN or (depth and keyword in _ONLY_IN_GROUP)
        if not is_allowed and not _DIAGNOSTIC.match(lines[index].text):
            break
        depth += (keyword in _OPENERS) - (keyword == b"endif")
        if not depth:
            return index + 1 - first
    return 0


def _item(whole: bytes, lines: list[_Line]) -> Item:
    start, end = lines[0].start, lines[-1].end
    spelled = filter(None, (_INCLUDE.fullmatch(line.text) for line in lines))
    includes = tuple(Include((name[1] or name[2]).decode(), bool(name[2])) for name in spelled)
    is_include = len(lines) == len(includes) == 1
    pragma = _DIAGNOSTIC.match(lines[0].text)
    return Item(
        text=str(includes[0]) if is_include else whole[start:end].decode(),
        line=whole.count(b"\n", 0, start) + 1,
        end=end,
        includes=includes,
        is_include=is_include,
        may_search=not is_include and lines[0].keyword in (b"include", *_OPENERS),
        is_pop=bool(pragma and pragma[1]),
        is_before_condition=bool(_CONDITION.match(whole, end)),
    )
