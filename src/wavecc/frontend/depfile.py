"""Make-style dependency files, as clang writes them."""

import os
import re
from collections.abc import Iterable, Sequence

from wavecc.frontend import Cc1

_WORD = re.compile(r"(?:\\[^\n]|[^ \n\\]++)+")


def read(path: str) -> tuple[str, ...]:
    """Returns the files in a job's list."""
    with open(path, "rb") as file:
        words = _WORD.findall(os.fsdecode(file.read()).partition(":")[2])
    paths = (word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for word in words)
    # clang takes this off all paths but those that come from a precompiled header.
    return tuple(re.sub(r"^(?:\./+)+", "", path) for path in paths)


def of_job(job: Cc1) -> tuple[str, ...]:
    return read(job.last("-dependency-file"))


def was_written(job: Cc1) -> bool:
    """Returns whether the list is there. Nothing else shows that an `#embed` file was missing."""
    return os.path.exists(job.last("-dependency-file"))


def render(targets: Sequence[str], source: str, files: Iterable[str], phony: bool) -> str:
    """Returns a rule for `files`, with the source first as make's `$<` expects. `phony` is -MP."""
    source = os.path.normpath(source)
    unique = sorted(set(files), key=lambda path: (os.path.normpath(path) != source, path))
    words = [re.sub(r"([ #])", r"\\\1", path).replace("$", "$$") for path in unique]
    rule = f"{' '.join(targets)}: " + " \\\n  ".join(words) + "\n"
    if phony:
        rule += "".join(f"{word}:\n" for word in words[1:])
    return rule
