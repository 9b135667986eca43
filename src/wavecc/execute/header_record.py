"""What a precompiled header was made from, so that we can tell when it is stale.

clang checks none of this for system headers.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wavecc import __version__
from wavecc.execute import files

_FORMAT = 1
_HAS_INCLUDE = re.compile(rb'__has_include(?:_next)?\s*\(\s*[<"]([^>"\n]+)')

# A file's change time cannot be set, so an edit that restores size and date still shows.
_Stamp = list[int] | None


class Record(NamedTuple):
    stamps: dict[str, _Stamp]
    names: list[str]  # every name that was looked up on the search path, found or not
    problem: str  # why the header may not be used, if that is so

    def is_current(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self.stamps.items())

    def last_change(self, except_under: str) -> int:
        """The latest change time, in nanoseconds, of all that is outside one folder."""
        stamps = (s for path, s in self.stamps.items() if s and not path.startswith(except_under))
        return max(stamp[-1] for stamp in stamps)

    def encode(self) -> bytes:
        return json.dumps({"format": [_FORMAT, __version__], **self._asdict()}).encode()


def load(path: str) -> Record | None:
    """None for a record that is missing, damaged or of another version."""
    try:
        fields = json.loads(files.read(path))
        if fields.pop("format") != [_FORMAT, __version__]:
            return None
        return Record(dict(fields["stamps"]), list(map(str, fields["names"])), fields["problem"])
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None


def make(
    headers: Sequence[str], search_path: Sequence[str], others: Iterable[str], problem: str
) -> Record:
    prefixes = [folder.rstrip("/") + "/" for folder in search_path]
    names = {path[len(p) :] for path in headers for p in prefixes if path.startswith(p)}
    for path in headers:
        names.update(map(os.fsdecode, _HAS_INCLUDE.findall(files.read(path))))
    # A new header that would now be found first changes the time of one of these folders.
    subfolders = {os.path.dirname(name) for name in names}
    folders = [prefix + subfolder for prefix in prefixes for subfolder in subfolders]
    stamps = {path: _stamp(path) for path in (*headers, *folders, *others)}
    return Record(stamps, sorted(names), problem)


def _stamp(path: str) -> _Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]
