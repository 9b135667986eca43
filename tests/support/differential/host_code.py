"""The host's part of an object as text, in which the order of definitions does not show."""

import re

from elftools.elf.elffile import ELFFile
from harness import llvm_tool

_FUNCTION = re.compile(r"(?m)^<(.*)>:\n((?:[ \t].*\n)*)")
_PADDING = re.compile(r"(data16 |cs )*(nop|int3)")
# A relocation names a constant without a symbol by a numbered label, or by its place in a section.
_PLACE = re.compile(r"(R_X86_64_\w+\s+)\.\S+")
_ADDRESS = re.compile(r"0x[0-9a-f]+ (?=<)|\s*#.*")


def describe(work, name):
    with open(work / name, "rb") as file:
        elf = ELFFile(file)
        lines = sorted([*_symbols(elf), *_constants(elf)])
    argv = (llvm_tool("llvm-objdump"), "-dr", "--no-leading-addr", "--no-show-raw-insn", name)
    for function, body in sorted(_FUNCTION.findall(work.run(*argv).stdout)):
        lines += [f"{function}: {instruction}" for instruction in _instructions(body)]
    return lines


def _instructions(body):
    for line in body.splitlines():
        instruction = " ".join(_ADDRESS.sub("", _PLACE.sub(r"\1local", line)).split())
        if not _PADDING.match(instruction):
            yield instruction


def _symbols(elf):
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():
        kind, index, size = symbol["st_info"], symbol["st_shndx"], symbol["st_size"]
        if not symbol.name or symbol.name.startswith((".L", "GCC_except_table")):
            continue
        line = f"{symbol.name}: {kind['bind']} {kind['type']} {symbol['st_other']['visibility']}"
        section = elf.get_section(index) if isinstance(index, int) else None
        line += f" in {section.name if section else index}"
        if section and kind["type"] == "STT_OBJECT" and section.name != ".hip_fatbin":
            line += f" holds {section.data()[symbol['st_value'] :][:size].hex()}"
        yield line


def _constants(elf):
    for section in elf.iter_sections():
        if section.name.startswith(".rodata.str"):
            yield from (f"string {text}" for text in section.data().split(b"\0") if text)
        elif section.name.startswith(".rodata.cst"):
            data, width = section.data(), section["sh_entsize"]
            yield from (f"constant {data[at : at + width]}" for at in range(0, len(data), width))
