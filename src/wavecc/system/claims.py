"""A claim tells this user's other processes on this machine that we are doing a piece of work.

It is a lock on one byte of an empty file, which the kernel frees however its holder ends.
"""

import contextlib
import fcntl
import functools
import hashlib
import math
import os
import struct
import time
from typing import Self

from wavecc.system import process
from wavecc.system.pool import Pool

_LOCK = struct.Struct("hhqqi4x")  # struct flock
_POLL_SECONDS, _PATIENCE_SECONDS = 0.02, 1.0

_stalled: set[int] = set()  # the holders that we wait for no more


class Claim:
    def __init__(self, folder: str, name: str, most_head_start: float = math.inf) -> None:
        """A holder that began more than so many seconds before this process is not waited for."""
        self._most_head_start = most_head_start
        self._path = f"{folder}/claims"
        self._byte = int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:7])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            fcntl.lockf(_opened(self._path), fcntl.LOCK_UN, 1, self._byte)

    def take(self) -> int:
        """Takes the claim, or else returns its holder, if that is worth waiting for."""
        try:
            file = _opened(self._path)
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, self._byte)
                    return 0
                question = _LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, self._byte, 1, 0)
                kind, *_, holder = _LOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, question))
                if kind != fcntl.F_UNLCK:  # a holder in another container has no number here
                    is_recent = process.head_start_of(holder) < self._most_head_start
                    is_at_work = process.is_awake(holder) and holder not in _stalled
                    return int(holder) if is_recent and is_at_work else 0
        except OSError:
            return 0

    async def wait(self, pool: Pool) -> int:
        """Takes the claim, once its holder is done or makes no progress. Returns that holder.

        It waits for one holder alone. If that left no result, the next is unlikely to.
        """
        holder = self.take()
        progress, due = -1, 0.0
        while holder and self.take() == holder:
            if time.monotonic() > due:
                before, progress = progress, process.cpu_ticks_of_children(holder)
                due = time.monotonic() + _PATIENCE_SECONDS
                if progress == before:  # a child is stopped, or the holder is waiting for us
                    _stalled.add(holder)
            await pool.sleep(_POLL_SECONDS)
        return holder


@functools.cache
def _opened(path: str) -> int:
    """The file stays open, as closing it would drop all of this process's locks."""
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
