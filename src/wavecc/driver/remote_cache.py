"""Lending a compile the remote cache, which it connects to at its first local miss."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wavecc import remote
from wavecc.build import Say
from wavecc.engine.core import Work
from wavecc.engine.journal import REMOTE_CACHE, Event, Verdict
from wavecc.errors import Notice

if TYPE_CHECKING:
    from wavecc.engine.remote import RemoteCache
    from wavecc.remote.courier import Courier

_CONSEQUENCES = {
    remote.READING: "building without the remote cache at {}, as {}",
    remote.WRITING: "sending nothing more to the remote cache at {}, as {}",
}


@contextlib.contextmanager
def attached(work: Work, say: Say) -> Iterator[None]:
    """Only the compiler has it, and none of wavetool's own builds."""
    setting, owner = remote.setting_of(work.engine.environ), os.getpid()
    connected: list[RemoteCache] = []

    def connect() -> "RemoteCache | None":
        if setting and not connected and os.getpid() == owner:  # a worker could not report on it
            from wavecc.engine.remote import RemoteCache

            connected.append(RemoteCache(setting, work.engine.inspector))
        return connected[0] if connected else None

    work.engine.remote = connect
    try:
        yield
        for cache in connected:
            _finish(cache.courier, work, say)
    finally:
        for cache in connected:
            cache.courier.close()


def _finish(courier: "Courier", work: Work, say: Say) -> None:
    report = courier.finish()
    for direction, cause in report.failures.items():
        text = _CONSEQUENCES[direction].format(courier.setting.url, cause)
        work.note(REMOTE_CACHE, Verdict.NOTED, text=text)
        if direction == report.news:
            say(Notice("warning", text))
    counts = {name: report.counts.get(name, 0) for name in remote.COUNTS}
    work.listener(event := Event("", "", REMOTE_CACHE, Verdict.TRANSFERRED, counts))
    work.engine.stores[0].counts.update(event.counts)
