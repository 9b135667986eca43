"""Our own diagnostics, and the two ways in which a step says no."""

import os
from collections.abc import Sequence
from typing import NamedTuple


class Notice(NamedTuple):
    """A diagnostic of our own."""

    severity: str
    message: str
    place: str = ""  # in the user's source


class WaveccError(Exception):
    """Bad input or a broken installation. It is shown as a diagnostic, never as a traceback."""

    def __init__(self, message: str, *notes: str) -> None:
        super().__init__(message, *notes)
        self.message = message
        self.notes = notes

    def __str__(self) -> str:
        return self.message


class Declined(NamedTuple):
    """A fast path does not apply, so the work is done clang's way. `-v` shows the reason."""

    reason: str


def listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def render(program: str, what: str | Notice | WaveccError | OSError) -> str:
    """Lines in the shape of clang's diagnostics. Text is a tool's own output, and stays so."""
    if isinstance(what, str):
        return what
    if isinstance(what, Notice):
        notices = [what]
    elif isinstance(what, WaveccError):
        notices = [Notice("error", what.message), *(Notice("note", note) for note in what.notes)]
    else:
        cause = what.strerror or str(what)
        if isinstance(what, FileNotFoundError) and not what.filename and not os.stat(".").st_nlink:
            cause = "the working folder has been deleted"
        notices = [Notice("error", f"{what.filename}: {cause}" if what.filename else cause)]
    return "".join(f"{place or program}: {level}: {text}\n" for level, text, place in notices)
