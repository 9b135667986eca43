"""Putting the bundle into a host object that was compiled around a placeholder.

No ELF library is used: they are slow to import, and this runs in every compile.
"""

import mmap
import struct
from typing import NamedTuple

from wavecc.errors import Declined, Why

PLACEHOLDER = b"wavecc: the offload bundle goes here, 5f0c8a1e7b3d4962"
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")

ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_WORD = struct.Struct("<Q")
_TABLE_OFFSET, _SECTION_COUNT = 0x28, 0x3C  # fields of the file header
_SHT_SYMTAB, _SHT_NOBITS = 2, 8  # the latter has a size, but no bytes in the file
_SYMBOL, _SYMBOL_SIZE = struct.Struct("<IB"), 24  # its name, and its binding with its type
_EXTENT = struct.Struct("<QQ")  # its value and its size, which follow the first word
_GLOBAL_OBJECT, _WEAK_OBJECT = 0x11, 0x21
_CUID = b"__hip_cuid_"


class SectionHeader(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def section_table(data: bytes | mmap.mmap) -> tuple[int, list[SectionHeader]]:
    """Returns where the table starts in an object that LLVM has just written, and its rows."""
    (start,) = _WORD.unpack_from(data, _TABLE_OFFSET)
    # A count too large for the file header stands in the first section header.
    first = SectionHeader._make(SECTION_HEADER.unpack_from(data, start))
    count = struct.unpack_from("<H", data, _SECTION_COUNT)[0] or first.size
    rows = SECTION_HEADER.iter_unpack(data[start : start + count * SECTION_HEADER.size])
    return start, list(map(SectionHeader._make, rows))


def embed_bundle(
    host_object: bytes, bundle: bytes, placeholder: bytes = PLACEHOLDER
) -> bytes | Declined:
    """Returns the object that clang would have written, had it been given `bundle` at once."""
    start = host_object.find(placeholder)
    if not host_object.startswith(ELF64_LITTLE_ENDIAN):
        return Declined(Why.HOST_NOT_ELF)
    if start < 0:
        return host_object  # clang embeds nothing in a file with no kernel and no device variable

    table, sections = section_table(host_object)
    holders = [
        index
        for index, section in enumerate(sections)
        if (section.offset, section.size) == (start, len(placeholder))
        if section.kind != _SHT_NOBITS
    ]
    if len(holders) != 1 or host_object.find(placeholder, start + 1) >= 0:
        return Declined(Why.SHARED_BUNDLE_SECTION)

    result = bytearray(host_object[:start] + bundle)
    changed = {holders[0]: sections[holders[0]]._replace(size=len(bundle))}
    # Lay the later sections out again as LLVM's writer does: in order, each on its alignment.
    for index, section in sorted(enumerate(sections), key=lambda pair: pair[1].offset):
        if section.offset > start:
            result += bytes(-len(result) % max(section.alignment, 1))
            changed[index] = section._replace(offset=len(result))
            if section.kind != _SHT_NOBITS:
                result += host_object[section.offset : section.offset + section.size]
    result += bytes(-len(result) % _WORD.size)
    _WORD.pack_into(result, _TABLE_OFFSET, len(result))
    headers = bytearray(host_object[table:])
    for index, section in changed.items():
        SECTION_HEADER.pack_into(headers, index * SECTION_HEADER.size, *section)
    return bytes(result + headers)


def resize_symbol(host_object: bytes, old: int, new: int) -> bytes:
    """Returns the object with a new size for the symbol that begins a section and has the old."""
    (table,) = (row for row in section_table(host_object)[1] if row.kind == _SHT_SYMTAB)
    result = bytearray(host_object)
    for at in range(table.offset + _WORD.size, table.offset + table.size, _SYMBOL_SIZE):
        if _EXTENT.unpack_from(result, at) == (0, old):
            _EXTENT.pack_into(result, at, 0, new)
    return bytes(result)


def weaken_cuid(host_object: bytes) -> bytes:
    """Returns the object with a weak CUID symbol, so that two of one source can be linked."""
    if not host_object.startswith(ELF64_LITTLE_ENDIAN):
        return host_object
    _, sections = section_table(host_object)
    result = bytearray(host_object)
    for symbols in sections:
        if symbols.kind == _SHT_SYMTAB:
            names = sections[symbols.link].offset
            for at in range(symbols.offset, symbols.offset + symbols.size, _SYMBOL_SIZE):
                name, info = _SYMBOL.unpack_from(host_object, at)
                if info == _GLOBAL_OBJECT and host_object.startswith(_CUID, names + name):
                    _SYMBOL.pack_into(result, at, name, _WEAK_OBJECT)
    return bytes(result)
