"""This module repeats a fetch after those passing failures that the clients leave to us.

rattler, apt and pip each repeat a request that gets no answer. Not all of them repeat one whose
answer breaks off or is a server's error, and they tell of that only in words.
"""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from wavecc.errors import WaveccError

T = TypeVar("T")

_PAUSE_SECONDS = 0.5
# The words of a failure, and how many attempts it is worth.
_ATTEMPTS = (
    (r"error decoding response body", 3),  # rattler's
    (r"Failed to fetch \S+  5\d\d ", 3),  # apt's, which repeats only errors that come with a page
    (r"5\d\d Server Error|Read timed out|Connection broken|IncompleteRead", 3),  # pip's
    (r"Wheel .* is invalid", 3),  # an old pip does not notice that a file was cut short
    # A file that arrives damaged twice is damaged on the server.
    (r"wrong SHA-256|(?i:hash (sum )?mismatch)|Expected sha256|io error occurred", 2),
)


def patiently(fetch: Callable[[int], T]) -> T:
    """`fetch` is told how many attempts have failed."""
    failures = 0
    while True:
        try:
            return fetch(failures)
        except WaveccError as error:
            failures += 1
            if failures >= _attempts_for(error):
                raise
        time.sleep(_PAUSE_SECONDS * failures)


def _attempts_for(error: WaveccError) -> int:
    said = "\n".join((error.message, *error.notes))
    return next((count for words, count in _ATTEMPTS if re.search(words, said)), 1)
