"""A code object's functions and variables, in a form that does not depend on where they lie."""

import bisect
import itertools
import operator
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary.code_object import CodeObject, LoadedSection, LoadedSymbol, Reference
from wavecc.binary.kernels import DESCRIPTOR_SUFFIX
from wavecc.compare.places import Extent, Places

NOP = 0xBF800000
_ENTRY_OFFSET = 16  # in a kernel descriptor: the distance from it to the kernel's code

# Code takes an address with s_getpc_b64, to which s_add_u32 and s_addc_u32 add a distance. A
# sequence that this misses stays as it is, which can only make equal code look different.
_GET_PC = re.compile(rb"\x00[\x1c\x1f\x47]([\x80-\xff])\xbe")
_ADD_LOW, _ADD_HIGH = 0x80, 0x82
_CACHE_LINE = 64
_REACH = 40  # bytes from s_getpc_b64 within which both additions lie
_ADDRESS = operator.attrgetter("address")
_Named = tuple[tuple[int, str], ...]  # what addresses stand for, by their offset


class Contents(NamedTuple):
    is_code: bool
    linkage: str
    size: int
    data: bytes  # with zeros in place of addresses
    references: _Named
    place_in_line: int = 0  # of a device function, in a line of the instruction cache


def by_name(code: CodeObject) -> dict[str, Contents]:
    layout = _Layout(code)
    parts = {}
    for symbol in code.symbols:
        name = symbol.name
        while name in parts:  # local symbols of different units may share a name
            name += "'"
        parts[name] = layout.contents(symbol)
    for section in code.sections:
        if not section.is_code and (rest := layout.unnamed(section)).data:
            parts[f"(unnamed, in {section.name})"] = rest
    return parts


class DevicePlaces(Places):
    """A string has no symbol, and is known by its text."""

    def __init__(self, code: CodeObject) -> None:
        super().__init__(Extent(s.address, s.address + s.size, s.name) for s in code.symbols)
        self._sections = code.sections
        self._nops = sorted(
            section.address + 4 * index
            for section in code.sections
            if section.is_code
            for index, word in enumerate(
                struct.unpack_from(f"<{len(section.data) // 4}I", section.data)
            )
            if word == NOP
        )

    def distance(self, start: int, address: int) -> int:
        """It leaves out `s_nop`, as a loop's padding depends on where its function lies."""
        between = bisect.bisect_left(self._nops, address) - bisect.bisect_left(self._nops, start)
        return address - start - 4 * between

    def name(self, address: int) -> str:
        if not self.find(address):
            for section in self._sections:
                if 0 <= (offset := address - section.address) < section.size:
                    return repr(section.data[offset:].partition(b"\0")[0])
        return super().name(address)


