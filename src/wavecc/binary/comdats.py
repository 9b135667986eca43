"""The COMDAT groups of relocatable ELF objects that LLVM has just written."""

import mmap
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.binary.host_object import SECTION_HEADER, section_table

_ALIGNMENT = 0x30  # the offset of sh_addralign
_SHT_GROUP, _SHF_ALLOC = 17, 2


class _Member(NamedTuple):
    group: bytes
    alignment: int
    field: int  # where the file states that


def align_alike(paths: Sequence[str]) -> None:
    """Gives the first copy of each group the greatest alignment that any copy has.

    The linker keeps that one, and an optimiser may have raised the alignment of another.
    """
    first: dict[bytes, tuple[str, _Member]] = {}
    greatest: dict[bytes, int] = {}
    for path in paths:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            for member in _members(data):
                first.setdefault(member.group, (path, member))
                greatest[member.group] = max(member.alignment, greatest.get(member.group, 0))
    for group, (path, member) in first.items():
        if greatest[group] > member.alignment:
            with open(path, "r+b") as patched:
                patched.seek(member.field)
                patched.write(struct.pack("<Q", greatest[group]))


def _members(data: mmap.mmap) -> Iterator[_Member]:
    table, sections = section_table(data)
    for group in sections:
        if group.kind != _SHT_GROUP:
            continue
        symbols = sections[group.link]
        (name,) = struct.unpack_from("<I", data, symbols.offset + group.info * symbols.entry_size)
        start = sections[symbols.link].offset + name
        signature = data[start : data.find(b"\0", start)]
        indices = data[group.offset + 4 : group.offset + group.size]
        for (index,) in struct.iter_unpack("<I", indices):
            if sections[index].flags & _SHF_ALLOC:
                field = table + index * SECTION_HEADER.size + _ALIGNMENT
                yield _Member(signature, sections[index].alignment, field)
