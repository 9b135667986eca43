"""What a pass over a source file gave, for as long as all that it read stays the same."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from wavecc.cache.checkouts import Roots
from wavecc.cache.manifest import Inspector, Manifest, read
from wavecc.cache.store import PASSES, Entry, Store, read_entry

Labelled = Mapping[str, Sequence[str]]  # the parts of a key, so that two can be compared

_VERSIONS = 4  # of the headers, under one key


class Hit(NamedTuple):
    entry: Entry
    manifest: Manifest


class Results:
    def __init__(self, store: Store, inspector: Inspector, key: Labelled, roots: Roots) -> None:
        self._roots = roots
        self._store = store
        self._inspector = inspector
        self._keys = [store.key(key, version) for version in range(_VERSIONS)]

    def find(self) -> Hit | str | None:
        """Returns a result that still holds, or else what has changed since the latest one."""
        change = None
        for key in sorted(self._keys, key=self._used_at, reverse=True):
            if entry := read_entry(self._store.path(PASSES, key)):
                hidden, bound_to, fields = entry.fields
                manifest = self._roots.show_in(Manifest(*hidden))
                if not manifest or bound_to not in (None, self._roots.folders):
                    found: str | None = "its result names the folder of another checkout"
                elif not (found := self._inspector.change(manifest)):
                    self._store.touch(PASSES, key)
                    return Hit(Entry(self._roots.show(fields), entry.blobs), manifest)
                change = change or found
        return change

    def keep(self, manifest: Manifest, entry: Entry, flags: Sequence[str]) -> None:
        """`flags` are those of the key."""
        roots, oldest = self._roots, min(self._keys, key=self._used_at)
        # A source that spells out such a folder would read the same file from any checkout.
        sources = (read(each) or b"" for each in manifest.digests)
        texts = chain(map(os.fsencode, flags), entry.blobs, sources)
        bound_to = roots.folders if roots and roots.are_named_in(texts) else None
        fields = [roots.hide_in(manifest), bound_to, roots.hide(entry.fields)]
        self._store.put(PASSES, oldest, Entry(fields, entry.blobs))

    def _used_at(self, key: str) -> float:
        with contextlib.suppress(OSError):
            return os.stat(self._store.path(PASSES, key)).st_mtime
        return 0
