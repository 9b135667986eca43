"""Letting a shared library load with a libstdc++ from before GCC 14.

GCC 14 calls `__cxa_call_terminate` where earlier ones call `std::terminate`. The two differ only in
whether the message names the exception.
"""

import struct

from wavecc.binary import Region
from wavecc.binary.elf import Elf

_NEW, _OLD = "__cxa_call_terminate", b"_ZSt9terminatev\0"
_NEW_VERSION, _OLD_VERSION = b"CXXABI_1.3.15\0", b"CXXABI_1.3\0"
_HASH_OF_OLD = 0x056BAFD3
_NEED, _VERSION = struct.Struct("<2xH4xII"), struct.Struct("<I2xHII")
_INDEX, _ANY_VERSION = struct.Struct("<H"), 1


def for_older_libstdcxx(data: Region) -> bytes | None:
    """Returns the changed library, unless it needs none of that version, or more than that."""
    library = Elf(data)
    tables = [library.of_type(kind) for kind in ("SHT_DYNSYM", "SHT_GNU_versym", "SHT_GNU_verneed")]
    if not all(tables):
        return None
    (symbols,), (versions,), (needs,) = tables
    names = library.linked(symbols).header.sh_offset
    result = bytearray(data.head(data.size))
    for at in _versions(result, needs.header.sh_offset, needs.header.sh_info):
        _, index, name, _ = _VERSION.unpack_from(result, at)
        if not result.startswith(_NEW_VERSION, names + name):
            continue
        indices = library.contents(versions).head(versions.header.sh_size)
        listed = zip(library.named_symbols(symbols), _INDEX.iter_unpack(indices), strict=True)
        users = [(number, *named) for number, (named, own) in enumerate(listed) if own == (index,)]
        if [user for _, user, _ in users] != [_NEW]:
            return None
        ((number, _, symbol),) = users
        _INDEX.pack_into(result, versions.header.sh_offset + number * _INDEX.size, _ANY_VERSION)
        struct.pack_into("<I", result, at, _HASH_OF_OLD)
        for start, text in ((symbol.name_offset, _OLD), (name, _OLD_VERSION)):
            result[names + start : names + start + len(text)] = text
        return bytes(result)
    return None


def _versions(data: bytearray, at: int, libraries: int) -> list[int]:
    """Returns where each version lies that is needed of another library.

    As for the loader, a link of zero ends a list, whatever its count says.
    """
    places = []
    for _ in range(libraries):
        count, first, following = _NEED.unpack_from(data, at)
        place = at + first
        for _ in range(count):
            places.append(place)
            if not (link := _VERSION.unpack_from(data, place)[-1]):
                break
            place += link
        if not following:
            break
        at += following
    return places
