"""The ledger has the cache's size and statistics, and keeps it within its limit."""

import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from wavecc import cache
from wavecc.cache import Entry, Store

_SIZE, _COUNTED_AT = "bytes", "counted at"
_PRUNED_TO = 0.9  # of the limit, so that the next compile need not prune again
_RECOUNT_SECONDS = 24 * 3600  # a compile that was killed has told the ledger nothing
_PENDING = "slips"  # the folder for the statistics of compiles that found the ledger locked
_MOST_ROUNDS = 4  # of entering those: in a busy cache there are always more


def settle(store: Store) -> None:
    """Adds what this process did, and prunes if that is due."""
    if store.is_read_only or not (store.added or store.counts):
        return
    news = {**store.counts, _SIZE: store.added}
    with contextlib.suppress(OSError):
        if not _enter(store, news):
            store.make_folder(folder := f"{store.root}/{_PENDING}")
            cache.write_entry(f"{folder}/{os.urandom(16).hex()}", Entry(news), store.file_mode)
        # We may be the build's last compile, so we also enter what others left meanwhile.
        for _ in range(_MOST_ROUNDS):
            if not (_pending(store) and _enter(store, {})):
                break


def prune(store: Store, size: int, forgets_counts: bool = False) -> None:
    if os.path.isdir(store.root):
        left = _shrink(store, size, size)
        with _updating(store) as totals:
            if totals is not None:
                if forgets_counts:
                    totals.clear()
                totals[_SIZE] = left


def counts(store: Store) -> Counter[str]:
    return _sum(store, _pending(store))


def _enter(store: Store, news: Mapping[str, int]) -> bool:
    """Returns False if another compiler has the ledger."""
    with _updating(store) as totals:
        if totals is None:
            return False
        totals.update(news)
        is_old = abs(time.time() - totals[_COUNTED_AT]) > _RECOUNT_SECONDS
        if is_old or totals[_SIZE] > store.size_limit:
            totals[_SIZE] = _shrink(store, store.size_limit, int(store.size_limit * _PRUNED_TO))
            totals[_COUNTED_AT] = int(time.time())
    return True


def _shrink(store: Store, limit: int, goal: int) -> int:
    from wavecc.cache import pruning

    return pruning.shrink(store, limit, goal)


def _own_file(store: Store, name: str, is_ours: Callable[[str], bool]) -> str:
    """If the user has something of that name, ours takes another."""
    path = f"{store.root}/{name}"
    if os.path.lexists(path) and not is_ours(path):
        return f"{store.root}/wavecc-{name}"
    return path


@contextlib.contextmanager
def _updating(store: Store) -> Iterator[Counter[str] | None]:
    """Yields the totals, or None if another compiler has them."""
    with store.locking(_own_file(store, "lock", cache.is_lock)) as is_ours:
        if not is_ours:
            yield None
            return
        pending = _pending(store)
        yield (totals := _sum(store, pending))
        cache.write_entry(
            _own_file(store, "ledger", cache.is_entry), Entry(totals), store.file_mode
        )
        for path in pending:
            os.unlink(path)


def _pending(store: Store) -> list[str]:
    files = cache.scan(f"{store.root}/{_PENDING}")
    named = (file.path for file in files if re.fullmatch(r"[0-9a-f]{32}", file.name))
    return list(filter(cache.is_entry, named))


def _sum(store: Store, pending: list[str]) -> Counter[str]:
    totals, ledger = Counter[str](), _own_file(store, "ledger", cache.is_entry)
    for entry in filter(None, map(cache.read_entry, (ledger, *pending))):
        totals.update(entry.fields)
    return totals
