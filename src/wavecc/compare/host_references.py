"""The addresses that the host's code and data hold, and what each of them points to.

A relocation gives a local target as a place in a section, less the rest of the instruction. A
call within one section has no relocation at all. Both need the disassembler.
"""

import bisect
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary import elf
from wavecc.compare.host_file import STT_SECTION, HostFile, Relocation, Symbol
from wavecc.compare.places import Extent, Places
from wavecc.toolchain import llvm_programs
from wavecc.toolchain.llvm_install import Llvm

PC32, PLT32 = 2, 4

_PC_RELATIVE = (PC32, PLT32, 9, 41, 42)  # the last are the kinds of GOTPCREL
_WITH_TARGET = re.compile(r"(?m)^ *(\w+): ([0-9a-f ]+)\t.*(?:\t|# )0x(\w+) <")


class Reference(NamedTuple):
    address: int
    kind: int  # of the relocation
    target: int | str  # an address, or the name of a symbol that other files can see
    addend: int = 0
    width: int = 0  # of the bytes that hold the distance, if the assembler has filled it in


class _Instruction(NamedTuple):
    address: int
    data: bytes
    target: int


def find(file: HostFile, symbols: list[Symbol], llvm: Llvm) -> list[Reference]:
    """Returns them in the order of their addresses."""
    relocations = sorted(file.relocations(symbols), key=lambda relocation: relocation.address)
    functions = [symbol for symbol in symbols if symbol.kind == elf.STT_FUNC and symbol.section]
    counts = Counter(section for section, _ in {(f.section, f.address) for f in functions})
    unclear = {section for section, count in counts.items() if count > 1}
    unclear |= {each.section for each in relocations if each.symbol.kind == STT_SECTION}
    extents = Places(Extent(f.address, f.address + f.size, f.name) for f in functions if f.size)
    relocated = [relocation.address for relocation in relocations]
    references, ends = [], {}
    for instruction in _instructions(file, unclear, llvm):
        end = instruction.address + len(instruction.data)
        index = bisect.bisect_left(relocated, instruction.address)
        if index < len(relocated) and relocated[index] < end:
            ends[relocated[index]] = end
        elif extents.find(instruction.address) != extents.find(instruction.target):
            references.append(_filled_in(instruction))
    references += (_relocated(each, ends.get(each.address)) for each in relocations)
    return sorted(references, key=lambda reference: reference.address)


def _instructions(file: HostFile, sections: set[int], llvm: Llvm) -> Iterator[_Instruction]:
    """Yields those with an operand that is relative to their own address."""
    data = file.with_addresses(code=sections)
    for text in llvm_programs.paragraphs(
        llvm, llvm_programs.DISASSEMBLER, ("--disassemble",), data
    ):
        for address, encoding, target in _WITH_TARGET.findall(text):
            yield _Instruction(int(address, 16), bytes.fromhex(encoding), int(target, 16))


def _filled_in(instruction: _Instruction) -> Reference:
    address, data, target = instruction
    distance = (target - address - len(data)) & 0xFFFFFFFF
    offset = data.rfind(distance.to_bytes(4, "little"))
    if offset < 0:
        return Reference(address + len(data) - 1, PC32, target, width=1)
    return Reference(address + offset, PC32, target, width=4)


def _relocated(relocation: Relocation, instruction_end: int | None) -> Reference:
    _, address, kind, symbol, addend = relocation
    if not symbol.section or not symbol.linkage.startswith("local"):
        return Reference(address, kind, symbol.name, addend)
    if symbol.kind != STT_SECTION:
        return Reference(address, kind, symbol.address, addend)
    if instruction_end and kind in _PC_RELATIVE:
        addend += instruction_end - address
    return Reference(address, kind, symbol.address + addend)
