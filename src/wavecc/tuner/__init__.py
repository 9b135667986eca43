"""The tuner searches for settings that help a kernel, within a budget of time."""

import math
import time
from collections.abc import Callable


class Clock:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = math.inf
        self._on_look: Callable[[], None] = lambda: None

    def start(self, on_look: Callable[[], None]) -> None:
        """All that waits looks at the clock now and then, which is the time to show progress."""
        self._deadline, self._on_look = time.monotonic() + self._seconds, on_look

    def has_run_out(self) -> bool:
        self._on_look()
        return time.monotonic() >= self._deadline
