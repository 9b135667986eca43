"""The files that a link reads."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from wavecc.request import response_files

_LONG_FORMS = {"--library-path=": "-L", "--library=": "-l", "--output=": "-o"}
# The linker's options whose value may be the name of an object or an archive, and is no input.
_NAMING = re.compile(r"--?(?:exclude-libs|just-symbols|soname|out-implib|Map)|-[hR]")


def of(argv: Sequence[str], coming: Collection[str] = ()) -> list[str]:
    """For a command of clang's or of the linker's, each file once. `coming` are yet to be made."""
    found: dict[str, str] = {}
    for path in _named(argv, coming):
        found.setdefault(os.path.realpath(path), path)
    return list(found.values())


def _named(argv: Sequence[str], coming: Collection[str]) -> Iterator[str]:
    folders: list[str] = []
    libraries: list[list[str]] = []  # the file names that each may have
    suffixes = [".so", ".a"]
    parts = (
        part for word in argv[1:] for part in (word.split(",") if word[:4] == "-Wl," else [word])
    )
    words = (_short(word.text) for word in response_files.expand(parts))
    for word in words:
        value = (word[2:] or next(words, "")) if word[:2] in ("-L", "-l", "-o") else word
        if _NAMING.fullmatch(word):
            next((each for each in words if each != "-Xlinker"), "")
        elif word in ("-Bstatic", "-static", "-Bdynamic"):
            suffixes = [".so", ".a"] if word == "-Bdynamic" else [".a"]
        elif word.startswith("-L"):
            folders.append(value)
        elif word.startswith("-l"):
            libraries.append(
                [value[1:]] if value[:1] == ":" else [f"lib{value}{s}" for s in suffixes]
            )
        elif word in coming or (not word.startswith("-") and os.path.isfile(word)):
            yield word
    if search_path := os.environ.get("LIBRARY_PATH"):
        folders += search_path.split(os.pathsep)  # an empty one is the working folder
    for names in libraries:
        paths = (os.path.join(folder, name) for folder in folders for name in names)
        yield from [*filter(os.path.isfile, paths)][:1]


def _short(word: str) -> str:
    name, equals, value = word.partition("=")
    return _LONG_FORMS.get(name + equals, name + equals) + value
