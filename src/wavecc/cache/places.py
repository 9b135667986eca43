"""Where entries are kept: the cache that the variables name, and the user's private notes."""

import contextlib
import os
import re
import stat
from collections.abc import Mapping

from wavecc.cache import Entry, Store
from wavecc.errors import Declined, WaveccError, Why
from wavecc.settings.knobs import OFF, ON
from wavecc.toolchain import folders

DEFAULT_SIZE = "5G"

_LARGEST_NOTE = 1 << 20
_ALL_NOTES = 16 << 20  # they are usually in memory, and each new toolchain or wavecc adds some
_SWITCHES = {
    **dict.fromkeys(("", *ON), "on"),
    **dict.fromkeys(OFF, "off"),
    **dict.fromkeys(("read-only", "read_only", "readonly", "ro"), "read-only"),
}


def cache(environ: Mapping[str, str]) -> Store | Declined:
    if _switch(environ) == "off":
        return Declined(Why.CACHE_OFF)
    store = named_by(environ)
    return store if store.size_limit else Declined(Why.CACHE_EMPTY)


def named_by(environ: Mapping[str, str]) -> Store:
    """Returns the cache even if it is switched off."""
    size = parse_size(environ.get("WAVECC_CACHE_SIZE") or DEFAULT_SIZE, "WAVECC_CACHE_SIZE")
    return Store(folders.cache(environ), size, is_read_only(environ))


def is_read_only(environ: Mapping[str, str]) -> bool:
    return _switch(environ) == "read-only"


def _switch(environ: Mapping[str, str]) -> str:
    typed = environ.get("WAVECC_CACHE", "")
    if not (switch := _SWITCHES.get(typed.strip().lower())):
        raise WaveccError(f"WAVECC_CACHE must be 'on', 'off' or 'read-only', not '{typed}'")
    return switch


def parse_size(text: str, origin: str) -> int:
    size = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", text.lower())
    if not size:
        raise WaveccError(f"{origin} must be a size such as 500M or 5G, not '{text}'")
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))


def notes(environ: Mapping[str, str]) -> list[Store]:
    """Returns the store that only this user can write on this machine, if there is a place for it.

    It serves even with no cache to write to.
    """
    for parent in ("/dev/shm", environ.get("TMPDIR") or "/tmp", "/tmp"):
        root = os.path.join(parent, f"wavecc-notes-{os.getuid()}")
        with contextlib.suppress(OSError):
            with contextlib.suppress(FileExistsError):
                os.mkdir(root, 0o700)  # before the check, or another user could make it in between
            status = os.lstat(root)
            is_ours = status.st_uid == os.getuid() and stat.S_ISDIR(status.st_mode)
            is_private = not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
            if is_ours and is_private and os.access(root, os.W_OK):
                return [_Notes(root, _LARGEST_NOTE)]
    return []


class _Notes(Store):
    """New notes are rare, so each one measures the whole store, and no ledger is needed."""

    def put(self, kind: str, key: str, entry: Entry) -> bool:
        added_before = self.added
        is_written = super().put(kind, key, entry)
        if self.added > added_before:
            from wavecc.cache import pruning

            pruning.shrink(self, _ALL_NOTES, _ALL_NOTES // 2)
        return is_written