class _Layout:
    def __init__(self, code: CodeObject) -> None:
        self._sections = code.sections
        self._symbols = sorted(code.symbols, key=lambda symbol: (symbol.address, symbol.name))
        self._references = sorted(_references(code), key=_ADDRESS)
        targets = {target for _, _, target in self._references if isinstance(target, int)}
        self._boundaries = sorted(targets | {symbol.address for symbol in code.symbols})

    def contents(self, symbol: LoadedSymbol) -> Contents:
        section = self._section_at(symbol.address)
        data, references = self._span(symbol.address, symbol.size, seen=())
        is_code = bool(section and section.is_code)
        place = symbol.address % _CACHE_LINE if is_code else 0
        return Contents(is_code, symbol.linkage, symbol.size, data, references, place)

    def unnamed(self, section: LoadedSection) -> Contents:
        """Returns all that no symbol covers. Code may point into the middle of it, or beside it.

        It is cut at each place that something points to, and sorted, as its order means nothing.
        """
        end = section.address + section.size
        inside = (s for s in self._symbols if section.address <= s.address < end)
        covered = Places(Extent(s.address, s.address + s.size, s.name) for s in inside)
        cuts = {*self._boundaries, *(symbol.address + symbol.size for symbol in self._symbols)}
        cuts = {section.address, end, *(cut for cut in cuts if section.address < cut < end)}
        pieces = []
        for start, following in itertools.pairwise(sorted(cuts)):
            if not covered.find(start):
                piece, named = self._span(start, following - start, seen=())
                length = max(len(piece.rstrip(b"\0")), named[-1][0] + 1 if named else 0)
                if length:  # else it is padding
                    pieces.append((piece[:length] + b"\0", named))
        data = b""
        references: list[tuple[int, str]] = []
        for piece, named in sorted(pieces):
            references += [(len(data) + offset, name) for offset, name in named]
            data += piece
        return Contents(False, "local", len(data), data, tuple(references))

    def _span(self, start: int, size: int, seen: tuple[int, ...]) -> tuple[bytes, _Named]:
        section = self._section_at(start)
        data = bytearray(section.data[start - section.address :][:size] if section else b"")
        first = bisect.bisect_left(self._references, start, key=_ADDRESS)
        last = bisect.bisect_left(self._references, start + size, key=_ADDRESS)
        named = []
        for address, width, target in self._references[first:last]:
            data[address - start : address - start + width] = bytes(width)
            named.append((address - start, self._name(target, seen)))
        return bytes(data), tuple(named)

    def _name(self, target: int | str, seen: tuple[int, ...]) -> str:
        if isinstance(target, str):
            return target
        index = bisect.bisect_right(self._symbols, target, key=_ADDRESS)
        if index and target < (symbol := self._symbols[index - 1]).address + symbol.size:
            return f"{symbol.name}+{target - symbol.address}"
        section = self._section_at(target)
        if not section and (before := self._section_at(target - 1)):
            return f"the end of {before.name}"
        if section is None or target in seen:
            return hex(target)
        # String constants and the like have no symbol. They are known by what they hold.
        after = bisect.bisect_right(self._boundaries, target)
        end = min([*self._boundaries[after : after + 1], section.address + section.size])
        data, references = self._span(target, end - target, (*seen, target))
        return repr((section.name, data.rstrip(b"\0"), references))

    def _section_at(self, address: int) -> LoadedSection | None:
        inside = (part for part in self._sections if 0 <= address - part.address < part.size)
        return next(inside, None)


def _references(code: CodeObject) -> Iterator[Reference]:
    yield from code.relocations
    for symbol in code.symbols:
        if symbol.name.endswith(DESCRIPTOR_SUFFIX):
            yield from _entry_point(code, symbol)
    for section in code.sections:
        if section.is_code:
            yield from _addresses_in_code(section)


def _entry_point(code: CodeObject, descriptor: LoadedSymbol) -> Iterator[Reference]:
    field = descriptor.address + _ENTRY_OFFSET
    for section in code.sections:
        if 0 <= field - section.address <= len(section.data) - 8:
            (distance,) = struct.unpack_from("<q", section.data, field - section.address)
            yield Reference(field, 8, descriptor.address + distance)


def _addresses_in_code(section: LoadedSection) -> Iterator[Reference]:
    data = section.data
    for get_pc in _GET_PC.finditer(data):
        register, after = get_pc[1][0] & 0x7F, get_pc.end()
        low = _literal(data, after, _ADD_LOW, register)
        high = _literal(data, after, _ADD_HIGH, register + 1)
        if after % 4 == 0 and low and high:
            (distance,) = struct.unpack("<q", data[low : low + 4] + data[high : high + 4])
            yield Reference(section.address + low, 4, section.address + after + distance)
            yield Reference(section.address + high, 4, "upper half")


def _literal(data: bytes, start: int, opcode: int, register: int) -> int | None:
    """Returns where the constant lies that the next such instruction adds to `register`."""
    instruction = bytes((register, 0xFF, register, opcode))
    for position in range(start, min(start + _REACH, len(data) - 7), 4):
        if data[position : position + 4] == instruction:
            return position + 4
    return None
