"""Commands and names as lines that a shell can read."""

import re

LINKER_PATH = "--linker-path="  # of clang-linker-wrapper, which the linker's own words follow

_PLAIN_WORD = re.compile(r"[-\w=+,./:@%]+")


def quote(argv: tuple[str, ...]) -> str:
    """Returns a command as `clang -###` prints it, which a shell can run."""
    special = str.maketrans({c: f"\\{c}" for c in '"\\$`'})
    return "".join(f' "{word.translate(special)}"' for word in argv)


def quote_sparingly(argv: tuple[str, ...]) -> str:
    """Returns it as `clang -v` prints it. CMake looks for ` -target-cpu NAME ` in it."""
    words = (f" {word}" if _PLAIN_WORD.fullmatch(word) else quote((word,)) for word in argv[1:])
    return quote(argv[:1]) + "".join(words)


def for_verbose_output(argv: tuple[str, ...]) -> str:
    """CMake takes the first line of a program named `ld` for the host's link, and reads that.

    So a device link is shown by lld's other name, and the wrapper of a linker with what it runs.
    """
    if argv[0].endswith("/ld.lld") and "elf64_amdgpu" in argv:
        argv = (argv[0].removesuffix("ld.lld") + "lld", "-flavor", "gnu", *argv[1:])
    linkers = (at for at, word in enumerate(argv) if word.startswith(LINKER_PATH))
    wrapped = ((argv[at].removeprefix(LINKER_PATH), *argv[at + 1 :]) for at in linkers)
    return "".join(f"{quote_sparingly(command)}\n" for command in (argv, *wrapped))


def one_line(text: str) -> str:
    """Keeps a file's name from ending the comment that it stands in."""
    return " ".join(text.splitlines())
