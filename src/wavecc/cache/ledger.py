"""The cache's size and statistics, and keeping it within its limit."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from wavecc.cache import ownership
from wavecc.cache import store as entries
from wavecc.cache.store import HEADERS, KINDS, Entry, Store

_SIZE, _COUNTED_AT = "bytes", "counted at"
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
    """Only what wavecc made is among them."""
    for kind in KINDS:
        folder = f"{store.root}/{kind}"
        if kind == HEADERS:
            groups = [[*paths, own] for own, paths in ownership.headers_in(folder).items()]
        else:
            groups = [[path] for path in ownership.entries_in(folder)]
        for paths in groups:
            with contextlib.suppress(OSError):  # another compiler may be pruning too
                statuses = [os.lstat(path) for path in paths]
                size = sum(map(entries.size_of, statuses))
                yield Item(statuses[-1].st_mtime, size, kind, paths)


def _shrink(store: Store, limit: int, goal: int) -> int:
    """Returns the bytes that are left."""
    oldest_first = sorted(items(store))
    size = sum(item.size for item in oldest_first)
    if limit and size <= limit:
        return size
    for item in oldest_first:
        if goal and size <= goal:
            break
        with contextlib.suppress(OSError):
            _remove(item)
            size -= item.size
    return size


def _remove(item: Item) -> None:
    if item.kind == HEADERS:
        *paths, folder = item.paths
    else:
        paths, folder = item.paths, os.path.dirname(item.paths[0])
    for path in paths:
        os.unlink(path)
    with contextlib.suppress(OSError):
        os.rmdir(folder)  # it fails if anything else is in there


def _ledger(store: Store) -> str:
    return _own_file(store, "ledger", ownership.is_entry)


def _own_file(store: Store, name: str, is_ours: Callable[[str], bool]) -> str:
    """If the user has something of that name, ours takes another."""
    path = f"{store.root}/{name}"
    if os.path.lexists(path) and not is_ours(path):
        return f"{store.root}/wavecc-{name}"
    return path


@contextlib.contextmanager
def _updating(store: Store) -> Iterator[Counter[str] | None]:
    """None if another compiler is at it."""
    with store.locking(_own_file(store, "lock", ownership.is_lock)) as is_ours:
        if not is_ours:
            yield None
            return
        slips = _slips(store)
        yield (totals := _sum(store, slips))
        entries.write_entry(_ledger(store), Entry(totals), store.file_mode)
        for path in slips:
            os.unlink(path)


def _slips(store: Store) -> list[str]:
    return ownership.slips_in(f"{store.root}/{_SLIPS}")


def _sum(store: Store, slips: list[str]) -> Counter[str]:
    totals = Counter[str]()
    for entry in filter(None, map(entries.read_entry, (_ledger(store), *slips))):
        totals.update(entry.fields)
    return totals
