"""What a pass over a source file gave, for as long as all that it read stays the same."""

import contextlib
import os
from collections.abc import Mapping, Sequence

from wavecc.cache.manifest import Inspector, Manifest
from wavecc.cache.store import PASSES, Entry, Store, read_entry

Labelled = Mapping[str, Sequence[str]]  # the parts of a key, so that two can be compared

_VERSIONS = 4  # of the headers, under one key


class Results:
    def __init__(self, store: Store, inspector: Inspector, key: Labelled) -> None:
        self._store = store
        self._inspector = inspector
        self._keys = [store.key(key, version) for version in range(_VERSIONS)]

    def find(self) -> Entry | str | None:
        """Or what has changed since the latest one, if there is any."""
        change = None
        for key in sorted(self._keys, key=self._used_at, reverse=True):
            if entry := read_entry(self._store.path(PASSES, key)):
                manifest, fields = entry.fields
                if not (found := self._inspector.change(Manifest(*manifest))):
                    self._store.touch(PASSES, key)
                    return Entry(fields, entry.blobs)
                change = change or found
        return change

    def keep(self, manifest: Manifest, entry: Entry) -> None:
        oldest = min(self._keys, key=self._used_at)
        self._store.put(PASSES, oldest, Entry([manifest, entry.fields], entry.blobs))

    def _used_at(self, key: str) -> float:
        with contextlib.suppress(OSError):
            return os.stat(self._store.path(PASSES, key)).st_mtime
        return 0
