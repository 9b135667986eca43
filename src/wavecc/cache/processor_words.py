"""The names of processors in each header, kept by its contents, as most compiles read the same."""

import functools
from collections.abc import Iterator, Mapping

from wavecc.cache import manifest
from wavecc.cache.store import OTHERS, Entry, Store, digest_of
from wavecc.frontend import scans

_MOST_KEPT = 3000
_LEAST_WORTH_SAVING = 16


class ProcessorWords:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._key = store.key("processor words")

    @functools.cached_property
    def _known(self) -> dict[str, list[str]]:
        entry = self._store.get(OTHERS, self._key)
        return dict(entry.fields) if entry else {}

    def of(self, digests: Mapping[str, str]) -> Iterator[tuple[str, list[str] | None]]:
        """Returns each path with its words, or with None if it no longer has that digest."""
        new = {path: digest for path, digest in digests.items() if digest not in self._known}
        for path in new:
            text = manifest.read(path) or b""
            self._known[digest_of(text)] = scans.processor_words(text)
        for digest in self._known.keys() & digests.values():
            self._known[digest] = self._known.pop(digest)  # the least recently used go first
        if len(new) >= _LEAST_WORTH_SAVING:
            self._store.put(OTHERS, self._key, Entry([*self._known.items()][-_MOST_KEPT:]))
        return ((path, self._known.get(digest)) for path, digest in digests.items())
