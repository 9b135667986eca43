"""The records in which clang's new offload driver keeps relocatable device code."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary import Pieces, Region
from wavecc.binary.bundle import MAX_ID_LENGTH

MAGIC = b"\x10\xff\x10\xad"

# The magic, the version, the size, where the entries lie, and from version 2 on their number.
_HEADER = struct.Struct("<4sIQQQ")
_INFLATED_SIZE = struct.Struct("<Q")  # it follows from version 3 on
_ENTRY = struct.Struct("<HHIQQQQ")  # two kinds, flags, then offset and size of strings and image
_PAIRS = {1: struct.Struct("<QQ"), 2: struct.Struct("<QQ8x"), 3: struct.Struct("<QQ8x")}
_KINDS = {1: "openmp", 2: "cuda", 3: "hip", 4: "hip", 8: "sycl"}  # older releases gave HIP 3
_MAX_PAIRS, _MAX_RECORDS = 64, 1 << 20


class OffloadRecord(NamedTuple):
    entry_id: str  # as a bundle would have it
    image: Region
    strings: dict[str, str]
    numbers: tuple[int, ...]  # the kinds of its image and of its producer, and its flags

    @property
    def description(self) -> dict[str, str]:
        return {**self.strings, "kind": self.entry_id.partition("-")[0]}


def read(data: Region) -> Iterator[OffloadRecord]:
    position = 0
    for index in range(_MAX_RECORDS):
        if position >= data.size:
            return
        name = f"record {index}"
        magic, version, size, first, count = data.unpack(_HEADER, position, f"the header of {name}")
        if magic != MAGIC or version not in _PAIRS:
            raise data.error(f"{name} at byte {position} is no offload binary of version 1 to 3")
        whole = data.part(position, size, name)
        if version > 2 and any(whole.unpack(_INFLATED_SIZE, _HEADER.size, "its header")):
            raise whole.error("it is compressed, which wavecc cannot read")
        for number in range(max(count, 1) if version > 1 else 1):
            yield _record(whole, first + number * _ENTRY.size, _PAIRS[version])
        position += size + -size % 8
    raise data.error(f"it has more than {_MAX_RECORDS} records")


def write(record: OffloadRecord) -> Pieces:
    """Returns a binary of version 1 with this record alone, which all releases read."""
    first_pair, count = _HEADER.size + _ENTRY.size, len(record.strings)
    table, pairs, texts = first_pair + count * _PAIRS[1].size, b"", b""
    for key, value in record.strings.items():
        pairs += _PAIRS[1].pack(table + len(texts), table + len(texts) + len(key) + 1)
        texts += f"{key}\0{value}\0".encode("latin-1")
    texts += bytes(-len(texts) % 8)
    start, padding = table + len(texts), bytes(-record.image.size % 8)
    size = start + record.image.size + len(padding)
    header = _HEADER.pack(MAGIC, 1, size, _HEADER.size, _ENTRY.size)
    entry = _ENTRY.pack(*record.numbers, first_pair, count, start, record.image.size)
    return [header + entry + pairs + texts, record.image, padding]


def _record(whole: Region, entry: int, pair: struct.Struct) -> OffloadRecord:
    *numbers, pairs, count, offset, size = whole.unpack(_ENTRY, entry, "its entry")
    if count > _MAX_PAIRS:
        raise whole.error(f"it claims {count} strings, and the limit is {_MAX_PAIRS}")
    strings = {}
    for index in range(count):
        places = whole.unpack(pair, pairs + index * pair.size, "its table of strings")
        key, value = (whole.text(place, MAX_ID_LENGTH).decode("latin-1") for place in places)
        strings[key] = value
    triple = [*strings.get("triple", "").split("-"), "", "", ""][:4]
    entry_id = "-".join([_KINDS.get(numbers[1], "unknown"), *triple, strings.get("arch", "")])
    return OffloadRecord(entry_id, whole.part(offset, size, "its image"), strings, tuple(numbers))
