"""64-bit little-endian ELF files, over a region.

The headers are pyelftools's. Its ELFFile trusts the counts and offsets in a file, and takes 50
microseconds for each symbol, so the tables are walked here.
"""

import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.construct import ConstructError
from elftools.elf.enums import ENUM_SH_TYPE_BASE
from elftools.elf.structs import ELFStructs

from wavecc.binary import Region

MAGIC = b"\x7fELF"
SUPPORTED = MAGIC + b"\x02\x01"
SYMBOL, RELOCATION = struct.Struct("<IBBHQQ"), struct.Struct("<QIIq")
DYNAMIC = struct.Struct("<qQ")
SECTION_SIZE, SEGMENT_SIZE = 64, 56
STT_OBJECT, STT_FUNC = 1, 2

_NOTE = struct.Struct("<III")
_NAME_AND_TYPE = struct.Struct("<II")
_MAX_SECTION_NAME, _MAX_NAME = 256, 4096  # longer ones are cut; those of symbols never are
_MAX_SECTIONS = 1 << 20
_EXTENDED_INDEX = 0xFFFF
_HEADER_SIZE = 64

Header = Any  # a pyelftools container, with the field names of the ELF specification


class Section:
    def __init__(self, number: int, name: str, row: bytes) -> None:
        self.number = number
        self.name = name
        self.type = _NAME_AND_TYPE.unpack_from(row)[1]
        self._row = row

    @functools.cached_property
    def header(self) -> Header:
        """Parsing it is slow, and an object can have thousands that we never look at."""
        return layouts().Elf_Shdr.parse(self._row)


class Symbol(NamedTuple):
    name_offset: int
    info: int
    other: int
    section: int
    value: int
    size: int


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int


@functools.cache
def layouts() -> Any:
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


class Elf:
    def __init__(self, data: Region) -> None:
        if not data.starts_with(SUPPORTED):
            raise data.error("it is not a 64-bit little-endian ELF file")
        self.data = data
        self.header = self._table(layouts().Elf_Ehdr, _HEADER_SIZE, 0, 1, "the ELF header")[0]
        self.sections = self._sections()

    @property
    def is_linked(self) -> bool:
        return self.header.e_type in ("ET_EXEC", "ET_DYN")

    def segments(self) -> list[Header]:
        place, count = self.header.e_phoff, self.header.e_phnum
        return self._table(layouts().Elf_Phdr, SEGMENT_SIZE, place, count, "the table of segments")

    def of_type(self, *types: str) -> list[Section]:
        numbers = [ENUM_SH_TYPE_BASE[name] for name in types]
        return self.disjoint([section for section in self.sections if section.type in numbers])

    def named(self, name: str) -> list[Section]:
        return self.disjoint([section for section in self.sections if section.name == name])

    def disjoint(self, sections: list[Section]) -> list[Section]:
        """Sections that share their bytes could make a small file cost any amount of work."""
        if sum(self.contents(section).size for section in sections) > self.data.size:
            raise self.data.error("its sections overlap")
        return sections

    def contents(self, section: Section) -> Region:
        name = f"section {section.name or section.number}"
        if section.header.sh_type == "SHT_NOBITS":
            return self.data.part(0, 0, name)
        return self.data.part(section.header.sh_offset, section.header.sh_size, name)

    def linked(self, section: Section) -> Section:
        if section.header.sh_link >= len(self.sections):
            raise self.data.error(f"section {section.name} refers to one that does not exist")
        return self.sections[int(section.header.sh_link)]

    def symbols(self, table: Section) -> Iterator[Symbol]:
        return map(Symbol._make, self._rows(SYMBOL, table))

    def named_symbols(self, table: Section, *types: int) -> Iterator[tuple[str, Symbol]]:
        """Yields the symbols of the given types, or all."""
        names = self.contents(self.linked(table))
        allowance = 16 * names.size + _MAX_NAME  # names may share their tails, but not endlessly
        for row in self._rows(SYMBOL, table):
            if not types or row[1] & 0xF in types:
                symbol = Symbol._make(row)
                name = names.text(symbol.name_offset, allowance + 1)
                if (allowance := allowance - len(name)) < 0:
                    raise names.error("its names overlap")
                yield name.decode(errors="replace"), symbol

    def relocations(self, table: Section) -> Iterator[Relocation]:
        return map(Relocation._make, self._rows(RELOCATION, table))

    def dynamic_entries(self, table: Section) -> Iterator[tuple[int, int]]:
        return self._rows(DYNAMIC, table)

    def dynamic_names(self, tag: int) -> list[str]:
        """Returns the texts of the dynamic section's entries with this tag."""
        return [
            self.contents(self.linked(table)).text(value, _MAX_NAME).decode(errors="replace")
            for table in self.of_type("SHT_DYNAMIC")
            for entry_tag, value in self.dynamic_entries(table)
            if entry_tag == tag
        ]

    def notes(self, owner: bytes, kind: int) -> Iterator[Region]:
        for data in map(self.contents, self.of_type("SHT_NOTE")):
            position = 0
            while position < data.size:
                name_size, size, note_kind = data.unpack(_NOTE, position, "a note's header")
                name = data.part(position + _NOTE.size, name_size, "a note's owner")
                start = position + _NOTE.size + name_size + -name_size % 4
                body = data.part(start, size, f"the note at byte {position}")
                if note_kind == kind and name.text(0, _MAX_NAME) == owner:
                    yield body
                position = start + size + -size % 4

    def _rows(self, layout: struct.Struct, table: Section) -> Iterator[tuple[Any, ...]]:
        data = self.contents(table)
        if data.size % layout.size:
            raise data.error("it ends in the middle of an entry")
        for chunk in data.chunks(layout.size << 16):
            yield from layout.iter_unpack(chunk)

    def _sections(self) -> list[Section]:
        place, what = self.header.e_shoff, "the table of sections"
        if not place:
            return []
        count, index = self.header.e_shnum, self.header.e_shstrndx
        if not count or index == _EXTENDED_INDEX:  # the first row holds what the header cannot
            first = Section(0, "", self.data.read(place, SECTION_SIZE, what)).header
            count = count or first.sh_size
            index = first.sh_link if index == _EXTENDED_INDEX else index
        if count > _MAX_SECTIONS:
            raise self.data.error(f"it claims {count} sections, and the limit is {_MAX_SECTIONS}")
        table = self.data.read(place, count * SECTION_SIZE, what)
        rows = [table[at : at + SECTION_SIZE] for at in range(0, len(table), SECTION_SIZE)]
        if index >= count:
            raise self.data.error(f"the names of its {count} sections are in section {index}")
        names = self.contents(Section(index, "", rows[index]))
        starts = (_NAME_AND_TYPE.unpack_from(row)[0] for row in rows)
        texts = (names.text(start, _MAX_SECTION_NAME).decode("latin-1") for start in starts)
        return list(map(Section, range(count), texts, rows))

    def _table(self, layout: Any, size: int, offset: int, count: int, what: str) -> list[Header]:
        data = self.data.read(offset, count * size, what)
        try:
            return [layout.parse(data[at : at + size]) for at in range(0, len(data), size)]
        except ConstructError:
            raise self.data.error(f"{what} is damaged") from None
