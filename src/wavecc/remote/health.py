"""Remembering how a store has fared, so that a build waits and warns once, and not once a file."""

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.cache import OTHERS, Entry, digest_of, places
from wavecc.remote import ADDRESS, Setting
from wavecc.system import process
from wavecc.toolchain import folders

_PATIENCE_SECONDS = 2.5  # for all that the answers to one build are late by
_FIRST_PAUSE_SECONDS, _GROWTH_OF_PAUSES = 60, 4
_FORGOTTEN_SECONDS = 3600  # after a pause. Then it is another build, which is told anew
_LOCK_TRIES, _LOCK_SECONDS = 20, 0.005


class _Outage(NamedTuple):
    cause: str  # it is empty once the store has recovered
    end: float  # of the pause
    pause: float


_NO_OUTAGE = _Outage("", 0, _FIRST_PAUSE_SECONDS)


class _State(NamedTuple):
    """Each table is by direction, as a store may serve well and yet take nothing."""

    lateness: dict[str, float]
    outages: dict[str, _Outage]


class Health:
    """One run of make or its like is one build. Commands outside any all count as one more."""

    def __init__(self, setting: Setting) -> None:
        environ = setting.environ
        self._stores = places.notes(environ)
        # Whoever has corrected a variable should not have to sit out a pause.
        variables = sorted(x for x in environ.items() if x[0].startswith((ADDRESS, "AWS_", "SSL_")))
        which = (variables, folders.cache(environ), process.outermost_builder())
        self._key = digest_of(repr(("remote cache", which)).encode())
        self._state = self._read()
        self._retrying: set[str] = set()

    def why_paused(self, direction: str) -> str:
        """When a pause ends, the first command to ask tries again while the others stay away."""
        if not self._state.outages.get(direction, _NO_OUTAGE).cause:
            return ""
        with self._updating() as state:
            if not (outage := state.outages.get(direction, _NO_OUTAGE)).cause:
                return ""
            if 0 < outage.end - time.time() <= outage.pause:
                return outage.cause
            pause = outage.pause * _GROWTH_OF_PAUSES
            state.outages[direction] = _Outage(outage.cause, time.time() + pause, pause)
            state.lateness[direction] = 0
        self._retrying.add(direction)
        return ""

    def patience(self, direction: str) -> float:
        """Returns how late the next answer may be."""
        return max(_PATIENCE_SECONDS - self._state.lateness.get(direction, 0), 0)

    def record_delay(self, direction: str, seconds: float) -> None:
        # We add to what we last saw, as commands that run side by side wait together.
        before = self._state.lateness.get(direction, 0)
        if seconds > 0:
            with self._updating() as state:
                state.lateness[direction] = before + seconds

    def forgive(self, direction: str, seconds: float) -> None:
        """Takes so much off the delays. If none is left after a pause, the store has recovered."""
        if self._state.lateness.get(direction) or direction in self._retrying:
            with self._updating() as state:
                state.lateness[direction] = max(state.lateness.get(direction, 0) - seconds, 0)
                if direction in self._retrying and not state.lateness[direction]:
                    state.outages[direction] = _NO_OUTAGE._replace(end=time.time())

    def record_failure(self, direction: str, cause: str) -> bool:
        """Returns whether the user has yet to be told."""
        with self._updating() as state:
            is_news = not state.outages
            pause = state.outages.get(direction, _NO_OUTAGE).pause
            state.outages[direction] = _Outage(cause, time.time() + pause, pause)
        return is_news

    def forget(self) -> None:
        with self._updating() as state:
            state.lateness.clear()
            state.outages.clear()

    def _read(self) -> _State:
        entry = next((store.get(OTHERS, self._key) for store in self._stores), None)
        lateness, listed = entry.fields if entry else ({}, {})
        outages = ((direction, _Outage(*fields)) for direction, fields in listed.items())
        oldest = time.time() - _FORGOTTEN_SECONDS
        return _State(lateness, {name: outage for name, outage in outages if outage.end > oldest})

    @contextlib.contextmanager
    def _updating(self) -> Iterator[_State]:
        with contextlib.ExitStack() as locks:
            for store in self._stores:
                # A holder that has been stopped must not hold us up.
                for _ in range(_LOCK_TRIES):
                    with contextlib.suppress(OSError):
                        if locks.enter_context(store.locking(f"{store.root}/remote-cache")):
                            break
                    time.sleep(_LOCK_SECONDS)
                self._state = self._read()
            yield self._state
            for store in self._stores:
                store.put(OTHERS, self._key, Entry(self._state))
