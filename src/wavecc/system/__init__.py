"""Processes, their limits and their files. Nothing in this package knows about compiling.

This module has the calls that `os` and `resource` lack in a Python built for an old glibc, as
conda's are.
"""

import ctypes
import os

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
