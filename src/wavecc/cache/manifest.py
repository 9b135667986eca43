"""All that a run of clang read or looked for, so that we can tell when its result is stale."""

import functools
import os
import stat
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from wavecc.cache.store import digest_of
from wavecc.errors import Declined
from wavecc.observe.log import Observation, Sighting, Status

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
        self.digest = functools.cache(_digest)
        self.status = functools.cache(_status)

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
        for sighting in seen.sightings:
            path, status = sighting.path, sighting.status
            if _is_within(path, own_folders) or path in _NO_INPUTS:
                continue
            if status is None:
                absent.add(path)
            elif not is_folder(status) and not stat.S_ISREG(status.mode):
                return Declined(f"{path} is no regular file")
            elif not _is_same(statuses.setdefault(path, status), status) or not _note_digest(
                sighting, digests
            ):
                return Declined(f"{path} changed during the compile")
        if both := absent.intersection(statuses):
            return Declined(f"{min(both)} changed during the compile")
        folders = [path for path in statuses if path not in digests]
        return Manifest(digests, folders, sorted(absent), _aliases(statuses.items()))


def read(path: str) -> bytes | None:
    try:
        if os.path.isfile(path):  # a pipe would make us wait
            with open(path, "rb", buffering=0) as file:
                return file.read()
    except OSError:
        pass
    return None


def doubt_about(seen: Observation, own_folders: Sequence[str]) -> str:
    """Returns what a job did that no manifest can vouch for, if anything."""
    if seen.doubts:
        return seen.doubts[0]
    if any(words[1:2] == ["dependency"] for words in seen.pragmas):
        return "compares the dates of files, with #pragma dependency"
    return next((f"writes {x}" for x in seen.written if not _is_within(x, own_folders)), "")


def _note_digest(sighting: Sighting, digests: dict[str, str]) -> bool:
    """False if the file is no longer what clang saw. Our own clock could not tell that."""
    path = sighting.path
    if is_folder(sighting.status) or (sighting.checksum is None and path in digests):
        return True
    data = read(path)
    if data is None or _status(path) != sighting.status:
        return False
    if sighting.checksum not in (None, zlib.crc32(data)):
        return False
    digest = digest_of(data)
    return digests.setdefault(path, digest) == digest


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


def _is_within(path: str, folders: Sequence[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def is_folder(status: Status | None) -> bool:
    return status is not None and stat.S_ISDIR(status.mode)


def _status(path: str) -> Status | None:
    try:
        return Status.of(os.stat(path))
    except OSError:
        return None


def _digest(path: str) -> str:
    return "" if (data := read(path)) is None else digest_of(data)
