"""All that the loader takes from an AMDGPU code object."""

from collections.abc import Iterator
from typing import NamedTuple

from elftools.elf.constants import SH_FLAGS

from wavecc.binary import Region, elf, metadata
from wavecc.binary.elf import Elf
from wavecc.binary.metadata import KERNELS, Metadata

_BINDINGS = {0: "local", 1: "global", 2: "weak"}
_VISIBILITIES = ("default", "internal", "hidden", "protected")


class LoadedSection(NamedTuple):
    name: str
    address: int
    size: int
    data: bytes  # empty if the loader fills it with zeros
    is_code: bool


class LoadedSymbol(NamedTuple):
    name: str
    address: int
    size: int
    linkage: str


class Reference(NamedTuple):
    address: int
    width: int
    target: int | str  # an address, or the name of something that the loader looks up


class CodeObject(NamedTuple):
    flags: int  # the processor and its features
    abi_version: int
    sections: tuple[LoadedSection, ...]  # those with code or data to load
    symbols: tuple[LoadedSymbol, ...]  # functions and variables
    relocations: tuple[Reference, ...]
    kernels: dict[str, Metadata]  # by the name of the kernel's function
    metadata: Metadata  # all that is not about one kernel


def read(data: Region, with_arguments: bool = True) -> CodeObject:
    code = Elf(data)
    if code.header.e_machine != "EM_AMDGPU" or not code.is_linked:
        raise data.error("it is not a linked AMDGPU code object")
    notes = list(metadata.notes(code, with_arguments))
    return CodeObject(
        flags=code.header.e_flags,
        abi_version=code.header.e_ident.EI_ABIVERSION,
        sections=tuple(_sections(code)),
        symbols=tuple(_symbols(code)),
        relocations=tuple(_relocations(code)),
        kernels={kernel[".name"]: kernel for note in notes for kernel in note.get(KERNELS, ())},
        metadata={key: note[key] for note in notes for key in note if key != KERNELS},
    )


def count_functions(data: Region) -> int:
    """Kernels count too. The object need not be linked."""
    code = Elf(data)
    tables = code.of_type("SHT_SYMTAB")
    return sum(1 for table in tables for _ in code.named_symbols(table, elf.STT_FUNC))


def _sections(code: Elf) -> Iterator[LoadedSection]:
    for section in code.of_type("SHT_PROGBITS", "SHT_NOBITS", "SHT_INIT_ARRAY", "SHT_FINI_ARRAY"):
        header = section.header
        if header.sh_flags & SH_FLAGS.SHF_ALLOC:
            data = code.contents(section).head(header.sh_size)
            is_code = bool(header.sh_flags & SH_FLAGS.SHF_EXECINSTR)
            yield LoadedSection(section.name, header.sh_addr, header.sh_size, data, is_code)


def _symbols(code: Elf) -> Iterator[LoadedSymbol]:
    for table in code.of_type("SHT_SYMTAB") or code.of_type("SHT_DYNSYM"):
        for name, symbol in code.named_symbols(table, elf.STT_FUNC, elf.STT_OBJECT):
            if symbol.size:
                linkage = f"{_BINDINGS.get(symbol.info >> 4)} {_VISIBILITIES[symbol.other & 3]}"
                yield LoadedSymbol(name, symbol.value, symbol.size, linkage)


def _relocations(code: Elf) -> Iterator[Reference]:
    for table in code.of_type("SHT_RELA"):
        if table.header.sh_flags & SH_FLAGS.SHF_ALLOC:
            names = dict(enumerate(name for name, _ in code.named_symbols(code.linked(table))))
            for offset, kind, symbol, addend in code.relocations(table):
                # The loader adds the addend to a symbol's address, or else to the object's own.
                name = names.get(symbol)
                yield Reference(offset, 8, f"{name}+{addend} ({kind})" if name else addend)
