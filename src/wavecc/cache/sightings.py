"""Turning what a run of clang was seen to do into the manifest of a job or of a header."""

import os
import stat
import zlib
from collections.abc import Iterable, Sequence

from wavecc.cache import digest_of, manifest
from wavecc.cache.manifest import NOTHING, Inspector, Manifest, is_folder
from wavecc.errors import Declined, Why
from wavecc.observe.log import Observation
from wavecc.system.files import Status

# LLVM looks at these for its own purposes.
_NO_INPUTS = frozenset(("/dev/urandom", os.devnull, "/proc/self/exe", "/proc/self/fd"))

_digests: dict[tuple[Status, int], str] = {}  # the compilations of a file read much the same


def describe(
    seen: Observation, own_folders: Sequence[str], inspector: Inspector, header: Manifest = NOTHING
) -> Manifest | Declined:
    """Returns the manifest of a job that has just ended. Ask `doubt_about` as well.

    What is in `own_folders` is ours, and in the key. `header` is that of a precompiled header.
    """
    digests, absent = dict(header.digests), set(header.absent)
    statuses = {path: inspector.status(path) for path in (*header.digests, *header.folders)}
    own = tuple(f"{folder}/" for folder in own_folders)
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
            digest = _digest_as_seen(path, status, checksum)
            is_same = is_same and bool(digest) and digests.setdefault(path, digest) == digest
        if not is_same:
            return Declined(Why.CHANGED_MEANWHILE, path)
    if both := absent.intersection(statuses):
        return Declined(Why.CHANGED_MEANWHILE, min(both))
    folders = [path for path in statuses if path not in digests]
    aliases, named = manifest.aliases(statuses.items()), sorted({*header.named, *seen.named})
    return Manifest(digests, folders, sorted(absent), aliases, named=named)


def doubt_about(seen: Observation, own_folders: Sequence[str]) -> str:
    """Returns what a job did that no manifest can capture, if anything."""
    if seen.doubts:
        return seen.doubts[0]
    if any(words[1:2] == ["dependency"] for words in seen.pragmas):
        return "compares the dates of files, with #pragma dependency"
    own = tuple(f"{folder}/" for folder in own_folders)
    return next((f"writes {path}" for path in seen.written if not path.startswith(own)), "")


def _digest_as_seen(path: str, status: Status, checksum: int | None) -> str:
    """Returns nothing if the file is no longer what clang saw, which our clock could not tell."""
    data = manifest.read(path)
    if data is None or manifest.status_of(path) != status:
        return ""
    now = (status, zlib.crc32(data))
    if checksum not in (None, now[1]):
        return ""
    if now not in _digests:
        _digests[now] = digest_of(data)
    return _digests[now]


def _is_same(before: Status | None, after: Status) -> bool:
    """A folder's size and time change with each file that a parallel build puts there."""
    if before and is_folder(before):
        return (before.device, before.inode) == (after.device, after.inode)
    return before == after


def without_shadows(
    header: Manifest, searched: Sequence[str], project: Sequence[str], inspector: Inspector
) -> Manifest | Declined:
    """Returns the header's manifest as if it had also looked in `project`, and found nothing.

    HIP's headers are precompiled without a project's folders, so that all projects can share them.
    """
    if not project:
        return header
    # clang stops at a folder that is missing, so an absent name may stand for any file below it.
    of_files = _names(header.digests, searched)
    doubtful = _names(header.absent, searched) - _names(header.folders, searched)
    folders, absent = set(header.folders), set(header.absent)
    for root in project:
        for name in sorted(of_files | doubtful):
            path, *parts = root, *name.split("/")
            while parts and is_folder(inspector.status(path)):
                folders.add(path)
                path = os.path.join(path, parts.pop(0))
            if not (status := inspector.status(path)):
                absent.add(path)
            elif is_folder(status) and name in of_files:  # as include/utility/ is, for <utility>
                folders.add(path)
            else:
                return Declined(Why.SHADOWED_HEADER, path)
    return header._replace(folders=sorted(folders), absent=sorted(absent))


def _names(paths: Iterable[str], searched: Sequence[str]) -> set[str]:
    """Returns each name by which an include could have led to one of these paths."""
    prefixes = [os.path.join(folder, "") for folder in searched]
    return {x.removeprefix(prefix) for x in paths for prefix in prefixes if x.startswith(prefix)}
