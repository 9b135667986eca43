"""The cache keeps entries on disk. Each appears by one rename, and damage fails its checksum."""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

# Each kind has a folder. `HEADERS` holds a folder for each entry, and the others a file.
KINDS = ("headers", "passes", "units", "others", "history", "timings")
HEADERS, PASSES, UNITS, OTHERS, HISTORY, TIMINGS = KINDS

_CHECKSUM_BYTES = 32
_PRIVATE = 0o700
_SAMPLE_BYTES = 256
# After its checksum, an entry has a line of JSON that ends with the list of its blobs' sizes.
_FIRST_LINE = rb"\[[ -~]*\]\]\n|\[[ -~]{4,}\Z"


class Entry(NamedTuple):
    fields: Any  # as JSON has them
    blobs: Sequence[bytes] = ()

    def encode(self) -> list[bytes]:
        """Returns a line of JSON, and then the blobs."""
        return [json.dumps([self.fields, [*map(len, self.blobs)]]).encode() + b"\n", *self.blobs]

    @staticmethod
    def decode(line: bytes, rest: bytes) -> "Entry":
        fields, sizes = json.loads(line)
        blobs, start = [], 0
        for size in sizes:
            blobs.append(rest[start : (start := start + size)])
        if start != len(rest):
            raise ValueError("the entry is not whole")
        return Entry(fields, blobs)


class Store:
    def __init__(self, root: str, size_limit: int, is_read_only: bool = False) -> None:
        self.root = root
        self.size_limit = size_limit
        self.is_read_only = is_read_only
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

    def may_be_written(self) -> bool:
        is_open = os.access(self.root, os.W_OK) or not os.path.exists(self.root)
        return is_open and not self.is_read_only

    def path(self, kind: str, key: str) -> str:
        if kind == HEADERS:
            return f"{self.root}/{kind}/{key}/record"
        return f"{self.root}/{kind}/{key[:2]}/{key[2:]}"

    def get(self, kind: str, key: str) -> Entry | None:
        entry = read_entry(self.path(kind, key))
        if entry:
            self.touch(kind, key)
        return entry

    def touch(self, kind: str, key: str) -> None:
        """Marks an entry as used, since pruning takes the least recently used first."""
        path = self.path(kind, key)
        if not self.is_read_only:
            with contextlib.suppress(OSError):
                os.utime(os.path.dirname(path) if kind == HEADERS else path)

    def put(self, kind: str, key: str, entry: Entry) -> bool:
        """Returns whether the entry was written."""
        if sum(map(len, entry.blobs)) < self.size_limit and not self.is_read_only:
            with contextlib.suppress(OSError):
                self.make_folder(os.path.dirname(path := self.path(kind, key)))
                self.added += write_entry(path, entry, self.file_mode)
                return True
        return False

    def make_folder(self, path: str) -> bool:
        """Makes a folder below the root. Returns False if it was there."""
        os.makedirs(self.root, _PRIVATE, exist_ok=True)
        parts, is_new = path.removeprefix(f"{self.root}/").split("/"), False
        for depth in range(1, len(parts) + 1):
            with contextlib.suppress(FileExistsError), _unmasked():
                os.mkdir("/".join((self.root, *parts[:depth])), self.folder_mode)
                is_new = depth == len(parts)
        return is_new

    @contextlib.contextmanager
    def locking(self, path: str) -> Iterator[bool]:
        """Yields whether we got the lock, and never waits for it."""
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
            checksum, head, rest = file.read(_CHECKSUM_BYTES), file.readline(), file.read()
    except OSError:
        return None
    if checksum != _checksum(path, [head, rest or b""]):
        return None
    return Entry.decode(head, rest)


def is_entry(path: str) -> bool:
    """Judges by the start of the file, as checking every checksum would read the whole cache."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", 0) as file:
            sample = file.read(_SAMPLE_BYTES) or b""
    except OSError:
        return False
    checksum, rest = sample[:_CHECKSUM_BYTES], sample[_CHECKSUM_BYTES:]
    return not re.fullmatch(rb"[\t\n\r -~]*", checksum) and bool(re.match(_FIRST_LINE, rest))


def is_lock(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path) and not os.path.getsize(path)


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


def size_of(status: os.stat_result) -> int:
    return max(status.st_size, status.st_blocks * 512)


def _checksum(path: str, parts: Sequence[bytes]) -> bytes:
    """The checksum covers the name, so that one entry cannot pass for another."""
    checksum = hashlib.sha256(os.fsencode(os.path.basename(path)))
    for part in parts:
        checksum.update(part)
    return checksum.digest()


def scan(folder: str) -> list[os.DirEntry[str]]:
    """Returns what is in a folder. A link is never followed, as it is not ours."""
    try:
        return [] if os.path.islink(folder) else list(os.scandir(folder))
    except OSError:
        return []
