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
    return [each for parent in parents if (each := _private(parent))][:1]


def _private(parent: str) -> Store | None:
    root = os.path.join(parent, f"wavecc-notes-{os.getuid()}")
    with contextlib.suppress(OSError):
        found = os.lstat(root)
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
            return None
    return Store(root, _MOST_BYTES) if os.access(f"{parent}/.", os.W_OK) else None
