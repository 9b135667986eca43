"""One command's downloads and uploads. They run on threads, in the process that talks to the store.

A pass has a result for each state of its headers. A *list of versions* says which states those are.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import TYPE_CHECKING, Any

from wavecc.errors import WaveccError
from wavecc.remote import (
    BYTES_READ,
    BYTES_WRITTEN,
    HITS,
    READING,
    WRITES,
    WRITING,
    Setting,
    sealing,
)
from wavecc.remote.health import Health

if TYPE_CHECKING:
    from wavecc.remote.client import Client

_MOST_VERSIONS = 8
_MOST_DOWNLOADS, _MOST_UPLOADS = 64, 16  # at once
# In bytes a second. At the first, fetching code is still several times quicker than compiling it.
_SLOWEST_DOWNLOAD, _SLOWEST_UPLOAD = 100 << 10, 500 << 10
_ALLOWANCE_SECONDS = 0.15  # for each round of requests, beyond the time for its bytes
# A distant store is always a little late. It may be so by this much for each result that it gives,
# and for each second of CPU that the compile takes anyway.
_WORTH_OF_HIT_SECONDS, _SHARE_OF_COMPILE = 0.5, 0.1
_POLL_SECONDS = 0.05
_TOO_SLOW = "it is too slow to answer"


class Transfers:
    def __init__(self, setting: Setting, health: Health) -> None:
        self._setting, self._health = setting, health
        self._lock = threading.RLock()
        self._downloaders = futures.ThreadPoolExecutor(_MOST_DOWNLOADS)
        self._uploaders = futures.ThreadPoolExecutor(_MOST_UPLOADS)
        self._uploads: dict[futures.Future[None], int] = {}  # with their sizes
        self._last_answered = 0.0
        self.counts: Counter[str] = Counter()
        self.failures: dict[str, str] = {}  # the cause, by direction
        self.news = ""  # the direction of a failure of which the user has yet to be told
        try:
            self._client = _opened(setting)
        except WaveccError as error:
            self._fail(READING, error.message)

    def get(self, names: Sequence[str], are_results: bool) -> list[bytes | None]:
        """Asks for all at once. Whatever cannot be had counts as absent."""
        if READING in self.failures:
            return [None] * len(names)
        chunks = list[int]()
        tasks = [self._downloaders.submit(self._download, x, chunks.append) for x in names]
        allowed = math.ceil(len(names) / _MOST_DOWNLOADS) * _ALLOWANCE_SECONDS
        self._attend(READING, tasks, lambda: allowed + sum(chunks) / _SLOWEST_DOWNLOAD)
        entries = [task.result() if _has_succeeded(task) else None for task in tasks]
        self._count({HITS: are_results * sum(map(bool, entries)), BYTES_READ: sum(chunks)})
        return entries

    def put(self, name: str, contents: bytes, versions: str = "", version: bytes = b"") -> None:
        """It returns at once. `version` joins the list `versions` when the entry is there."""
        if len(contents) < sealing.LARGEST and not self.failures:
            data = sealing.sealed(name, contents)
            task = self._uploaders.submit(self._upload_result, name, data, versions, version)
            with self._lock:
                self._uploads[task] = len(data)

    def finish(self, cpu_seconds: float) -> None:
        """Waits for the uploads, and weighs the store's delays against the command's own work."""
        if self._uploads and not self.failures:
            sizes = [size for task, size in self._uploads.items() if not task.done()]
            # A pass takes three requests in turn.
            rounds = math.ceil(len(sizes) / _MOST_UPLOADS) + 2
            allowed = rounds * _ALLOWANCE_SECONDS + sum(sizes) / _SLOWEST_UPLOAD
            self._attend(WRITING, [*self._uploads], lambda: allowed)
        bearable = cpu_seconds * _SHARE_OF_COMPILE
        with self._lock:
            if READING not in self.failures:
                self._health.forgive(READING, bearable + self.counts[HITS] * _WORTH_OF_HIT_SECONDS)
            if self._uploads and not self.failures:
                self._health.forgive(WRITING, bearable)

    def _attend(
        self, direction: str, tasks: Sequence[futures.Future[Any]], allowed: Callable[[], float]
    ) -> None:
        """Waits for the tasks, as long as the store keeps up. `allowed` is their time so far."""
        start, patience = time.monotonic(), self._health.patience(direction)
        while True:
            done, pending = futures.wait(tasks, _POLL_SECONDS, futures.FIRST_EXCEPTION)
            now = time.monotonic()
            late = now - (start + allowed())
            if error := next(filter(None, (task.exception() for task in done)), None):
                self._fail(direction, str(error))
            elif late > patience:
                self._fail(direction, _TOO_SLOW)
            if READING in self.failures or direction in self.failures:
                return
            if not pending:
                break
        with self._lock:  # all targets ask at once, and so are late for the same seconds
            self._health.record_delay(direction, min(late, now - self._last_answered))
            self._last_answered = now

    def _download(self, name: str, on_bytes: Callable[[int], None]) -> bytes | None:
        data = None if READING in self.failures else self._client.get(name, on_bytes)
        return None if data is None else sealing.unsealed(name, data)

    def _upload_result(self, name: str, data: bytes, versions: str, version: bytes) -> None:
        if self.failures:
            return
        try:
            self._upload(name, data)
            self._count({WRITES: 1})
            if versions:  # of two writers at once, one may lose its place, which only costs a miss
                known = self._download(versions, lambda size: self._count({BYTES_READ: size}))
                newest_first = dict.fromkeys((version, *(known or b"").splitlines()))
                listed = b"\n".join([*newest_first][:_MOST_VERSIONS])
                self._upload(versions, sealing.sealed(versions, listed))
        except WaveccError as error:
            self._fail(WRITING, error.message)

    def _upload(self, name: str, data: bytes) -> None:
        self._client.put(name, data)
        self._count({BYTES_WRITTEN: len(data)})

    def _count(self, more: dict[str, int]) -> None:
        with self._lock:
            self.counts.update(more)

    def _fail(self, direction: str, cause: str) -> None:
        with self._lock:
            if direction not in self.failures:
                self.failures[direction] = cause
                if self._health.record_failure(direction, cause):
                    self.news = direction


def _opened(setting: Setting) -> "Client":
    try:
        from wavecc.remote.client import Client
    except ImportError:
        raise WaveccError("obstore is missing; install wavecc with its extra 'remote'") from None
    return Client(setting)


def _has_succeeded(task: futures.Future[Any]) -> bool:
    return task.done() and not task.exception()
