"""A history says how the latest compile of a source went, and so why the next one misses."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from wavecc.cache import HISTORY, Entry, Store, digest_of

Labelled = Mapping[str, Sequence[str]]  # the parts of a key, so that two can be compared

TOOLCHAIN, SOURCE, JOB = "toolchain or wavecc", "source", "job"  # labels, from names of fields

_FORMAT = 3  # the key leaves out our version, so every other one reads these entries too
_MOST_FLAGS_NAMED = 4


class History:
    def __init__(self, source: str, entry: Entry | None) -> None:
        fields: list[Any] = [_FORMAT, os.path.abspath(source), 0, {}, {}]
        if entry and entry.fields[0] == _FORMAT:
            fields = entry.fields
        self.source, self.compiled_at = fields[1:3]
        self.keys: dict[str, Labelled] = fields[3]  # by compilation
        self.verdicts: dict[str, str] = fields[4]

    def explain_miss(self, name: str, key: Labelled, change: str) -> str:
        """Returns why a step has missed. `change` is what its latest result no longer fits."""
        before = self.keys.get(name)
        if change:
            return change
        if before is None and self.compiled_at:
            return "this pass has not run before"
        if before is None:
            return "the file is new to the cache"
        labels = [label for label in key if list(key[label]) != before.get(label)]
        if JOB in labels:  # most other parts follow from its flags
            labels = [label for label in labels if label in (TOOLCHAIN, JOB, SOURCE, "tuning")]
        causes = [_difference(label, before.get(label, ()), key[label]) for label in labels]
        return ", and ".join(causes) or "its last result was not kept, or has been removed"

    def add_verdict(self, name: str, verdict: str) -> None:
        self.verdicts[name] = "; ".join(filter(None, (self.verdicts.get(name), verdict)))

    def save(self, store: Store) -> None:
        fields = [_FORMAT, self.source, time.time(), self.keys, self.verdicts]
        store.put(HISTORY, _key(self.source), Entry(fields))


def load(store: Store, source: str) -> History:
    return History(source, store.get(HISTORY, _key(source)))


def _key(source: str) -> str:
    """The key leaves out the toolchain, as a change of that is to be told as well."""
    return digest_of(os.fsencode(os.path.abspath(source)))


def _difference(label: str, before: Sequence[str], after: Sequence[str]) -> str:
    if label != JOB:
        return f"the {label} changed"
    changes = [f"with {flag}" for flag in dict.fromkeys(after) if flag not in before]
    changes += [f"without {flag}" for flag in dict.fromkeys(before) if flag not in after]
    changes = [re.sub("\0\\d+\0", "<mapped>", change) for change in changes]
    more = ", ..." if len(changes) > _MOST_FLAGS_NAMED else ""
    return f"the flags changed ({', '.join(changes[:_MOST_FLAGS_NAMED]) or 'their order'}{more})"
