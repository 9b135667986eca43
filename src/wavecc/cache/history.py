"""How the latest compile of a source went, and so why the next one misses."""

import os
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.cache.results import Labelled
from wavecc.cache.store import HISTORY, Entry, Store, digest_of

SOURCE, FLAGS = "source", "flags"

_FORMAT = 1
_MOST_FLAGS_NAMED = 4


class History(NamedTuple):
    source: str  # its absolute path
    compiled_at: float
    was_edited: bool
    keys: dict[str, Labelled]  # by pass
    verdicts: dict[str, str]

    def difference(self, name: str, key: Labelled) -> str:
        """Between this key of a pass and its last one."""
        if name not in self.keys:
            return (
                "this pass has not run before"
                if self.compiled_at
                else "the file is new to the cache"
            )
        before = self.keys[name]
        changed = [label for label in key if list(key[label]) != before.get(label)]
        if not changed:
            return "its last result was not kept, or has been removed"
        named = (_flags(before[x], key[x]) if x == FLAGS else f"the {x} changed" for x in changed)
        return ", and ".join(named)


def load(store: Store, source: str) -> History:
    path = os.path.abspath(source)
    found = store.get(HISTORY, _key(path))
    return (found and decode(found)) or History(path, 0, False, {}, {})


def decode(entry: Entry) -> History | None:
    return History(*entry.fields[1:]) if entry.fields[0] == _FORMAT else None


def save(store: Store, history: History) -> None:
    stamped = history._replace(compiled_at=time.time())
    store.put(HISTORY, _key(history.source), Entry([_FORMAT, *stamped]))


def _key(path: str) -> str:
    """Not of the toolchain, as a change of that is to be told as well."""
    return digest_of(os.fsencode(path))


def _flags(before: Sequence[str], after: Sequence[str]) -> str:
    changes = [f"with {each}" for each in dict.fromkeys(after) if each not in before]
    changes += [f"without {each}" for each in dict.fromkeys(before) if each not in after]
    changes = [re.sub("\0\\d+\0", "<mapped>", each) for each in changes]
    more = ", ..." if len(changes) > _MOST_FLAGS_NAMED else ""
    return f"the flags changed ({', '.join(changes[:_MOST_FLAGS_NAMED]) or 'their order'}{more})"
