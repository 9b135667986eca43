"""Telling the cache's files from the user's, as its folder may be one that holds other things."""

import os
import re

from wavecc.cache.store import CHECKSUM_BYTES

_SHARD = re.compile(r"[0-9a-f]{2}")
# An earlier wavecc gave the simulator's library the shorter name.
_ENTRY = re.compile(r"[0-9a-f]{38}|[0-9a-f]{30}")
_UNFINISHED_ENTRY = re.compile(rf"(?:{_ENTRY.pattern})\.[0-9a-f]{{12}}\.partial")
_SLIP = re.compile(r"[0-9a-f]{32}")
_HEADER_FOLDER = re.compile(r"[0-9a-f]{40}")
# The last three are written aside: by the store, by `files.publish` and by clang.
_IN_HEADER_FOLDER = re.compile(
    r"base\.pch|stub\.hip|record|inputs\.d|partial|lock"
    r"|record\.[0-9a-f]{12}\.partial|\.wavecc-[0-9a-f]{12}|partial-[0-9a-f]{8}(?:\.tmp)?"
)
_SAMPLE_BYTES = 256
# After its checksum, an entry has a line of JSON that ends with the list of its blobs' sizes.
_FIRST_LINE = re.compile(rb"\[[ -~]*\]\]\n|\[[ -~]{4,}\Z")
_TEXT = re.compile(rb"[\t\n\r -~]*")


def is_entry(path: str) -> bool:
    """It judges by the start of the file, as checking every checksum would read the whole cache."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", 0) as file:
            sample = file.read(_SAMPLE_BYTES) or b""
    except OSError:
        return False
    checksum, rest = sample[:CHECKSUM_BYTES], sample[CHECKSUM_BYTES:]
    return not _TEXT.fullmatch(checksum) and bool(_FIRST_LINE.match(rest))


def is_lock(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path) and not os.path.getsize(path)


def entries_in(folder: str) -> list[str]:
    """The result has the entries of one kind, and those that a kill left unfinished."""
    shards = (shard for shard in _scan(folder) if _SHARD.fullmatch(shard.name))
    return [file.path for shard in shards for file in _scan(shard.path) if _is_in_shard(file)]


def slips_in(folder: str) -> list[str]:
    named = (file.path for file in _scan(folder) if _SLIP.fullmatch(file.name))
    return list(filter(is_entry, named))


def headers_in(folder: str) -> dict[str, list[str]]:
    """The result has our files in each precompiled header's folder, by that folder's path."""
    headers = {}
    for header in _scan(folder):
        if _HEADER_FOLDER.fullmatch(header.name) and header.is_dir(follow_symlinks=False):
            contents = _scan(header.path)
            ours = [file.path for file in contents if _is_in_header_folder(file)]
            if is_entry(f"{header.path}/record") or _is_unfinished(header.path, contents):
                headers[header.path] = ours
    return headers


def _is_in_shard(file: os.DirEntry[str]) -> bool:
    if _UNFINISHED_ENTRY.fullmatch(file.name):
        return file.is_file(follow_symlinks=False)
    return bool(_ENTRY.fullmatch(file.name)) and is_entry(file.path)


def _is_in_header_folder(file: os.DirEntry[str]) -> bool:
    return bool(_IN_HEADER_FOLDER.fullmatch(file.name)) and file.is_file(follow_symlinks=False)


def _is_unfinished(folder: str, contents: list[os.DirEntry[str]]) -> bool:
    """A header's folder is empty until a build takes its lock, and the record comes last."""
    if not contents:
        return True
    return all(map(_is_in_header_folder, contents)) and is_lock(f"{folder}/lock")


def _scan(folder: str) -> list[os.DirEntry[str]]:
    if os.path.islink(folder):
        return []
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
