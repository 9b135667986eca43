"""What each header looks for, kept by its contents, as most compiles read the same ones."""

import functools

from wavecc.cache.store import OTHERS, Entry, Store, digest_of
from wavecc.frontend import lookups
from wavecc.frontend.lookups import Lookups

_MOST_KEPT = 3000
_LEAST_WORTH_SAVING = 16


class Glances:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._key = store.key("lookups")
        self._unsaved = 0

    @functools.cached_property
    def _known(self) -> dict[str, Lookups]:
        entry = self._store.get(OTHERS, self._key)
        return {k: Lookups(*v) for k, v in entry.fields.items()} if entry else {}

    def recall(self, digest: str) -> Lookups | None:
        if found := self._known.pop(digest, None):
            self._known[digest] = found  # the least recently used go first
        return found

    def learn(self, text: bytes) -> Lookups:
        self._unsaved += 1
        found = self._known[digest_of(text)] = lookups.of(text)
        return found

    def save(self) -> None:
        if self._unsaved >= _LEAST_WORTH_SAVING:
            latest = [*self._known.items()][-_MOST_KEPT:]
            self._store.put(OTHERS, self._key, Entry(dict(latest)))
            self._unsaved = 0
