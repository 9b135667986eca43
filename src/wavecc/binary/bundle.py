"""clang's offload bundle: a table of entry IDs, then one payload for each."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.errors import WaveccError

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
ALIGNMENT = 4096

_COUNT = struct.Struct("<Q")
_ROW = struct.Struct("<QQQ")  # payload offset, payload size, length of the ID that follows


class Entry(NamedTuple):
    id: str  # kind-arch-vendor-os-environment-targetID
    payload: bytes

    @property
    def target(self) -> str:
        """The target ID, which may hold dashes itself. It is empty for the host."""
        return "".join(self.id.split("-", 5)[5:])


def write(entries: Sequence[Entry]) -> bytes:
    table = bytearray(MAGIC + _COUNT.pack(len(entries)))
    table_size = len(table) + sum(_ROW.size + len(entry.id) for entry in entries)
    payloads = bytearray()
    for entry in entries:
        payloads += bytes(-(table_size + len(payloads)) % ALIGNMENT)
        table += _ROW.pack(table_size + len(payloads), len(entry.payload), len(entry.id))
        table += entry.id.encode()
        payloads += entry.payload
    return bytes(table + payloads)


def read(data: bytes) -> list[Entry]:
    if not data.startswith(MAGIC):
        raise WaveccError("the device code is not a plain offload bundle")
    (count,) = _COUNT.unpack(_slice(data, len(MAGIC), _COUNT.size, "the entry count"))
    position = len(MAGIC) + _COUNT.size
    entries = []
    for index in range(count):
        what = f"entry {index}"
        offset, size, id_length = _ROW.unpack(_slice(data, position, _ROW.size, what))
        entry_id = _slice(data, position + _ROW.size, id_length, what).decode(errors="replace")
        entries.append(Entry(entry_id, _slice(data, offset, size, what)))
        position += _ROW.size + id_length
    return entries


def _slice(data: bytes, start: int, size: int, what: str) -> bytes:
    if start + size > len(data):
        raise WaveccError(
            f"{what} ends at byte {start + size}, but the bundle has {len(data)} bytes"
        )
    return data[start : start + size]
