"""The courier is the process that talks to the store, and keeps its connections for one command.

Each request has a socket of its own, so that a command's tasks and workers can all ask at once.
"""

import contextlib
import os
import socket
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from wavecc.cache import Entry
from wavecc.remote import READING, WRITING, Setting
from wavecc.remote.health import Health
from wavecc.system.pool import Pool
from wavecc.system.process import Child

if TYPE_CHECKING:
    from wavecc.remote.transfers import Transfers

_GET, _PUT, _FINISH = "get", "put", "finish"


class Report(NamedTuple):
    counts: Mapping[str, int]
    failures: Mapping[str, str]  # the cause, by direction
    news: str  # the direction of a failure of which the user has yet to be told


class Courier:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self._health = Health(setting)
        self._paused = {READING: self._health.why_paused(READING)}
        self._child: Child | None = None
        self.is_failing = False  # at the last request
        if not self._paused[READING]:
            if setting.may_write:
                self._paused[WRITING] = self._health.why_paused(WRITING)
            self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self._child = Child(partial(_serve, theirs, setting, self._health))

    @property
    def takes_entries(self) -> bool:
        return self.setting.may_write and not any(self._paused.values())

    async def get(
        self, names: Sequence[str], pool: Pool, are_results: bool = True
    ) -> list[bytes | None]:
        """Returns the contents of each entry that the store has, and that is whole."""
        if not names:
            return []
        with self._request(Entry([_GET, names, are_results])) as line:
            await pool.readable(line.fileno())
            answer = _received(line)
        self.is_failing, blobs = answer or (True, [b""] * len(names))
        return [blob or None for blob in blobs]

    def put(self, name: str, contents: bytes, versions: str = "", version: bytes = b"") -> None:
        """Its arguments are those of `Transfers.put`."""
        self._request(Entry([_PUT, name, versions], [contents, version])).close()

    def finish(self) -> Report:
        """Waits for the uploads."""
        paused = {direction: cause for direction, cause in self._paused.items() if cause}
        if not self._child:
            return Report({}, paused, "")
        used = os.times()
        with self._request(Entry([_FINISH, used.children_user + used.children_system])) as line:
            answer = _received(line)
        if answer:
            counts, failures, news = answer.fields
            return Report(counts, {**paused, **failures}, news)
        cause = "the process that talks to it has died"
        is_news = self._health.record_failure(READING, cause)
        return Report({}, {READING: cause}, READING if is_news else "")

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._requests.close()
        self._child = None

    def _request(self, request: Entry) -> socket.socket:
        """Returns where the answer will come. If there is no courier, that will be empty."""
        ours, theirs = socket.socketpair()
        with contextlib.suppress(OSError):
            with theirs:
                if self._child:
                    socket.send_fds(self._requests, [request.fields[0].encode()], [theirs.fileno()])
            _send(ours, request)
        return ours


def _serve(requests: socket.socket, setting: Setting, health: Health) -> None:
    import threading

    from wavecc.remote.transfers import Transfers

    transfers, puts = Transfers(setting, health), list[threading.Thread]()
    while True:
        kind, descriptors, *_ = socket.recv_fds(requests, len(_FINISH), 1)
        thread = threading.Thread(target=_answer, args=(*descriptors, transfers), daemon=True)
        if kind.decode() == _PUT:
            puts.append(thread)
        while kind.decode() == _FINISH and puts:
            puts.pop().join()
        thread.start()


def _answer(descriptor: int, transfers: "Transfers") -> None:
    with socket.socket(fileno=descriptor) as line, contextlib.suppress(OSError):
        if not (request := _received(line)):
            return
        kind, *given = request.fields
        if kind == _GET:
            entries = [entry or b"" for entry in transfers.get(*given)]
            _send(line, Entry(READING in transfers.failures, entries))
        elif kind == _PUT:
            transfers.put(given[0], request.blobs[0], given[1], request.blobs[1])
        else:
            transfers.finish(*given)
            _send(line, Entry([transfers.counts, transfers.failures, transfers.news]))


def _send(line: socket.socket, message: Entry) -> None:
    for part in message.encode():
        line.sendall(part)
    line.shutdown(socket.SHUT_WR)  # a fork may hold the socket too, so closing it would not do


def _received(line: socket.socket) -> Entry | None:
    """Returns None if the other side has died before it was done."""
    with contextlib.suppress(OSError, ValueError), line.makefile("rb") as file:
        return Entry.decode(file.readline(), file.read())
    return None
