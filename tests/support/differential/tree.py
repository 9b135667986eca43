"""Bringing a folder from one revision of a program to the next, touching only what differs."""

import os
from typing import NamedTuple


class Symlink(NamedTuple):
    target: str


class HardLink(NamedTuple):
    original: str  # from the top of the tree; its text must never be edited


class Dated(NamedTuple):
    text: str
    modified: int


WAYS_TO_SAVE = ("in place", "as a new file", "with the old date")


def update(root, old, new, way="as a new file"):
    # Two kinds of entry with equal fields are equal as tuples.
    changed = [name for name in old | new if repr(old.get(name)) != repr(new.get(name))]
    for name in sorted(changed, key=lambda name: isinstance(new.get(name), HardLink)):
        path, entry = root / name, new.get(name)
        if isinstance(old.get(name), str) and isinstance(entry, str) and way != "as a new file":
            _overwrite(path, entry, keeps_date=way == "with the old date")
            continue
        path.unlink(missing_ok=True)
        if entry is not None:
            _create(root, path, entry)


def _overwrite(path, text, keeps_date):
    before = path.stat()
    path.write_text(text)
    if keeps_date:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _create(root, path, entry):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(entry, Symlink):
        path.symlink_to(entry.target)
    elif isinstance(entry, HardLink):
        path.hardlink_to(root / entry.original)
    elif isinstance(entry, Dated):
        path.write_text(entry.text)
        os.utime(path, (entry.modified, entry.modified))
    else:
        path.write_text(entry)
