"""What one user's compiles on one machine tell each other, even with no cache to write to."""

import contextlib
import os
import stat
from collections.abc import Mapping

from wavecc.cache.store import Store

_MOST_BYTES = 1 << 20  # of one entry


def of_machine(environ: Mapping[str, str]) -> list[Store]:
    """Empty if there is no place for them."""
    parents = ("/dev/shm", environ.get("TMPDIR") or "/tmp", "/tmp")
    for parent in parents:
        if store := _private(parent):
            return [store]
    return []


def _private(parent: str) -> Store | None:
    root = os.path.join(parent, f"wavecc-notes-{os.getuid()}")
    try:
        with contextlib.suppress(FileExistsError):
            os.mkdir(root, 0o700)  # before the check, or another user could make it in between
        status = os.lstat(root)
    except OSError:
        return None
    is_ours = status.st_uid == os.getuid() and stat.S_ISDIR(status.st_mode)
    is_private = not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return Store(root, _MOST_BYTES) if is_ours and is_private and os.access(root, os.W_OK) else None
