"""A step's result as an entry, which holds for as long as all that the step read stays the same."""

import importlib
import os
from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import chain
from typing import Any, NamedTuple

from wavecc import cache
from wavecc.cache import PASSES, Entry, Store, identity
from wavecc.cache.checkouts import Roots
from wavecc.cache.manifest import Inspector, Manifest, read
from wavecc.errors import Declined

_VERSIONS = 4  # of the headers, under the key of one pass
_CONTAINERS = {"tuple": tuple, "frozenset": frozenset, "dict": dict}


class Kept(NamedTuple):
    value: object
    stderr: str
    observed: Manifest | Declined
    files: Sequence[bytes | None]  # None for an output that the step did not write


class Results:
    """The entries under one key."""

    def __init__(self, stores: Sequence[Store], kind: str, key: str, roots: Roots) -> None:
        self.change = ""  # what has changed since the latest result, if there is one
        self._kind = kind
        self._roots = roots
        keys = [key]
        if kind == PASSES:
            keys = [cache.digest_of(f"{key} {version}".encode()) for version in range(_VERSIONS)]
        self._slots = [(store, slot) for store in stores for slot in keys]
        self._stale: list[tuple[int, list[int]]] = []

    def find(self, inspector: Inspector) -> Kept | None:
        """Returns the latest result that still holds. A second call reads only new entries."""
        for number, stamp in self._by_age()[::-1]:
            store, key = self._slots[number]
            if not stamp or (number, stamp) in self._stale:
                continue
            if entry := cache.read_entry(store.path(self._kind, key)):
                hidden, bound_to, are_written, told = entry.fields
                manifest = self._roots.show_in(Manifest(*hidden))
                if not manifest or bound_to not in (None, self._roots.folders):
                    change: str | None = "its result names the folder of another checkout"
                elif not (change := inspector.change(manifest)):
                    store.touch(self._kind, key)
                    blobs, (value, stderr) = iter(entry.blobs), self._roots.show(told)
                    files = [next(blobs) if is_written else None for is_written in are_written]
                    return Kept(decode(value), stderr, manifest, files)
                self.change = self.change or change or ""
            self._stale.append((number, stamp))
        return None

    def keep(self, kept: Kept, manifest: Manifest, flags: Sequence[str]) -> None:
        """Replaces the oldest version. `flags` are those of the key."""
        roots, blobs = self._roots, [data for data in kept.files if data is not None]
        # A source that spells out a mapped folder would read the same file from any checkout.
        sources = (read(path) or b"" for path in manifest.digests)
        is_bound = roots and roots.are_named_in(chain(map(os.fsencode, flags), blobs, sources))
        bound_to = roots.folders if is_bound else None
        are_written = [data is not None for data in kept.files]
        told = roots.hide([encode(kept.value), kept.stderr])
        entry = Entry((roots.hide_in(manifest), bound_to, are_written, told), blobs)
        slots = self._slots
        if slots and self._kind == PASSES:
            slots = [slots[self._by_age()[0][0]]]
        for store, key in slots:
            if store.put(self._kind, key, entry):
                return

    def _by_age(self) -> list[tuple[int, list[int]]]:
        """Returns each slot's number and stamp, from the empty ones to the last one used."""
        stamps = (identity.stamp(store.path(self._kind, key)) or [] for store, key in self._slots)
        return sorted(enumerate(stamps), key=lambda slot: slot[1][2:])


def encode(value: Any) -> Any:
    """Returns plain data in JSON's types, with the names of the types that JSON lacks."""
    kind = type(value)
    if isinstance(value, Enum):
        return {f"{kind.__module__}.{kind.__name__}": value.name}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if not isinstance(value, list | tuple | frozenset):
        return value
    items = [item if type(item) is str else encode(item) for item in value]
    if kind is list:
        return items
    return {f"{kind.__module__}.{kind.__name__}".removeprefix("builtins."): items}


def decode(data: Any) -> Any:
    """Undoes `encode`. An entry may be another user's, so it can only name our own records."""
    if isinstance(data, list):
        return [item if type(item) is str else decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    ((name, content),) = data.items()
    if name in _CONTAINERS:
        return _CONTAINERS[name](decode(content))
    module, _, member = name.rpartition(".")
    kind = getattr(importlib.import_module("wavecc" + module.removeprefix("wavecc")), member)
    return kind[content] if issubclass(kind, Enum) else tuple.__new__(kind, decode(content))
