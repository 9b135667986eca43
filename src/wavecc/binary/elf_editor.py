"""Shrinking sections of an ELF file. In a linked file, nothing else changes its address."""

import copy
from typing import NamedTuple

from wavecc.binary import Pieces, chunks_of, elf, size_of
from wavecc.binary.elf import SEGMENT_SIZE, Elf, Header, Section

_PAGE, _BLOCK_ALIGNMENT = 4096, 64
# What only the loader reads, and the segments and dynamic tags through which it finds that.
_MOVABLE = ("SHT_NOTE", "SHT_HASH", "SHT_GNU_HASH", "SHT_DYNSYM", "SHT_STRTAB", "SHT_GNU_versym")
_SMALL_SEGMENTS = ("PT_INTERP", "PT_NOTE", "PT_GNU_PROPERTY")
_TABLE_TAGS = (4, 0x6FFFFEF5, 6, 5, 0x6FFFFFF0)  # HASH, GNU_HASH, SYMTAB, STRTAB, VERSYM


class _Edit(NamedTuple):
    start: int
    end: int
    pieces: Pieces


class Editor:
    def __init__(self, file: Elf) -> None:
        self._file = file
        self._edits: list[_Edit] = []
        self._cuts: list[tuple[int, int]] = []  # all from this offset on moves down by this much
        self._header = copy.copy(file.header)
        self._sections = [copy.copy(section.header) for section in file.sections]
        self._segments = file.segments()

    def patch(self, offset: int, data: bytes) -> None:
        self._edits.append(_Edit(offset, offset + len(data), [data]))

    def remove(self, section: Section) -> None:
        """Its row stays, empty, so that no other section changes its number."""
        self.shrink(section, [])
        row = self._sections[section.number]
        row.sh_type, row.sh_name, row.sh_flags = "SHT_NULL", 0, 0

    def shrink(self, section: Section, contents: Pieces) -> None:
        old, size = section.header, size_of(contents)
        if size > old.sh_size:
            raise self._file.data.error(f"the section {section.name} would grow")
        self._sections[section.number].sh_size = size
        start, end = old.sh_offset + size, old.sh_offset + old.sh_size
        self._edits.append(_Edit(old.sh_offset, start, contents))
        holder = next((row for row in self._segments if _loads(row, old.sh_offset)), None)
        if holder:
            self._cut_from_segment(holder, start, end)
        else:
            later = (row.sh_addralign for row in self._sections if row.sh_offset >= end)
            alignment = _PAGE if self._segments else min(max([8, *later]), _PAGE)
            self._cut(start, start + (end - start) % alignment, end)

    def result(self) -> Pieces:
        header, layouts, data = self._header, elf.layouts(), self._file.data
        for row in self._sections:
            row.sh_offset = self._moved(row.sh_offset)
        for segment in self._segments:
            moved = self._moved(segment.p_offset)
            if segment.p_align > _PAGE and (segment.p_offset - moved) % segment.p_align:
                segment.p_align = _PAGE  # its offset must match its address modulo this
            segment.p_offset = moved
        tables = [
            _table(header.e_shoff, layouts.Elf_Shdr, self._sections),
            _table(header.e_phoff, layouts.Elf_Phdr, self._segments),
        ]
        header.e_shoff, header.e_phoff = self._moved(header.e_shoff), self._moved(header.e_phoff)
        header.e_phnum = len(self._segments)
        pieces: Pieces = []
        position = 0
        edits = (*self._edits, *tables, _table(0, layouts.Elf_Ehdr, [header]))
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            if start < position and start < end:
                raise data.error("its parts overlap, so it cannot be rewritten")
            pieces += [data.span(position, max(start, position)), *new]
            position = max(position, end)
        return [*pieces, data.span(position, data.size)]

    def _cut(self, free: int, start: int, end: int) -> None:
        """Zeroes the file from `free` to `start`, and leaves out what follows up to `end`."""
        self._edits.append(_Edit(free, end, [bytes(start - free)]))
        self._cuts.append((end, end - start))

    def _moved(self, offset: int) -> int:
        return offset - sum(size for start, size in self._cuts if offset >= start)

    def _cut_from_segment(self, head: Header, start: int, end: int) -> None:
        """Splits the segment around the free pages."""
        tail, skipped = copy.copy(head), end - head.p_offset
        for field in ("p_offset", "p_vaddr", "p_paddr"):
            tail[field] += skipped
        tail.p_filesz, tail.p_memsz = head.p_filesz - skipped, head.p_memsz - skipped
        if min(tail.p_filesz, tail.p_memsz) < 0:
            raise self._file.data.error("a section ends past its segment")
        block = self._in_the_way() if tail.p_memsz else range(0)
        refuge = start + (block.start - start) % _BLOCK_ALIGNMENT
        used = refuge + len(block) if block else start
        pages = (end - used) // _PAGE * _PAGE
        if pages <= 0:
            self._cut(start, end, end)
            return
        if block:
            self.patch(start, bytes(refuge - start))
            self._move(block, refuge, head.p_vaddr + refuge - head.p_offset)
        self._cut(used, end - pages, end)
        head.p_filesz = head.p_memsz = used - head.p_offset
        if tail.p_memsz:
            self._segments.insert(self._segments.index(head) + 1, tail)
        for segment in self._segments:
            if segment.p_type == "PT_PHDR":
                segment.p_filesz = segment.p_memsz = len(self._segments) * SEGMENT_SIZE

    def _in_the_way(self) -> range:
        """Returns what must move for the table of segments to gain a row.

        The table itself stays, as GNU strip silently ruins a file that has it elsewhere.
        """
        start = self._header.e_phoff + len(self._segments) * SEGMENT_SIZE
        end = start + SEGMENT_SIZE
        parts = [(row.sh_offset, row.sh_size) for row in self._sections]
        parts += [(e.p_offset, e.p_filesz) for e in self._segments if e.p_type in _SMALL_SEGMENTS]
        for offset, size in sorted(parts):
            if start <= offset < end:
                end = max(end, offset + size)
        for section, row in zip(self._file.sections, self._sections, strict=True):
            movable = row.sh_type in _MOVABLE or section.name == ".interp"
            if start <= row.sh_offset < end and not movable:
                raise self._file.data.error(f"{section.name} leaves no room for another segment")
        return range(start, end)

    def _move(self, block: range, offset: int, address: int) -> None:
        data = bytearray(self._file.data.read(block.start, len(block), "the loader's tables"))
        for start, end, pieces in (edit for edit in self._edits if edit.start in block):
            data[start - block.start : end - block.start] = b"".join(chunks_of(pieces))
        self._edits = [edit for edit in self._edits if edit.start not in block]
        self.patch(offset, bytes(data))
        addresses = {}
        for row in (row for row in self._sections if row.sh_offset in block):
            within = row.sh_offset - block.start
            addresses[row.sh_addr] = address + within
            row.sh_offset, row.sh_addr = offset + within, address + within
        for segment in self._segments:
            if segment.p_type in _SMALL_SEGMENTS and segment.p_offset in block:
                within = segment.p_offset - block.start
                segment.p_offset = offset + within
                segment.p_vaddr = segment.p_paddr = address + within
        for table in self._file.of_type("SHT_DYNAMIC"):
            for number, (tag, value) in enumerate(self._file.dynamic_entries(table)):
                if tag in _TABLE_TAGS and value in addresses:
                    entry = elf.DYNAMIC.pack(tag, addresses[value])
                    self.patch(table.header.sh_offset + number * len(entry), entry)


def _loads(segment: Header, offset: int) -> bool:
    return bool(segment.p_type == "PT_LOAD" and 0 <= offset - segment.p_offset < segment.p_filesz)


def _table(offset: int, layout: Header, rows: list[Header]) -> _Edit:
    data = b"".join(map(layout.build, rows))
    return _Edit(offset, offset + len(data), [data])
