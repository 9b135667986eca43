"""The cache's size and statistics, and keeping it within its limit."""

import contextlib
import fcntl
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.cache import store as entries
from wavecc.cache.store import HEADERS, KINDS, Entry, Store

_SIZE, _COUNTED_AT = "bytes", "counted at"
_OUR_NAME = re.compile(r"[0-9a-f]{2}|[0-9a-f]{30,40}(?:\.[0-9a-f]+\.partial)?")
_PRUNED_TO = 0.9  # of the limit, so that the next compile need not prune again
_RECOUNT_SECONDS = 24 * 3600  # a compile that was killed has told the ledger nothing
_PATIENCE_SECONDS, _POLL_SECONDS = 0.5, 0.005


class Item(NamedTuple):
    used_at: float
    size: int
    kind: str
    paths: list[str]  # the last is its own


def settle(store: Store) -> None:
    """Add what this process did, and prune if that is due."""
    if not store.added and not store.counts:
        return
    with contextlib.suppress(OSError), _updating(store) as totals:
        totals.update(store.counts)
        totals[_SIZE] += store.added
        is_old = abs(time.time() - totals[_COUNTED_AT]) > _RECOUNT_SECONDS
        if is_old or totals[_SIZE] > store.size_limit:
            totals[_SIZE] = _shrink(store, store.size_limit, int(store.size_limit * _PRUNED_TO))
            totals[_COUNTED_AT] = int(time.time())


def prune(store: Store, size: int, forgets_counts: bool = False) -> None:
    if os.path.isdir(store.root):
        left = _shrink(store, size, size)
        with _updating(store) as totals:
            if forgets_counts:
                totals.clear()
            totals[_SIZE] = left


def counts(store: Store) -> Counter[str]:
    found = entries.read_entry(f"{store.root}/ledger")
    return Counter(found.fields if found else {})


def items(store: Store) -> Iterator[Item]:
    for kind in KINDS:
        for folder in filter(_is_ours, _scan(f"{store.root}/{kind}")):
            groups = [[each] for each in filter(_is_ours, _scan(folder.path))]
            for group in [[*_scan(folder.path), folder]] if kind == HEADERS else groups:
                with contextlib.suppress(OSError):  # another compiler may be pruning too
                    found = [each.stat(follow_symlinks=False) for each in group]
                    size = sum(map(entries.size_of, found))
                    yield Item(found[-1].st_mtime, size, kind, [each.path for each in group])


def _shrink(store: Store, limit: int, goal: int) -> int:
    """Returns the bytes that are left."""
    found = sorted(items(store))
    size = sum(each.size for each in found)
    for item in found if size > limit or not limit else ():
        if size <= goal and goal:
            break
        with contextlib.suppress(OSError):
            for path in item.paths:
                (os.rmdir if os.path.isdir(path) else os.unlink)(path)
            size -= item.size
            if item.kind != HEADERS:
                os.rmdir(os.path.dirname(item.paths[0]))  # it fails unless that was the last
    return size


def _is_ours(found: os.DirEntry[str]) -> bool:
    """The cache may have been pointed at a folder that holds other things."""
    return bool(_OUR_NAME.fullmatch(found.name))


def _scan(folder: str) -> list[os.DirEntry[str]]:
    try:
        return [] if os.path.islink(folder) else list(os.scandir(folder))
    except OSError:
        return []


@contextlib.contextmanager
def _updating(store: Store) -> Iterator[Counter[str]]:
    """If another compiler holds the lock for long, one of the two updates is lost."""
    lock = os.open(store.root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for _ in range(int(_PATIENCE_SECONDS / _POLL_SECONDS)):
            if try_lock(lock):
                break
            time.sleep(_POLL_SECONDS)
        totals = counts(store)
        yield totals
        entries.write_entry(f"{store.root}/ledger", Entry(totals))
    finally:
        os.close(lock)


def try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
