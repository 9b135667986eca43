"""The host's object, with an address for each section, so that an address names one place."""

import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

from elftools.elf.constants import SH_FLAGS

from wavecc.binary import Region, device_code, elf, fatbin, host_object
from wavecc.binary.elf import Elf
from wavecc.binary.host_object import SECTION_HEADER, SectionHeader

STT_SECTION, STT_FILE = 3, 4
SHT_PROGBITS = 1

_SHT_RELA, _SHT_NOBITS, _SHT_GROUP, _SHT_SYMTAB_SHNDX = 4, 8, 17, 18
_SHN_RESERVED, _SHN_XINDEX = 0xFF00, 0xFFFF
_BINDINGS = {0: "local", 1: "global", 2: "weak", 10: "unique"}
_VISIBILITIES = ("default", "internal", "hidden", "protected")
_SPACING = 0x1000  # between sections, so that an address beside one is in no other


class Section(NamedTuple):
    name: str
    header: SectionHeader
    data: bytes  # empty for zeros and for device code
    holds_device_code: bool

    @property
    def is_loaded(self) -> bool:
        return bool(self.header.flags & SH_FLAGS.SHF_ALLOC)

    @property
    def is_code(self) -> bool:
        return bool(self.header.flags & SH_FLAGS.SHF_EXECINSTR)


class Symbol(NamedTuple):
    name: str
    kind: int
    linkage: str
    section: int  # 0 if it is in none
    address: int
    size: int


class Relocation(NamedTuple):
    section: int
    address: int
    kind: int
    symbol: Symbol
    addend: int


class HostFile:
    def __init__(self, data: bytes, name: str) -> None:
        # wavecc makes that symbol weak on purpose.
        self._data = host_object.weaken_cuid(data)
        self._elf = Elf(Region.of_bytes(self._data, name))
        self._table, headers = host_object.section_table(self._data)
        bundles = [*device_code.sections(self._elf), *self._elf.named(fatbin.SECTION)]
        foreign = {section.number for section in bundles}
        self.sections: list[Section] = []
        address = _SPACING
        for number, header in enumerate(headers):
            is_foreign = number in foreign
            size = 0 if is_foreign or header.kind == _SHT_NOBITS else header.size
            contents = self._data[header.offset : header.offset + size]
            placed = header
            if header.flags & SH_FLAGS.SHF_ALLOC:
                placed = header._replace(address=address)
                address += header.size + -header.size % _SPACING + _SPACING
            section_name = self._elf.sections[number].name
            self.sections.append(Section(section_name, placed, contents, is_foreign))

    def outline(self) -> list[object]:
        """Two files with equal outlines differ in nothing but their device code."""
        return [
            (
                name,
                header._replace(address=0, offset=0, size=0 if is_foreign else header.size),
                data,
            )
            for name, header, data, is_foreign in self.sections
        ]

    def with_addresses(self, code: Collection[int] = ()) -> bytes:
        """Returns the file for LLVM's programs. Only the sections in `code` count as code."""
        data = bytearray(self._data)
        for number, (_, header, _, _) in enumerate(self.sections):
            flags = header.flags if number in code else header.flags & ~SH_FLAGS.SHF_EXECINSTR
            at = self._table + number * SECTION_HEADER.size
            SECTION_HEADER.pack_into(data, at, *header._replace(flags=flags))
        return bytes(data)

    def symbols(self) -> list[Symbol]:
        large = b"".join(section.data for section in self._of_kind(_SHT_SYMTAB_SHNDX))
        symbols: list[Symbol] = []
        for table in self._elf.of_type("SHT_SYMTAB"):
            for name, (_, info, other, section, value, size) in self._elf.named_symbols(table):
                number = section if section < _SHN_RESERVED else 0
                if section == _SHN_XINDEX:
                    (number,) = struct.unpack_from("<I", large, 4 * len(symbols))
                linkage = f"{_BINDINGS.get(info >> 4)} {_VISIBILITIES[other & 3]}"
                address = self.sections[number].header.address + value
                symbols.append(Symbol(name, info & 0xF, linkage, number, address, size))
        return symbols

    def relocations(self, symbols: list[Symbol]) -> Iterator[Relocation]:
        """Yields those of the sections that are loaded."""
        for table in self._of_kind(_SHT_RELA):
            number = table.header.info
            if self.sections[number].is_loaded:
                start = self.sections[number].header.address
                for offset, kind, symbol, addend in elf.RELOCATION.iter_unpack(table.data):
                    yield Relocation(number, start + offset, kind, symbols[symbol], addend)

    def groups(self, symbols: list[Symbol]) -> dict[int, str]:
        """Returns the name of the COMDAT group of each section that is in one."""
        return {
            member: symbols[group.header.info].name
            for group in self._of_kind(_SHT_GROUP)
            for (member,) in struct.iter_unpack("<I", group.data[4:])
        }

    def _of_kind(self, kind: int) -> list[Section]:
        return [section for section in self.sections if section.header.kind == kind]
