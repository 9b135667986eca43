"""A manifest has all that a step read or looked for, so that we can tell when it is stale."""

import functools
import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from wavecc.cache import digest_of, identity
from wavecc.errors import Declined, Why
from wavecc.system import files
from wavecc.system.files import Status

ANY_PATH = ""  # among those that a program has seen, if we cannot tell


class Manifest(NamedTuple):
    digests: dict[str, str]  # of the files, by path
    folders: list[str]
    absent: list[str]
    # The paths that lead to one file or folder. `#pragma once` and the search path go by that.
    aliases: list[list[str]]
    stamps: Mapping[str, identity.Stamp] = {}  # of folders, and of files too large to read
    named: Sequence[str] = ()  # the paths that the program has seen as strings, as by `__FILE__`

    def with_paths(self, change: Callable[[str], str]) -> "Manifest":
        return self._replace(
            digests={change(path): digest for path, digest in self.digests.items()},
            folders=[*map(change, self.folders)],
            absent=[*map(change, self.absent)],
            aliases=[[*map(change, paths)] for paths in self.aliases],
            named=[*map(change, self.named)],
        )

    def with_stamps(self, paths: Iterable[str]) -> "Manifest":
        return self._replace(stamps={**self.stamps, **{x: identity.stamp(x) for x in paths}})

    def is_restamped(self) -> bool:
        return any(identity.stamp(path) != stamp for path, stamp in self.stamps.items())

    def joined(self, other: "Manifest") -> "Manifest | Declined":
        """Returns what two jobs have read, unless a file has changed between them."""
        changed = [
            x for x, digest in other.digests.items() if self.digests.get(x, digest) != digest
        ]
        if changed:
            return Declined(Why.CHANGED_MEANWHILE, changed[0])
        return Manifest(
            {**self.digests, **other.digests},
            [*dict.fromkeys(self.folders + other.folders)],
            [*dict.fromkeys(self.absent + other.absent)],
            self.aliases + other.aliases,
            {**self.stamps, **other.stamps},
            sorted({*self.named, *other.named}),
        )

    def covers(self, other: "Manifest") -> bool:
        """Returns whether it has read all that the other has, and the two agree."""
        return (
            self.digests.items() >= other.digests.items()
            and {*self.digests, *self.folders}.isdisjoint(other.absent)
            and {*other.digests, *other.folders}.isdisjoint(self.absent)
        )


NOTHING = Manifest({}, [], [], [])


class Inspector:
    """It checks manifests. As it looks at each path only once, it serves one command."""

    def __init__(self) -> None:
        self.digest = functools.cache(self._digest_now)
        self.status = functools.cache(status_of)

    def change(self, manifest: Manifest) -> str | None:
        """Returns the first thing that is no longer as it was."""
        if manifest.is_restamped():
            return "a folder or a large file changed"
        for path, digest in manifest.digests.items():
            if self.digest(path) != digest:
                return f"{path} {'changed' if self.digest(path) else 'is gone'}"
        for path in manifest.folders:
            if not is_folder(self.status(path)):
                return f"{path} is gone"
        if new := next(filter(self.status, manifest.absent), None):
            return f"{new} is new"
        now = aliases((path, self.status(path)) for path in (*manifest.digests, *manifest.folders))
        if differing := {*map(frozenset, now)} ^ {*map(frozenset, manifest.aliases)}:
            return f"a link among {', '.join(min(map(sorted, differing)))} changed"
        return None

    def _digest_now(self, path: str) -> str:
        """Returns nothing unless it is a regular file, as a pipe would make us wait."""
        status = self.status(path)
        data = _contents(path) if status and stat.S_ISREG(status.mode) else None
        return "" if data is None else digest_of(data)


def read(path: str) -> bytes | None:
    return _contents(path) if os.path.isfile(path) else None


def _contents(path: str) -> bytes | None:
    try:
        return files.read(path)
    except OSError:
        return None


def aliases(statuses: Iterable[tuple[str, Status | None]]) -> list[list[str]]:
    paths: dict[tuple[int, int], list[str]] = {}
    for path, status in statuses:
        if status:
            paths.setdefault((status.device, status.inode), []).append(path)
    return [group for group in paths.values() if len(group) > 1]


def is_folder(status: Status | None) -> bool:
    return status is not None and stat.S_ISDIR(status.mode)


def status_of(path: str) -> Status | None:
    try:
        return Status.of(os.stat(path))
    except OSError:
        return None
