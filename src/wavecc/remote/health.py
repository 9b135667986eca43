"""Remembering how a store has fared, so that a build waits and warns once, and not once a file."""

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.cache import OTHERS, Entry, digest_of, places
from wavecc.remote import ADDRESS, Setting
from wavecc.system import process
from wavecc.toolchain import folders

ALLOWANCE_SECONDS = 0.5  # for any answer, beyond the time for its bytes
PATIENCE_SECONDS = 2.5  # for all that the answers of one build are late by

_FIRST_PAUSE_SECONDS, _GROWTH_OF_PAUSES = 60, 4
_FORGOTTEN_SECONDS = 3600  # after a pause. Then it is another build, which is told anew
_LOCK_TRIES, _LOCK_SECONDS = 20, 0.005


class _Outage(NamedTuple):
    cause: str
    end: float  # of the pause
    pause: float


class _State:
    def __init__(self, entry: Entry | None) -> None:
        lateness, warned_until, outages = entry.fields if entry else (0, 0, {})
        self.lateness: float = lateness
        self.warned_until: float = warned_until
        self.outages = {
            direction: _Outage(*fields)
            for direction, fields in outages.items()
            if time.time() < fields[1] + _FORGOTTEN_SECONDS
        }

    def entry(self) -> Entry:
        return Entry([self.lateness, self.warned_until, dict(self.outages)])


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

    def why_paused(self, direction: str) -> str:
        """When a pause ends, the first command to ask tries again while the others stay away."""
        if direction not in self._state.outages:
            return ""
        with self._updating() as state:
            if not (outage := state.outages.get(direction)):
                return ""
            if 0 < outage.end - time.time() <= outage.pause:
                return outage.cause
            pause = outage.pause * _GROWTH_OF_PAUSES
            state.outages[direction] = _Outage(outage.cause, time.time() + pause, pause)
        return ""

    @property
    def patience(self) -> float:
        """Returns how late the next answer may be."""
        return max(PATIENCE_SECONDS - self._state.lateness, 0)

    def record_answer(self, direction: str, seconds: float) -> None:
        """A prompt answer makes up for a late one. `seconds` are less the time for its bytes."""
        late = seconds - ALLOWANCE_SECONDS
        if late > 0 or self._state.lateness or direction in self._state.outages:
            with self._updating() as state:
                # Commands that run side by side have waited for the same seconds.
                state.lateness = max(self._state.lateness + late, 0)
                state.outages.pop(direction, None)

    def record_failure(self, direction: str, cause: str) -> bool:
        """Returns whether the user has yet to be told."""
        with self._updating() as state:
            pause = state.outages.get(direction, _Outage("", 0, _FIRST_PAUSE_SECONDS)).pause
            state.outages[direction] = _Outage(cause, end := time.time() + pause, pause)
            is_news = time.time() > state.warned_until
            state.warned_until = end + _FORGOTTEN_SECONDS
        return is_news

    def forget(self) -> None:
        with self._updating() as state:
            state.lateness, state.warned_until, state.outages = 0, 0, {}

    def _read(self) -> _State:
        return _State(next((store.get(OTHERS, self._key) for store in self._stores), None))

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
            yield (state := self._read() if self._stores else self._state)
            for store in self._stores:
                store.put(OTHERS, self._key, state.entry())
            self._state = state
