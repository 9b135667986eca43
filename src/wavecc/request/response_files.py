"""This module expands `@file` arguments as clang does."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Sized

from wavecc.errors import WaveccError
from wavecc.request.options import COMMAND_LINE, Word

MAX_DEPTH = 64
MAX_WORDS = 1_000_000  # files that each name the next twice would otherwise never end

_WORD = re.compile(
    rb"""(?:[^ \t\r\n"'\\]++|\\.?|"(?:[^"\\]++|\\.?)*"?|'(?:[^'\\]++|\\.?)*'?)+""", re.DOTALL
)
_QUOTED = re.compile(rb"""\\.|"((?:[^"\\]++|\\.?)*)"?|'((?:[^'\\]++|\\.?)*)'?""", re.DOTALL)
_ESCAPED = re.compile(rb"\\(.)", re.DOTALL)


def expand(argv: Iterable[str], origin: str = COMMAND_LINE) -> list[Word]:
    words = []
    for word in _expand(argv, origin, ()):
        words.append(word)
        check_count(words)
    return [word for word in words if word.origin]


def check_count(words: Sized) -> None:
    if len(words) > MAX_WORDS:
        raise WaveccError(f"the response files hold more than {MAX_WORDS} arguments")


def entering(path: str, parents: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the parents of any file that this one names."""
    if os.path.realpath(path) in parents:
        raise WaveccError(f"the response file '{path}' includes itself")
    if len(parents) == MAX_DEPTH:
        raise WaveccError(f"response files are nested more than {MAX_DEPTH} deep at '{path}'")
    return (*parents, os.path.realpath(path))


def split(data: bytes) -> list[str]:
    return [os.fsdecode(_QUOTED.sub(_unquote, word)) for word in _WORD.findall(as_utf8(data))]


def as_utf8(data: bytes) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def _unquote(piece: re.Match[bytes]) -> bytes:
    return _ESCAPED.sub(rb"\1", piece[piece.lastindex or 0])


def _expand(argv: Iterable[str], origin: str, parents: tuple[str, ...]) -> Iterator[Word]:
    for text in argv:
        path = text[1:]
        if "\0" in text:
            raise WaveccError(f"there is a NUL byte {origin}, so it is not a list of arguments")
        if not text.startswith("@") or not os.path.exists(path):
            yield Word(text, origin)  # clang reports a missing one as a missing input
            continue
        within = entering(path, parents)
        with open(path, "rb") as file:
            words = split(file.read())
        yield Word(text, "")  # it counts towards the limit, and is then dropped
        yield from _expand(words, f"in the response file '{path}'", within)
