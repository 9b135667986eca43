"""Keeping a host file's pointers right when its bundles move within their section."""

import struct
from collections.abc import Mapping

from wavecc.binary import elf
from wavecc.binary.elf import Elf, Section
from wavecc.binary.elf_editor import Editor

_WRAPPERS = ".hipFatBinSegment"
_WRAPPER = struct.Struct("<8xQ8x")  # what the host registers: a magic, then the bundle's address
_POINTER, _POINTER_OFFSET = struct.Struct("<Q"), 8
_R_X86_64_RELATIVE = 8


class Pointers:
    """`moves` gives each bundle's new offset in the section by its old one."""

    def __init__(self, host: Elf, section: Section, moves: Mapping[int, int]) -> None:
        self._host = host
        self._section = section
        self._moves = moves
        self._base = section.header.sh_addr if host.is_linked else 0
        self._followed: set[int] = set()

    def update(self, editor: Editor) -> None:
        """Refuses the file unless it finds a pointer to every bundle that moves, and no other."""
        if all(old == new for old, new in self._moves.items()):
            return
        host = self._host
        if host.header.e_machine != "EM_X86_64":
            raise host.data.error("only x86-64 files with several bundles can be rewritten")
        tables = host.of_type("SHT_SYMTAB", "SHT_DYNSYM")
        values = {table.number: self._update_symbols(table, editor) for table in tables}
        for table in host.of_type("SHT_RELA"):
            self._update_relocations(table, values.get(table.header.sh_link, {}), editor)
        if host.is_linked:
            for wrappers in host.disjoint([s for s in host.sections if s.name == _WRAPPERS]):
                self._update_wrappers(wrappers, editor)
        for old, new in self._moves.items():
            if old != new and old not in self._followed:
                raise host.data.error(f"nothing known points to its bundle at byte {old}")

    def _update_symbols(self, table: Section, editor: Editor) -> dict[int, int]:
        """Returns the old values of those in the section, by their number."""
        values = {}
        for number, symbol in enumerate(self._host.symbols(table)):
            if symbol.section == self._section.number:
                values[number] = symbol.value
                row = elf.SYMBOL.pack(*symbol._replace(value=self._moved(symbol.value), size=0))
                editor.patch(table.header.sh_offset + number * len(row), row)
        return values

    def _update_relocations(self, table: Section, values: dict[int, int], editor: Editor) -> None:
        for number, each in enumerate(self._host.relocations(table)):
            if each.symbol in values:
                addend = self._follow(values[each.symbol] + each.addend)
                addend -= self._moved(values[each.symbol])
            elif each.type == _R_X86_64_RELATIVE and self._is_inside(each.addend):
                addend = self._follow(each.addend)
            else:
                continue
            row = elf.RELOCATION.pack(*each._replace(addend=addend))
            editor.patch(table.header.sh_offset + number * len(row), row)

    def _update_wrappers(self, wrappers: Section, editor: Editor) -> None:
        """With packed relocations, or at a fixed address, the pointer itself is all there is."""
        data = self._host.contents(wrappers)
        for offset in range(0, data.size, _WRAPPER.size):
            (address,) = data.unpack(_WRAPPER, offset, "a wrapper")
            if self._is_inside(address):
                place = wrappers.header.sh_offset + offset + _POINTER_OFFSET
                editor.patch(place, _POINTER.pack(self._follow(address)))

    def _is_inside(self, address: int) -> bool:
        return bool(0 <= address - self._base < self._section.header.sh_size)

    def _follow(self, address: int) -> int:
        self._followed.add(address - self._base)
        return self._moved(address)

    def _moved(self, address: int) -> int:
        if address - self._base not in self._moves:
            raise self._host.data.error("something points into the middle of its device code")
        return int(self._base + self._moves[address - self._base])
