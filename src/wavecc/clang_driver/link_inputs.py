"""This module finds the files that a link reads."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from wavecc.request import response_files

_LONG_FORMS = {"--library-path=": "-L", "--library=": "-l", "--output=": "-o"}
# The linker's options whose value may be the name of an object or an archive, and is no input.
_NAMING = re.compile(r"--?(?:exclude-libs|just-symbols|soname|out-implib|Map)|-[hR]")


def of(argv: Sequence[str], coming: Collection[str] = ()) -> list[str]:
    """Returns each input of clang's or a linker's command once. `coming` are yet to be made."""
    by_real_path: dict[str, str] = {}
    for path in _named(argv, coming):
        by_real_path.setdefault(os.path.realpath(path), path)
    return list(by_real_path.values())


def _named(argv: Sequence[str], coming: Collection[str]) -> Iterator[str]:
    folders: list[str] = []
    libraries: list[list[str]] = []  # the file names that each may have
    suffixes = [".so", ".a"]
    parts: list[str] = []
    for word in argv[1:]:
        parts += word.split(",") if word.startswith("-Wl,") else [word]
    words = (_short(word.text) for word in response_files.expand(parts))
    for word in words:
        value = (word[2:] or next(words, "")) if word[:2] in ("-L", "-l", "-o") else word
        if _NAMING.fullmatch(word):
            next((skipped for skipped in words if skipped != "-Xlinker"), "")
        elif word in ("-Bstatic", "-static", "-Bdynamic"):
            suffixes = [".so", ".a"] if word == "-Bdynamic" else [".a"]
        elif word.startswith("-L"):
            folders.append(value)
        elif word.startswith("-l"):
            names = [f"lib{value}{suffix}" for suffix in suffixes]
            libraries.append([value[1:]] if value.startswith(":") else names)
        elif word in coming or (not word.startswith("-") and os.path.isfile(word)):
            yield word
    if search_path := os.environ.get("LIBRARY_PATH"):
        folders += search_path.split(os.pathsep)  # an empty one is the working folder
    yield from filter(None, (_first_in(folders, names) for names in libraries))


def _first_in(folders: Sequence[str], names: Sequence[str]) -> str | None:
    paths = (os.path.join(folder, name) for folder in folders for name in names)
    return next(filter(os.path.isfile, paths), None)


def _short(word: str) -> str:
    name, equals, value = word.partition("=")
    return _LONG_FORMS.get(name + equals, name + equals) + value
