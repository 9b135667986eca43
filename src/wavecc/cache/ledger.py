"""The cache's size and statistics, and keeping it within its limit."""

import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.cache import store as entries
from wavecc.cache.store import HEADERS, KINDS, Entry, Store

_SIZE, _COUNTED_AT = "bytes", "counted at"
_OUR_NAME = re.compile(r"[0-9a-f]{2}|[0-9a-f]{30,40}(?:\.[0-9a-f]+\.partial)?")
_PRUNED_TO = 0.9  # of the limit, so that the next compile need not prune again
_RECOUNT_SECONDS = 24 * 3600  # a compile that was killed has told the ledger nothing
_SLIPS = "slips"  # what compiles have left for the next one that gets the lock
_MOST_ROUNDS = 4  # of entering others' slips: in a busy cache there are always more


class Item(NamedTuple):
    used_at: float
    size: int
    kind: str
    paths: list[str]  # the last is its own


def settle(store: Store) -> None:
    """Add what this process did, and prune if that is due."""
    if store.is_read_only or not (store.added or store.counts):
        return
    news = {**store.counts, _SIZE: store.added}
    with contextlib.suppress(OSError):
        if not _enter(store, news):
            store.make_folder(_SLIPS)
            slip = f"{store.root}/{_SLIPS}/{os.urandom(16).hex()}"
            entries.write_entry(slip, Entry(news), store.file_mode)
        # No compile may come after those that found the lock taken.
        for _ in range(_MOST_ROUNDS):
            if not (_slips(store) and _enter(store, {})):
                break


def _enter(store: Store, news: Mapping[str, int]) -> bool:
    """False if another compiler is at it."""
    with _updating(store) as totals:
        if totals is None:
            return False
        totals.update(news)
        is_old = abs(time.time() - totals[_COUNTED_AT]) > _RECOUNT_SECONDS
        if is_old or totals[_SIZE] > store.size_limit:
            totals[_SIZE] = _shrink(store, store.size_limit, int(store.size_limit * _PRUNED_TO))
            totals[_COUNTED_AT] = int(time.time())
    return True


def prune(store: Store, size: int, forgets_counts: bool = False) -> None:
    if os.path.isdir(store.root):
        left = _shrink(store, size, size)
        with _updating(store) as totals:
            if totals is not None:
                if forgets_counts:
                    totals.clear()
                totals[_SIZE] = left


def counts(store: Store) -> Counter[str]:
    return _sum(store, _slips(store))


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
def _updating(store: Store) -> Iterator[Counter[str] | None]:
    """None if another compiler is at it."""
    with store.locking(f"{store.root}/lock") as is_ours:
        if not is_ours:
            yield None
            return
        slips = _slips(store)
        yield (totals := _sum(store, slips))
        entries.write_entry(f"{store.root}/ledger", Entry(totals), store.file_mode)
        for path in slips:
            os.unlink(path)


def _slips(store: Store) -> list[str]:
    found = _scan(f"{store.root}/{_SLIPS}")
    return [each.path for each in found if _is_ours(each) and "." not in each.name]


def _sum(store: Store, slips: list[str]) -> Counter[str]:
    totals = Counter[str]()
    for entry in filter(None, map(entries.read_entry, (f"{store.root}/ledger", *slips))):
        totals.update(entry.fields)
    return totals
