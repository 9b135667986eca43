"""Make-style dependency files, as clang writes them."""

import os
import re
from collections.abc import Iterable, Sequence

from wavecc.frontend import Cc1

# The target under which each job writes its own list. The user's targets come in at the merge.
JOB_TARGET = "job"

_WORD = re.compile(r"(?:\\[^\n]|[^ \n\\]++)+")


def read(path: str) -> tuple[str, ...]:
    """The files in a job's list."""
    with open(path, "rb") as file:
        words = _WORD.findall(os.fsdecode(file.read()).partition(":")[2])
    paths = (x.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for x in words)
    # clang takes this off all paths but those that come from a precompiled header.
    return tuple(re.sub(r"^(?:\./+)+", "", path) for path in paths)


def of_job(job: Cc1) -> tuple[str, ...]:
    return read(job.last("-dependency-file"))


def was_written(job: Cc1) -> bool:
    """When it is to write one, clang passes over a missing `#embed` file, and only this shows."""
    return os.path.exists(job.last("-dependency-file"))


def render(targets: Sequence[str], source: str, files: Iterable[str], phony: bool) -> str:
    """One rule for `files`; `phony` is -MP. The source comes first, as make's `$<` expects."""
    source = os.path.normpath(source)
    unique = sorted(set(files), key=lambda each: (os.path.normpath(each) != source, each))
    words = [re.sub(r"([ #])", r"\\\1", each).replace("$", "$$") for each in unique]
    rule = f"{' '.join(targets)}: " + " \\\n  ".join(words) + "\n"
    return rule + "".join(f"{word}:\n" for word in words[1:] if phony)
