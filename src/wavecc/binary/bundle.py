"""clang's offload bundle: a table of entry IDs, then one payload for each."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.binary import Pieces, Region

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
ALIGNMENT = 4096
COMPRESSION_VARIABLE = "COMPRESSED_BUNDLE_FORMAT_VERSION"  # which clang's bundler reads
MAX_ENTRIES, MAX_ID_LENGTH = 512, 1024

_COUNT = struct.Struct("<Q")
_ROW = struct.Struct("<QQQ")  # payload offset, payload size, length of the ID that follows


class BundleEntry(NamedTuple):
    id: str  # kind-arch-vendor-os-environment-targetID
    payload: Region


def target_of(entry_id: str) -> str:
    """Returns the target ID, which may hold dashes itself. It is empty for the host."""
    parts = entry_id.rstrip("\0").split("-", 4)
    rest = "".join(parts[4:]) if parts[0] != "host" else ""
    # Old producers wrote no environment.
    return rest if rest.startswith(("gfx", "sm_")) else rest.partition("-")[2]


def table_size(entry_ids: Sequence[str]) -> int:
    return len(MAGIC) + _COUNT.size + sum(_ROW.size + len(entry_id) for entry_id in entry_ids)


def write(entries: Sequence[BundleEntry], alignment: int = ALIGNMENT) -> Pieces:
    table = bytearray(MAGIC + _COUNT.pack(len(entries)))
    position = table_size([entry.id for entry in entries])
    payloads: Pieces = []
    for entry_id, payload in entries:
        padding = -position % alignment
        table += _ROW.pack(position + padding, payload.size, len(entry_id))
        table += entry_id.encode("latin-1")
        payloads += [bytes(padding), payload]
        position += padding + payload.size
    return [bytes(table), *payloads]


def read(data: Region) -> tuple[list[BundleEntry], int]:
    """Returns the entries of the bundle that `data` starts with, and where it ends."""
    if not data.starts_with(MAGIC):
        raise data.error("it is not an offload bundle")
    (count,) = data.unpack(_COUNT, len(MAGIC), "the entry count")
    if count > MAX_ENTRIES:
        raise data.error(f"it claims {count} entries, and the limit is {MAX_ENTRIES}")
    position = end = len(MAGIC) + _COUNT.size
    entries = []
    for index in range(count):
        offset, size, length = data.unpack(_ROW, position, f"the row of entry {index}")
        if length > MAX_ID_LENGTH:
            raise data.error(f"entry {index} has an ID of {length} bytes, over {MAX_ID_LENGTH}")
        entry_id = data.read(position + _ROW.size, length, f"the ID of entry {index}")
        name = entry_id.decode("latin-1")
        entries.append(BundleEntry(name, data.part(offset, size, f"entry {index} ({name})")))
        position += _ROW.size + length
        end = max(end, position, offset + size)
    if position + sum(entry.payload.size for entry in entries) > end:
        raise data.error("its entries overlap")
    if len({entry.id for entry in entries}) < count:
        raise data.error("two of its entries have the same ID")
    return entries, end
