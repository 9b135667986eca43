"""Reading which release of LLVM wrote a file of bitcode, with no LLVM at hand."""

import re
import string

# Every release opens a file with the magic, and then with the block that names the producer.
_OPENING = b"BC\xc0\xde\x35\x14\0\0"
_RECORD_AT, _FIRST_BYTES = 16, 64
_SIX_BIT_LETTERS = string.ascii_lowercase + string.ascii_uppercase + string.digits + "._"
_ABBREVIATED = 4


def major_of(path: str) -> int | None:
    with open(path, "rb") as file:
        head = file.read(_FIRST_BYTES)
    if len(head) < _FIRST_BYTES or not head.startswith(_OPENING):
        return None
    bits = int.from_bytes(head[_RECORD_AT:], "little")
    fields = [bits >> shift & 63 for shift in range(0, 8 * (_FIRST_BYTES - _RECORD_AT), 6)]
    if head[_RECORD_AT - 1] >> 3 == _ABBREVIATED:  # the length, and then a field for each letter
        name = "".join(_SIX_BIT_LETTERS[field] for field in fields[1:])
    else:  # the record's code, the length, and then two fields for each letter
        halves = zip(fields[2::2], fields[3::2], strict=True)
        name = "".join(chr(low & 31 | high << 5) for low, high in halves)
    release = re.match(r"LLVM([0-9]+)\.", name)
    return int(release[1]) if release else None
