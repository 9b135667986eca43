"""All that a run of clang read or looked for, so that we can tell when its result is stale."""

import functools
import os
import stat
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from wavecc.cache.store import digest_of
from wavecc.errors import Declined, Why
from wavecc.observe.log import Observation
from wavecc.system.files import Status

# LLVM looks at these for its own purposes.
_NO_INPUTS = frozenset(("/dev/urandom", os.devnull, "/proc/self/exe", "/proc/self/fd"))


class Manifest(NamedTuple):
    digests: dict[str, str]  # of the files, by path
    folders: list[str]
    absent: list[str]
    # The paths that lead to one file or folder. `#pragma once` and the search path go by that.
    aliases: list[list[str]]

    def with_paths(self, change: Callable[[str], str]) -> "Manifest":
        return Manifest(
            {change(path): digest for path, digest in self.digests.items()},
            [*map(change, self.folders)],
            [*map(change, self.absent)],
            [[*map(change, paths)] for paths in self.aliases],
        )

    def agrees_with(self, other: "Manifest") -> bool:
        """Whether the two found the same, wherever both looked."""
        return (
            all(other.digests.get(path, digest) == digest for path, digest in self.digests.items())
            and {*self.digests, *self.folders}.isdisjoint(other.absent)
            and {*other.digests, *other.folders}.isdisjoint(self.absent)
        )


NOTHING = Manifest({}, [], [], [])


class Inspector:
    """Checks manifests. It looks at each path once, so it serves one command."""

    def __init__(self) -> None:
        self.digest = functools.cache(self._digest_now)
        self.status = functools.cache(_status)
        self._digests: dict[tuple[Status, int], str] = {}

    def change(self, manifest: Manifest) -> str | None:
        """Returns the first thing that is no longer as it was."""
        for path, digest in manifest.digests.items():
            if self.digest(path) != digest:
                return f"{path} {'changed' if self.digest(path) else 'is gone'}"
        for path in manifest.folders:
            if not is_folder(self.status(path)):
                return f"{path} is gone"
        if new := next(filter(self.status, manifest.absent), None):
            return f"{new} is new"
        now = _aliases((path, self.status(path)) for path in (*manifest.digests, *manifest.folders))
        if differing := {*map(frozenset, now)} ^ {*map(frozenset, manifest.aliases)}:
            return f"a link among {', '.join(min(map(sorted, differing)))} changed"
        return None

    def describe(
        self, seen: Observation, own_folders: Sequence[str], header: Manifest = NOTHING
    ) -> Manifest | Declined:
        """Returns the manifest of a job that has just ended. Ask `doubt_about` as well.

        What is in `own_folders` is ours, and in the key. `header` is that of a precompiled header.
        """
        digests, absent = dict(header.digests), set(header.absent)
        statuses = {path: self.status(path) for path in (*header.digests, *header.folders)}
        own = _prefixes(own_folders)
        for path, status, checksum in seen.sightings:
            if f"{path}/".startswith(own) or path in _NO_INPUTS:
                continue
            if status is None:
                absent.add(path)
                continue
            if not is_folder(status) and not stat.S_ISREG(status.mode):
                return Declined(Why.IRREGULAR_INPUT, path)
            is_same = _is_same(statuses.setdefault(path, status), status)
            if not is_folder(status) and (checksum is not None or path not in digests):
                digest = self._digest_as_seen(path, status, checksum)
                is_same = is_same and bool(digest) and digests.setdefault(path, digest) == digest
            if not is_same:
                return Declined(Why.CHANGED_MEANWHILE, path)
        if both := absent.intersection(statuses):
            return Declined(Why.CHANGED_MEANWHILE, min(both))
        folders = [path for path in statuses if path not in digests]
        return Manifest(digests, folders, sorted(absent), _aliases(statuses.items()))

    def _digest_now(self, path: str) -> str:
        """Empty unless it is a regular file. A pipe would make us wait."""
        status = self.status(path)
        data = _contents(path) if status and stat.S_ISREG(status.mode) else None
        return "" if data is None else digest_of(data)

    def _digest_as_seen(self, path: str, status: Status, checksum: int | None) -> str:
        """Empty if the file is no longer what clang saw, which our own clock could not tell."""
        data = read(path)
        if data is None or _status(path) != status:
            return ""
        now = (status, zlib.crc32(data))
        if checksum not in (None, now[1]):
            return ""
        if now not in self._digests:  # the passes over a file read much the same
            self._digests[now] = digest_of(data)
        return self._digests[now]


def read(path: str) -> bytes | None:
    return _contents(path) if os.path.isfile(path) else None


def _contents(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return None


def doubt_about(seen: Observation, own_folders: Sequence[str]) -> str:
    """Returns what a job did that no manifest can vouch for, if anything."""
    if seen.doubts:
        return seen.doubts[0]
    if any(words[1:2] == ["dependency"] for words in seen.pragmas):
        return "compares the dates of files, with #pragma dependency"
    own = _prefixes(own_folders)
    return next((f"writes {path}" for path in seen.written if not path.startswith(own)), "")


def _is_same(before: Status | None, after: Status) -> bool:
    """A folder's size and time change with each file that a parallel build puts there."""
    if before and is_folder(before):
        return (before.device, before.inode) == (after.device, after.inode)
    return before == after


def _aliases(statuses: Iterable[tuple[str, Status | None]]) -> list[list[str]]:
    paths: dict[tuple[int, int], list[str]] = {}
    for path, status in statuses:
        if status:
            paths.setdefault((status.device, status.inode), []).append(path)
    return [group for group in paths.values() if len(group) > 1]


def _prefixes(folders: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{folder}/" for folder in folders)


def is_folder(status: Status | None) -> bool:
    return status is not None and stat.S_ISDIR(status.mode)


def _status(path: str) -> Status | None:
    try:
        return Status.of(os.stat(path))
    except OSError:
        return None
