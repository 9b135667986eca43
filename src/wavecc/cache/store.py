"""Entries on disk. Each appears by one rename and carries a checksum, so damage is a miss."""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from wavecc.errors import Declined, WaveccError, Why
from wavecc.spelling import OFF, ON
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
CHECKSUM_BYTES = 32
_PRIVATE = 0o700
_SWITCHES = {
    **dict.fromkeys(("", *ON), "on"),
    **dict.fromkeys(OFF, "off"),
    **dict.fromkeys(("read-only", "read_only", "readonly", "ro"), "read-only"),
}


class Entry(NamedTuple):
    fields: Any  # as JSON has them
    blobs: Sequence[bytes] = ()

    def encode(self) -> list[bytes]:
        """A line, and then the blobs."""
        return [json.dumps([self.fields, [*map(len, self.blobs)]]).encode() + b"\n", *self.blobs]

    @staticmethod
    def decode(line: bytes, rest: bytes) -> "Entry":
        fields, sizes = json.loads(line)
        blobs, start = [], 0
        for size in sizes:
            blobs.append(rest[start : (start := start + size)])
        return Entry(fields, blobs)


class Store:
    def __init__(self, root: str, size_limit: int, is_read_only: bool = False) -> None:
        self.root = root
        self.size_limit = size_limit
        self.is_read_only = is_read_only
        self.identity = ""  # of the programs that make entries
        self.memos: Sequence[Store] = ()  # where the digests of programs are kept
        # For the ledger.
        self.added = 0
        self.counts: Counter[str] = Counter()

    @functools.cached_property
    def folder_mode(self) -> int:
        """Entries hold the user's code. They are private unless the root was made to be shared."""
        with contextlib.suppress(OSError):
            mode = stat.S_IMODE(os.stat(self.root).st_mode)
            if mode & stat.S_ISGID or mode in (0o770, 0o777):
                return mode & 0o777 | _PRIVATE
        return _PRIVATE

    @property
    def file_mode(self) -> int:
        return self.folder_mode & 0o666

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
        self.touch_path(self.path(kind, key))

    def touch_path(self, path: str) -> None:
        if not self.is_read_only:
            with contextlib.suppress(OSError):
                os.utime(path)

    def put(self, kind: str, key: str, entry: Entry) -> None:
        if sum(map(len, entry.blobs)) < self.size_limit and not self.is_read_only:
            with contextlib.suppress(OSError):
                self.make_folder(f"{kind}/{key[:2]}")
                self.added += write_entry(self.path(kind, key), entry, self.file_mode)

    def make_folder(self, name: str) -> bool:
        """False if it was there."""
        os.makedirs(self.root, _PRIVATE, exist_ok=True)
        parts, is_new = name.split("/"), False
        for depth in range(1, len(parts) + 1):
            with contextlib.suppress(FileExistsError), _unmasked():
                os.mkdir("/".join((self.root, *parts[:depth])), self.folder_mode)
                is_new = depth == len(parts)
        return is_new

    @contextlib.contextmanager
    def locking(self, path: str) -> Iterator[bool]:
        """It never waits: False if another holds the lock."""
        with _unmasked():
            flags = os.O_RDWR | os.O_CREAT | os.O_NONBLOCK | os.O_NOFOLLOW
            lock = os.open(path, flags, self.file_mode)
        try:
            yield _try_lock(lock)
        finally:
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_UN)  # forked workers share the open file
            os.close(lock)


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def _unmasked() -> Iterator[None]:
    """A chmod afterwards would shut others out for a moment, or for ever after a kill."""
    mask = os.umask(0)
    try:
        yield
    finally:
        os.umask(mask)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


def read_entry(path: str) -> Entry | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            checksum, head, rest = file.read(CHECKSUM_BYTES), file.readline(), file.read()
    except OSError:
        return None
    if checksum != _checksum(path, [head, rest or b""]):
        return None
    return Entry.decode(head, rest)


def write_entry(path: str, entry: Entry, mode: int) -> int:
    """Returns by how many bytes the cache grew."""
    parts = entry.encode()
    aside, before = f"{path}.{os.urandom(6).hex()}.partial", 0
    with contextlib.suppress(OSError):
        before = size_of(os.stat(path))
    try:
        with _unmasked():
            created = os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with open(created, "wb") as file:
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


def from_environment(environ: Mapping[str, str]) -> Store | Declined:
    if _switch(environ) == "off":
        return Declined(Why.CACHE_OFF)
    found = named_by(environ)
    return found if found.size_limit else Declined(Why.CACHE_EMPTY)


def named_by(environ: Mapping[str, str]) -> Store:
    """Even if it is switched off."""
    size = parse_size(environ.get("WAVECC_CACHE_SIZE") or DEFAULT_SIZE, "WAVECC_CACHE_SIZE")
    return Store(folders.cache(environ), size, is_read_only(environ))


def is_read_only(environ: Mapping[str, str]) -> bool:
    return _switch(environ) == "read-only"


def _switch(environ: Mapping[str, str]) -> str:
    typed = environ.get("WAVECC_CACHE", "")
    if not (switch := _SWITCHES.get(typed.strip().lower())):
        raise WaveccError(f"WAVECC_CACHE must be 'on', 'off' or 'read-only', not '{typed}'")
    return switch


def parse_size(text: str, origin: str) -> int:
    size = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", text.lower())
    if not size:
        raise WaveccError(f"{origin} must be a size such as 500M or 5G, not '{text}'")
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))
