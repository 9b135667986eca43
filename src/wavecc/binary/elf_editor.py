"""Shrinking sections of an ELF file. In a linked file, nothing else changes its address."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary import elf, region
from wavecc.binary.elf import Elf, Header, Section
from wavecc.binary.region import Pieces

_PAGE = 4096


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
        self._sections = [copy.copy(each.header) for each in file.sections]
        self._segments = file.segments()

    def patch(self, offset: int, data: bytes) -> None:
        self._edits.append(_Edit(offset, offset + len(data), [data]))

    def remove(self, section: Section) -> None:
        """Its row stays, empty, so that no other section changes its number."""
        self.shrink(section, [])
        row = self._sections[section.number]
        row.sh_type, row.sh_name, row.sh_flags = "SHT_NULL", 0, 0

    def shrink(self, section: Section, contents: Pieces) -> None:
        old, size = section.header, region.size_of(contents)
        if size > old.sh_size:
            raise self._file.data.error(f"the section {section.name} would grow")
        self._sections[section.number].sh_size = size
        start, end = old.sh_offset + size, old.sh_offset + old.sh_size
        self._edits.append(_Edit(old.sh_offset, start, contents))
        holder = next((each for each in self._segments if _loads(each, old.sh_offset)), None)
        if holder:
            self._cut_from_segment(holder, start, end)
        else:
            later = (each.sh_addralign for each in self._sections if each.sh_offset >= end)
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
        """Zero the file from `free` to `start`, and leave out what follows up to `end`."""
        self._edits.append(_Edit(free, end, [bytes(start - free)]))
        self._cuts.append((end, end - start))

    def _moved(self, offset: int) -> int:
        return offset - sum(size for start, size in self._cuts if offset >= start)

    def _cut_from_segment(self, head: Header, start: int, end: int) -> None:
        """Split the segment around the free pages. That takes one more row in the table."""
        spare = next(self._spare_segments(), None)
        table = start + -start % 8
        row_size = elf.layouts().Elf_Phdr.sizeof()
        used = start if spare else table + (len(self._segments) + 1) * row_size
        pages = (end - used) // _PAGE * _PAGE
        if pages <= 0:
            self._cut(start, end, end)
            return
        self._cut(used, end - pages, end)
        if spare:
            self._segments.remove(spare)
        else:
            self.patch(start, bytes(table - start))
            self._move_segment_table(head, table, used - table)
        tail, skipped = copy.copy(head), end - head.p_offset
        for field in ("p_offset", "p_vaddr", "p_paddr"):
            tail[field] += skipped
        tail.p_filesz, tail.p_memsz = head.p_filesz - skipped, head.p_memsz - skipped
        if tail.p_filesz < 0:
            raise self._file.data.error("a section ends past its segment")
        head.p_filesz = head.p_memsz = used - head.p_offset
        empty = copy.copy(tail)
        empty.p_type = "PT_NULL"
        self._segments.insert(self._segments.index(head) + 1, tail if tail.p_memsz else empty)

    def _spare_segments(self) -> Iterator[Header]:
        """Rows that loading does not need, the least useful first. Notes stay as sections."""
        properties = [each.p_offset for each in self._segments if each.p_type == "PT_GNU_PROPERTY"]
        notes = [each for each in self._segments if each.p_type == "PT_NOTE"]
        yield from (each for each in self._segments if each.p_type == "PT_NULL")
        yield from (each for each in notes if each.p_offset in properties)
        yield from reversed(notes)

    def _move_segment_table(self, holder: Header, offset: int, size: int) -> None:
        self._header.e_phoff = offset
        for segment in self._segments:
            if segment.p_type == "PT_PHDR":
                segment.p_offset, segment.p_filesz, segment.p_memsz = offset, size, size
                segment.p_vaddr = segment.p_paddr = holder.p_vaddr + offset - holder.p_offset


def _loads(segment: Header, offset: int) -> bool:
    return bool(segment.p_type == "PT_LOAD" and 0 <= offset - segment.p_offset < segment.p_filesz)


def _table(offset: int, layout: Header, rows: list[Header]) -> _Edit:
    data = b"".join(map(layout.build, rows))
    return _Edit(offset, offset + len(data), [data])
