"""A step's result as an entry, which holds for as long as all that the step read stays the same."""

import importlib
import os
import re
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
_OUR_MODULE = re.compile(r"wavecc(?:\.[a-z]\w*)+")


class Kept(NamedTuple):
    value: object
    stderr: str
    observed: Manifest | Declined
    files: Sequence[bytes | None]  # None for an output that the step did not write


class Conditions(NamedTuple):
    """What must be so for a result to hold, in JSON's types and with marks for the roots."""

    manifest: Sequence[Any]
    bindings: Mapping[str, str]

    def checked(self, roots: Roots, inspector: Inspector) -> Manifest | str:
        """Returns the manifest for this checkout, or else what is not as it was."""
        if folder := roots.other_folder(self.bindings):
            return f"its result names the folder {folder}, as __FILE__ does without a prefix map"
        if not (manifest := roots.show_in(Manifest(*self.manifest))):
            return "its result names the folder of another checkout"
        return inspector.change(manifest) or manifest


def packed(
    kept: Kept, manifest: Manifest, roots: Roots, flags: Sequence[str]
) -> tuple[Conditions, Entry]:
    """`flags` are those of the key."""
    blobs = [data for data in kept.files if data is not None]
    told = roots.hide([encode(kept.value), kept.stderr])
    # A source that spells out a root would read the same file from any checkout.
    sources = (read(path) or b"" for path in manifest.digests)
    bindings = roots.bindings(blobs, chain(map(os.fsencode, flags), sources), manifest)
    are_written = [data is not None for data in kept.files]
    return Conditions(roots.hide_in(manifest), bindings), Entry([are_written, told], blobs)


def unpacked(entry: Entry, manifest: Manifest, roots: Roots) -> Kept:
    are_written, told = entry.fields
    blobs, (value, stderr) = [*reversed(entry.blobs)], roots.show(told)
    files = [blobs.pop() if is_written else None for is_written in are_written]
    return Kept(decode(value), stderr, manifest, files)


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
                conditions, fields = entry.fields
                manifest = Conditions(*conditions).checked(self._roots, inspector)
                if isinstance(manifest, Manifest):
                    store.touch(self._kind, key)
                    return unpacked(Entry(fields, entry.blobs), manifest, self._roots)
                self.change = self.change or manifest
            self._stale.append((number, stamp))
        return None

    def keep(self, kept: Kept, manifest: Manifest, flags: Sequence[str]) -> None:
        """Replaces the oldest version. `flags` are those of the key."""
        conditions, result = packed(kept, manifest, self._roots, flags)
        entry = Entry([conditions, result.fields], result.blobs)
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
    kind = (
        vars(importlib.import_module(module)).get(member) if _OUR_MODULE.fullmatch(module) else None
    )
    if isinstance(kind, type) and kind.__module__ == module:
        if issubclass(kind, Enum):
            return kind[content]
        if issubclass(kind, tuple) and len(vars(kind)["_fields"]) == len(content):
            return tuple.__new__(kind, decode(content))
    raise ValueError(f"{name} is no record of ours")
