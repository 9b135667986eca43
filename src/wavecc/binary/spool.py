"""Holding what was inflated: in memory while it is small, else in a nameless temporary file."""

import itertools
import os
import tempfile
from collections.abc import Iterable

from wavecc.binary import Region

_IN_MEMORY = 16 << 20


def hold(chunks: Iterable[bytes], place: str) -> Region:
    kept, size = [], 0
    remaining = iter(chunks)
    for chunk in remaining:
        kept.append(chunk)
        size += len(chunk)
        if size > _IN_MEMORY:
            return _in_file(itertools.chain(kept, remaining), place)
    return Region.of_bytes(b"".join(kept), place)


def _in_file(chunks: Iterable[bytes], place: str) -> Region:
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            if chunk == bytes(len(chunk)):
                file.seek(len(chunk), os.SEEK_CUR)  # a hole takes no space
            else:
                file.write(chunk)
        file.truncate()
        return Region.of_file(file, place)
