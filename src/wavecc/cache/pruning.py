"""Finding and removing the cache's own files. Its folder may be one that holds other things too."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc import cache
from wavecc.cache import HEADERS, KINDS, Store

_SHARE_OF_HEADERS = 1 / 4  # of a full cache. They may have any room that nothing else needs.
_SHARD = re.compile(r"[0-9a-f]{2}")
# The released wavecc gave the simulator's library the shorter name.
_ENTRY = re.compile(r"[0-9a-f]{38}|[0-9a-f]{30}")
_UNFINISHED_ENTRY = re.compile(rf"(?:{_ENTRY.pattern})\.[0-9a-f]{{12}}\.partial")
_HEADER_FOLDER = re.compile(r"[0-9a-f]{40}")
# The last three are written aside: by the store, by `files.publish` and by clang.
_IN_HEADER_FOLDER = re.compile(
    r"base\.pch|(?:stub|wavecc-stub-\d)\.hip|record|inputs\.d|partial|lock"
    r"|record\.[0-9a-f]{12}\.partial|\.wavecc-[0-9a-f]{12}|partial-[0-9a-f]{8}(?:\.tmp)?"
)


class Item(NamedTuple):
    used_at: float
    size: int
    kind: str
    files: list[str]
    folder: str


def items(store: Store, kinds: Sequence[str] = KINDS) -> Iterator[Item]:
    """Yields only what wavecc made, with the entries that a kill left unfinished."""
    for kind in kinds:
        for folder in cache.scan(f"{store.root}/{kind}"):
            for paths in _header(folder) if kind == HEADERS else _entries(folder):
                with contextlib.suppress(OSError):  # another compiler may be pruning too
                    statuses = [os.lstat(path) for path in paths]
                    size = sum(map(cache.size_of, statuses))
                    files = [path for path in paths if path != folder.path]
                    yield Item(statuses[0].st_mtime, size, kind, files, folder.path)


def shrink(store: Store, limit: int, goal: int) -> int:
    """Removes the least recently used down to `goal`, if over `limit`. Returns the bytes left."""
    oldest_first = sorted(items(store))
    size = sum(item.size for item in oldest_first)
    if limit and size <= limit:
        return size
    for item in _surplus_headers_first(oldest_first, int(limit * _SHARE_OF_HEADERS)):
        if goal and size <= goal:
            break
        with contextlib.suppress(OSError):
            for path in item.files:
                os.unlink(path)
            size -= item.size
            os.rmdir(item.folder)  # it fails if anything else is in there
    return size


def _surplus_headers_first(oldest_first: list[Item], share: int) -> list[Item]:
    """A header is as large as a thousand units, and far quicker to make again."""
    surplus, size = set(), 0
    for position, item in reversed([*enumerate(oldest_first)]):
        if item.kind == HEADERS and (size := size + item.size) > share:
            surplus.add(position)
    in_order = sorted(range(len(oldest_first)), key=lambda position: position not in surplus)
    return [oldest_first[position] for position in in_order]


def _entries(shard: os.DirEntry[str]) -> list[list[str]]:
    if not _SHARD.fullmatch(shard.name):
        return []
    return [[file.path] for file in cache.scan(shard.path) if _is_entry(file)]


def _is_entry(file: os.DirEntry[str]) -> bool:
    if _UNFINISHED_ENTRY.fullmatch(file.name):
        return file.is_file(follow_symlinks=False)
    return bool(_ENTRY.fullmatch(file.name)) and cache.is_entry(file.path)


def _header(folder: os.DirEntry[str]) -> list[list[str]]:
    """Returns the folder and our files in it as one item, if it is a precompiled header's."""
    if not _HEADER_FOLDER.fullmatch(folder.name) or not folder.is_dir(follow_symlinks=False):
        return []
    contents = cache.scan(folder.path)
    named = (file for file in contents if _IN_HEADER_FOLDER.fullmatch(file.name))
    ours = [file.path for file in named if file.is_file(follow_symlinks=False)]
    # The folder is empty until a build takes its lock, and the record comes last.
    is_unfinished = len(ours) == len(contents) and cache.is_lock(f"{folder.path}/lock")
    if not contents or is_unfinished or cache.is_entry(f"{folder.path}/record"):
        return [[folder.path, *ours]]
    return []
