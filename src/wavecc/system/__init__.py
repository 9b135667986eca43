"""Processes, their limits and their files. Nothing in this package knows about compiling.

This module makes up for what Python lacks: some calls, if it was built for an old glibc as conda's
are, and standard streams that drop nothing.
"""

import contextlib
import ctypes
import io
import os
import select
import stat
import sys
from typing import Any, TextIO

_libc = ctypes.CDLL(None, use_errno=True)
_CLOSE_ON_EXEC = 1
_PIDFD_OPEN = 434  # on every architecture; glibc has a function for it only since 2.36


def memory_file(name: str, is_inherited: bool = False) -> int:
    return _checked(_libc.memfd_create(name.encode(), 0 if is_inherited else _CLOSE_ON_EXEC))


def process_handle(pid: int) -> int:
    """Returns a descriptor that becomes readable when the process ends."""
    return _checked(_libc.syscall(*map(ctypes.c_long, (_PIDFD_OPEN, pid, 0))))


def set_limit(pid: int, kind: int, soft: int, hard: int) -> None:
    _checked(_libc.prlimit(pid, kind, (ctypes.c_int64 * 2)(soft, hard), None))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class _WaitingFile(io.FileIO):
    """It waits for a slow reader, where Python's own file would drop what does not fit."""

    def write(self, data: Any, /) -> int:
        while True:
            count: int | None = super().write(data)
            if count is not None:
                return count
            select.select([], [self], [])


def prepare_streams() -> None:
    """A daemon may leave them closed, and Node.js or ssh non-blocking. This mends the streams."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the next file that we open would stand in for it
            descriptor = os.open(os.devnull, os.O_RDWR)  # it gets the lowest free number
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))
    for descriptor, access in ((0, os.O_RDONLY), (1, os.O_WRONLY), (2, os.O_WRONLY)):
        with contextlib.suppress(OSError):
            _reopen_as_blocking(descriptor, access)
    # A socket cannot be opened anew, and another holder of a pipe can change its mode at any time.
    sys.stdout = _waiting(sys.stdout, is_line_buffered=sys.stdout.isatty())
    sys.stderr = _waiting(sys.stderr, is_line_buffered=True)


def _reopen_as_blocking(descriptor: int, access: int) -> None:
    """This serves the programs that we start too, and leaves the mode of our parent's end alone."""
    if os.get_blocking(descriptor) or not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        return
    reopened = os.open(f"/proc/self/fd/{descriptor}", access | os.O_NONBLOCK)
    os.set_blocking(reopened, True)
    os.dup2(reopened, descriptor)
    os.close(reopened)


def _waiting(stream: TextIO, is_line_buffered: bool) -> TextIO:
    stream.flush()
    file = io.BufferedWriter(_WaitingFile(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=is_line_buffered)
