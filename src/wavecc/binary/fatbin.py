"""NVIDIA's fat binary: a header, then a header and a payload for each cubin and each PTX text."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary import Region, compression

MAGIC = b"\x50\xed\x55\xba"
SECTION = ".nv_fatbin"
PTX, CUBIN = 1, 2  # kinds of entries

_HEAD = struct.Struct("<4s2xHQ")  # the magic, its own size, and that of the entries
# The kind, its own size, the payload's with and without padding, the architecture, flags, and the
# payload's size when inflated.
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_LZ4, _ZSTD = 0x2000, 0x8000
_SUFFIXES = {0x100000: "a", 0x200000: "f"}


class FatbinEntry(NamedTuple):
    kind: int | None  # None if we cannot inflate it
    target: str
    payload: Region


def read(data: Region) -> tuple[list[FatbinEntry], int]:
    """Returns the entries of the fat binary that `data` starts with, and its size."""
    magic, start, size = data.unpack(_HEAD, 0, "the header")
    if magic != MAGIC or start < _HEAD.size:
        raise data.error("it is not a CUDA fat binary")
    return [*_entries(data.part(start, size, "its entries"))], start + size


def _entries(data: Region) -> Iterator[FatbinEntry]:
    position = 0
    while position < data.size:
        kind, own, size, packed, number, flags, full = data.unpack(_ENTRY, position, "an entry")
        if own < _ENTRY.size:
            raise data.error(f"the entry at byte {position} has a header of {own} bytes")
        suffix = "".join(letter for bit, letter in _SUFFIXES.items() if flags & bit)
        target = f"sm_{number}{suffix}"
        payload = data.part(position + own, size, f"the code for {target}")
        if flags & _ZSTD:
            payload = compression.inflate_zstd(payload.part(0, packed, "its stream"), full)
        yield FatbinEntry(None if flags & _LZ4 else kind, target, payload)
        position += own + size
