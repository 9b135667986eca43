"""This module reads the files of `--config` as clang does, so that their flags count as typed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.request import Request, options, response_files
from wavecc.request.options import Arg, Kind, Word
from wavecc.system import files

# The options that name the folders in which clang looks, in its order. Its own folder is last.
USER_FOLDER, SYSTEM_FOLDER, OWN_FOLDER = "--config-user-dir=", "--config-system-dir=", ""

_LINE = re.compile(rb"\s*(?:#[^\n]*|((?:[^\\\n]++|\\\r\n|\\.?)+))", re.DOTALL)
_CONTINUATION = re.compile(rb"\\\r?\n|(\\.)", re.DOTALL)
_OWN_PLACE = re.compile(r"<CFGDIR>(/*)(?=(.?))", re.DOTALL)


class Configured(NamedTuple):
    first: list[Arg]  # they stand ahead of the command line
    for_link: list[Arg]  # those with a dollar sign, which follow it if the command links


class _NotFound(Exception):
    pass


def read(request: Request, folders: Mapping[str, str]) -> Configured | None:
    """Returns None if a file is not to be found. It may be in one of clang's own `folders`."""
    searched = []
    for option in (USER_FOLDER, SYSTEM_FOLDER, OWN_FOLDER):
        named = request.values_of(option) if option else []
        if not named and not folders:  # a file in a later folder may be hidden by one in this
            break
        searched.append(os.path.expanduser(named[-1]) if named else folders.get(option, ""))
    words: list[Word] = []
    try:
        for flag in request.all(Kind.CONFIGURATION):
            for word in _words(_find(flag.value, "", searched), searched, ()):
                words.append(word)
                response_files.check_count(words)
    except _NotFound:
        return None
    first = [word for word in words if word.origin and not _is_for_link(word)]
    for_link = [word._replace(text=word.text[1:]) for word in words if _is_for_link(word)]
    return Configured(_unreported(first), _unreported(for_link))


def _is_for_link(word: Word) -> bool:
    return word.text.startswith("$") and word.text != "$"


def _unreported(words: Sequence[Word]) -> list[Arg]:
    """clang never says that such a flag went unused, and it ignores `--config FILE` there."""
    start, end = options.scan(("--start-no-unused-arguments", "--end-no-unused-arguments"))
    flags = [flag for flag in options.scan_words(words) if flag.kind is not Kind.CONFIGURATION]
    return [start, *flags, end] if flags else []


def _find(name: str, beside: str, searched: Sequence[str]) -> str:
    folders = [beside or os.getcwd()] if "/" in name else filter(None, searched)
    for path in (os.path.join(os.getcwd(), folder, name) for folder in folders):
        if os.path.isfile(path):
            return path
    raise _NotFound


def _words(path: str, searched: Sequence[str], parents: tuple[str, ...]) -> Iterator[Word]:
    folder, within = os.path.dirname(path), response_files.entering(path, parents)
    origin = f"in the configuration file '{path}'"
    yield Word("", "")  # it counts towards the limit, and is then dropped
    for line in _LINE.findall(response_files.as_utf8(files.read(path))):
        for word in response_files.split(_CONTINUATION.sub(rb"\1", line)):
            text = _OWN_PLACE.sub(lambda at: folder + ("/" if at[1] or at[2] else ""), word)
            if "\0" in text:
                raise WaveccError(f"there is a NUL byte {origin}, so it is not a list of arguments")
            if text.startswith("@"):
                yield from _words(_find(os.path.join(folder, text[1:]), "", ()), searched, within)
            elif text.startswith("--config="):
                yield from _words(_find(text.partition("=")[2], folder, searched), searched, within)
            else:
                yield Word(text, origin)
