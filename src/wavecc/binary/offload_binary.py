"""The records in which clang's new offload driver keeps relocatable device code."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary import Region
from wavecc.binary.bundle import MAX_ID_LENGTH

MAGIC = b"\x10\xff\x10\xad"

_HEADER = struct.Struct("<4sIQQQ")  # magic, version, size, the entry's offset and size
_ENTRY = struct.Struct("<HHIQQQQ")  # two kinds, flags, then offset and size of strings and image
_PAIR = struct.Struct("<QQ")
_KINDS = {1: "openmp", 2: "cuda", 3: "hip", 4: "hip", 8: "sycl"}  # older releases gave HIP 3
_MAX_PAIRS, _MAX_RECORDS = 64, 1 << 20


class OffloadRecord(NamedTuple):
    entry_id: str  # as a bundle would have it
    image: Region
    whole: Region


def read(data: Region) -> Iterator[OffloadRecord]:
    position = 0
    for index in range(_MAX_RECORDS):
        if position >= data.size:
            return
        name = f"record {index}"
        magic, version, size, entry, _ = data.unpack(_HEADER, position, f"the header of {name}")
        if magic != MAGIC or version != 1:
            raise data.error(f"{name} at byte {position} is not an offload binary of version 1")
        yield _record(data.part(position, size, name), entry)
        position += size + -size % 8
    raise data.error(f"it has more than {_MAX_RECORDS} records")


def _record(whole: Region, entry: int) -> OffloadRecord:
    _, kind, _, pairs, count, offset, size = whole.unpack(_ENTRY, entry, "its entry")
    if count > _MAX_PAIRS:
        raise whole.error(f"it claims {count} strings, and the limit is {_MAX_PAIRS}")
    strings = {}
    for index in range(count):
        key, value = whole.unpack(_PAIR, pairs + index * _PAIR.size, "its table of strings")
        strings[whole.text(key, MAX_ID_LENGTH)] = whole.text(value, MAX_ID_LENGTH).decode("latin-1")
    triple = [*strings.get(b"triple", "").split("-"), "", "", ""][:4]
    entry_id = "-".join([_KINDS.get(kind, "unknown"), *triple, strings.get(b"arch", "")])
    return OffloadRecord(entry_id, whole.part(offset, size, "its image"), whole)
