"""The two ways in which a step says no."""

from typing import NamedTuple


class WaveccError(Exception):
    """Bad input or a broken installation. It is shown as a diagnostic, never as a traceback."""

    def __init__(self, message: str, *notes: str) -> None:
        super().__init__(message, *notes)
        self.message = message
        self.notes = notes

    def __str__(self) -> str:
        return self.message

    def render(self, program: str) -> str:
        """The diagnostic in clang's shape."""
        lines = [f"{program}: error: {self.message}"]
        lines += [f"{program}: note: {note}" for note in self.notes]
        return "\n".join(lines)


def from_os_error(error: OSError) -> WaveccError:
    cause = error.strerror or str(error)
    return WaveccError(f"{error.filename}: {cause}" if error.filename else cause)


class Declined(NamedTuple):
    """A fast path does not apply, so the work is done clang's way. `-v` shows the reason."""

    reason: str
