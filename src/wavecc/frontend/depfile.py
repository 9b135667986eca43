"""Make-style dependency files, as clang writes them."""

import os
import re
from collections.abc import Iterable, Sequence

# The target under which each job writes its own list. The user's targets come in at the merge.
JOB_TARGET = "job"

_WORD = re.compile(r"(?:\\[^\n]|[^ \n\\])+")


def prerequisites(text: str) -> list[str]:
    """The files of a job's list, still escaped for make."""
    return _WORD.findall(text.partition(":")[2])


def unescape(word: str) -> str:
    return re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")


def render(targets: Sequence[str], source: str, files: Iterable[str], phony: bool) -> str:
    """One rule for `files`; `phony` is -MP. The source comes first, as make's `$<` expects."""
    source = os.path.normpath(source)
    unique = sorted(dict.fromkeys(files), key=lambda f: os.path.normpath(unescape(f)) != source)
    rule = f"{' '.join(targets)}: " + " \\\n  ".join(unique) + "\n"
    return rule + "".join(f"{file}:\n" for file in unique[1:] if phony)
