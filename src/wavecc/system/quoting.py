"""Commands and names as lines that a shell can read."""

import re

_PLAIN_WORD = re.compile(r"[-\w=+,./:@%]+")


def quote(argv: tuple[str, ...]) -> str:
    """Returns a command as `clang -###` prints it, which a shell can run."""
    special = str.maketrans({c: f"\\{c}" for c in '"\\$`'})
    return "".join(f' "{word.translate(special)}"' for word in argv)


def quote_sparingly(argv: tuple[str, ...]) -> str:
    """Returns it as `clang -v` prints it. CMake looks for ` -target-cpu NAME ` in it."""
    words = (f" {word}" if _PLAIN_WORD.fullmatch(word) else quote((word,)) for word in argv[1:])
    return quote(argv[:1]) + "".join(words)


def one_line(text: str) -> str:
    """Keeps a file's name from ending the comment that it stands in."""
    return " ".join(text.splitlines())
