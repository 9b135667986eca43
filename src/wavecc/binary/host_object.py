"""Putting the bundle into a host object that was compiled around a placeholder.

No ELF library is used: they are slow to import, and this runs in every compile.
"""

import functools
import struct

from wavecc.errors import Declined, Why

PLACEHOLDER = b"wavecc: the offload bundle goes here, 5f0c8a1e7b3d4962"

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_WORD = struct.Struct("<Q")
_TABLE_OFFSET, _SECTION_COUNT = 0x28, 0x3C  # fields of the file header
_ROW_SIZE = 64
_OFFSET, _SIZE, _ALIGNMENT = 0x18, 0x20, 0x30  # fields of a section header
_SECTION, _SYMBOL_TABLE = struct.Struct("<4xI4QI"), 2  # from its type to its link
_SYMBOL, _SYMBOL_SIZE = struct.Struct("<IB"), 24  # its name, and its binding with its type
_GLOBAL_OBJECT, _WEAK_OBJECT = 0x11, 0x21
_UNIT_ID = b"__hip_cuid_"


def embed_bundle(host_object: bytes, bundle: bytes) -> bytes | Declined:
    """The object that clang would have written, had it been given `bundle` at once."""
    start = host_object.find(PLACEHOLDER)
    if not host_object.startswith(_ELF64_LITTLE_ENDIAN):
        return Declined(Why.HOST_NOT_ELF)
    if start < 0:
        return host_object  # clang embeds nothing in a file with no kernel and no device variable

    word = functools.partial(_word, host_object)
    table, rows = word(_TABLE_OFFSET), _rows(host_object)
    holders = [
        row for row in rows if (word(row + _OFFSET), word(row + _SIZE)) == (start, len(PLACEHOLDER))
    ]
    holders = [row for row in holders if not _is_bss(host_object, row)]
    if len(holders) != 1 or host_object.find(PLACEHOLDER, start + 1) >= 0:
        return Declined(Why.SHARED_BUNDLE_SECTION)

    result = bytearray(host_object[:start] + bundle)
    headers = bytearray(host_object[table:])
    _WORD.pack_into(headers, holders[0] - table + _SIZE, len(bundle))
    # Lay the later sections out again as LLVM's writer does: in order, each on its alignment.
    for row in sorted(rows, key=lambda row: word(row + _OFFSET)):
        offset = word(row + _OFFSET)
        if offset > start:
            result += bytes(-len(result) % max(word(row + _ALIGNMENT), 1))
            _WORD.pack_into(headers, row - table + _OFFSET, len(result))
            if not _is_bss(host_object, row):
                result += host_object[offset : offset + word(row + _SIZE)]
    result += bytes(-len(result) % _WORD.size)
    _WORD.pack_into(result, _TABLE_OFFSET, len(result))
    return bytes(result + headers)


def weaken_cuid(host_object: bytes) -> bytes:
    """So that two objects of one source can be linked, although they have the same unit ID."""
    if not host_object.startswith(_ELF64_LITTLE_ENDIAN):
        return host_object
    table = _word(host_object, _TABLE_OFFSET)
    result = bytearray(host_object)
    for row in _rows(host_object):
        kind, *_, start, size, link = _SECTION.unpack_from(host_object, row)
        if kind == _SYMBOL_TABLE:
            names = _word(host_object, table + link * _ROW_SIZE + _OFFSET)
            for at in range(start, start + size, _SYMBOL_SIZE):
                name, info = _SYMBOL.unpack_from(host_object, at)
                if info == _GLOBAL_OBJECT and host_object.startswith(_UNIT_ID, names + name):
                    _SYMBOL.pack_into(result, at, name, _WEAK_OBJECT)
    return bytes(result)


def _word(host_object: bytes, position: int) -> int:
    return int(_WORD.unpack_from(host_object, position)[0])


def _rows(host_object: bytes) -> range:
    """Where the section headers are, but for the empty first."""
    table = _word(host_object, _TABLE_OFFSET)
    # A count too large for the file header stands in the first section header.
    count = struct.unpack_from("<H", host_object, _SECTION_COUNT)[0]
    count = count or _word(host_object, table + _SIZE)
    return range(table + _ROW_SIZE, table + count * _ROW_SIZE, _ROW_SIZE)


def _is_bss(host_object: bytes, row: int) -> bool:
    """Whether the section is of type SHT_NOBITS, which has a size but no bytes in the file."""
    return host_object[row + 4 : row + 8] == b"\x08\0\0\0"
