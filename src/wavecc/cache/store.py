"""Entries on disk. Each appears by one rename and carries a checksum, so damage is a miss."""

import contextlib
import hashlib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from wavecc.errors import Declined, WaveccError
from wavecc.toolchain import folders

DEFAULT_SIZE = "5G"
# Each kind has a folder. `HEADERS` holds a folder for each entry, and the others a file.
HEADERS, PASSES, UNITS, OTHERS, HISTORY = KINDS = (
    "headers",
    "passes",
    "units",
    "others",
    "history",
)

_FORMAT = 1
_CHECKSUM_BYTES = 32


class Entry(NamedTuple):
    fields: Any  # as JSON has them
    blobs: Sequence[bytes] = ()


class Store:
    def __init__(self, root: str, size_limit: int, identity: str = "") -> None:
        self.root = root
        self.size_limit = size_limit
        self.identity = identity  # of the programs that make entries
        self.opened = time.time_ns()
        # For the ledger.
        self.added = 0
        self.counts: Counter[str] = Counter()

    def key(self, *parts: object) -> str:
        return digest_of(repr((_FORMAT, self.identity, parts)).encode())

    def path(self, kind: str, key: str) -> str:
        return f"{self.root}/{kind}/{key[:2]}/{key[2:]}"

    def get(self, kind: str, key: str) -> Entry | None:
        entry = read_entry(self.path(kind, key))
        if entry:
            self.touch(kind, key)
        return entry

    def recall(self, parts: object, work: Callable[[], Any]) -> Any:
        """What `work` gives. If it was kept, that is in JSON's types."""
        if entry := self.get(OTHERS, key := self.key(parts)):
            return entry.fields
        self.put(OTHERS, key, Entry(found := work()))
        return found

    def touch(self, kind: str, key: str) -> None:
        """The least recently used go first."""
        with contextlib.suppress(OSError):
            os.utime(self.path(kind, key))

    def put(self, kind: str, key: str, entry: Entry) -> None:
        if sum(map(len, entry.blobs)) < self.size_limit:
            with contextlib.suppress(OSError):
                self.make_folder(f"{kind}/{key[:2]}")
                self.added += write_entry(self.path(kind, key), entry)

    def make_folder(self, name: str) -> None:
        """Entries hold the user's code, so nobody else may read them."""
        parts = name.split("/")
        for depth in range(len(parts) + 1):
            os.makedirs("/".join((self.root, *parts[:depth])), 0o700, exist_ok=True)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


def read_entry(path: str) -> Entry | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            checksum, head, rest = file.read(_CHECKSUM_BYTES), file.readline(), file.read()
    except OSError:
        return None
    if checksum != _checksum(path, [head, rest or b""]):
        return None
    fields, sizes = json.loads(head)
    blobs, start = [], 0
    for size in sizes:
        blobs.append(rest[start : (start := start + size)])
    return Entry(fields, blobs)


def write_entry(path: str, entry: Entry) -> int:
    """Returns by how many bytes the cache grew."""
    parts = [json.dumps([entry.fields, list(map(len, entry.blobs))]).encode() + b"\n", *entry.blobs]
    aside, before = f"{path}.{os.urandom(6).hex()}.partial", 0
    with contextlib.suppress(OSError):
        before = size_of(os.stat(path))
    try:
        with open(os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.writelines((_checksum(path, parts), *parts))
        after = size_of(os.stat(aside))
        os.replace(aside, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(aside)
    return after - before


def size_of(found: os.stat_result) -> int:
    return max(found.st_size, found.st_blocks * 512)


def _checksum(path: str, parts: Sequence[bytes]) -> bytes:
    """With the name in it, one entry cannot pass for another."""
    checksum = hashlib.sha256(os.fsencode(os.path.basename(path)))
    for each in parts:
        checksum.update(each)
    return checksum.digest()


def from_environment(environ: Mapping[str, str], identity: str) -> Store | Declined:
    switch = environ.get("WAVECC_CACHE", "").strip().lower()
    if switch in ("off", "0", "no", "false"):
        return Declined("WAVECC_CACHE is off")
    if switch not in ("", "on", "1", "yes", "true"):
        raise WaveccError(f"WAVECC_CACHE must be 'on' or 'off', not '{environ['WAVECC_CACHE']}'")
    size = size_limit(environ)
    return (
        Store(folders.cache(environ), size, identity) if size else Declined("the cache's size is 0")
    )


def size_limit(environ: Mapping[str, str]) -> int:
    return parse_size(environ.get("WAVECC_CACHE_SIZE") or DEFAULT_SIZE, "WAVECC_CACHE_SIZE")


def parse_size(text: str, origin: str) -> int:
    size = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", text.lower())
    if not size:
        raise WaveccError(f"{origin} must be a size such as 500M or 5G, not '{text}'")
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))
