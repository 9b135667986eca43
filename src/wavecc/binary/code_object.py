"""AMDGPU code objects: their sections, symbols and kernel metadata."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgpack
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import NoteSection, SymbolTableSection

from wavecc.errors import WaveccError

_NT_AMDGPU_METADATA = "32"  # pyelftools gives the name of a type, or else its number
_KERNELS = "amdhsa.kernels"

Metadata = dict[str, Any]


class Section(NamedTuple):
    name: str
    address: int
    size: int
    data: bytes  # empty if the loader fills it with zeros
    is_code: bool


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    linkage: str


class Relocation(NamedTuple):
    """The loader stores a symbol's address plus the addend, or with no symbol the object's own."""

    address: int
    type: int
    symbol: str
    addend: int


class CodeObject(NamedTuple):
    flags: int  # the processor and its features
    abi_version: int
    sections: tuple[Section, ...]  # those with code or data to load
    symbols: tuple[Symbol, ...]  # functions and variables
    relocations: tuple[Relocation, ...]
    kernels: dict[str, Metadata]  # by the name of the kernel's function
    metadata: Metadata  # all that is not about one kernel


def read(data: bytes) -> CodeObject:
    try:
        elf = ELFFile(io.BytesIO(data))
        if elf["e_machine"] != "EM_AMDGPU" or elf["e_type"] != "ET_DYN":
            raise ELFError("it is an ELF file of another kind")
        notes = list(_metadata_notes(elf))  # an object linked from several has one for each
        return CodeObject(
            flags=elf["e_flags"],
            abi_version=elf["e_ident"]["EI_ABIVERSION"],
            sections=tuple(_sections(elf)),
            symbols=tuple(_symbols(elf)),
            relocations=tuple(_relocations(elf)),
            kernels={each[".name"]: each for note in notes for each in note.get(_KERNELS, ())},
            metadata={key: note[key] for note in notes for key in note if key != _KERNELS},
        )
    except (ELFError, ValueError, KeyError, TypeError) as error:
        raise WaveccError(f"the device code is not an AMDGPU code object: {error}") from None


def _metadata_notes(elf: ELFFile) -> Iterator[Metadata]:
    for section in elf.iter_sections():
        for note in section.iter_notes() if isinstance(section, NoteSection) else ():
            if note["n_name"] == "AMDGPU" and str(note["n_type"]) == _NT_AMDGPU_METADATA:
                yield dict(msgpack.unpackb(note["n_descdata"]))


def _sections(elf: ELFFile) -> Iterator[Section]:
    kinds = ("SHT_PROGBITS", "SHT_NOBITS", "SHT_INIT_ARRAY", "SHT_FINI_ARRAY")
    for each in elf.iter_sections():
        if each["sh_flags"] & SH_FLAGS.SHF_ALLOC and each["sh_type"] in kinds:
            data = b"" if each["sh_type"] == "SHT_NOBITS" else each.data()
            is_code = bool(each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
            yield Section(each.name, each["sh_addr"], each["sh_size"], data, is_code)


def _symbols(elf: ELFFile) -> Iterator[Symbol]:
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    for each in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
        if each["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT") and each["st_size"]:
            linkage = f"{each['st_info']['bind']} {each['st_other']['visibility']}"
            yield Symbol(each.name, each["st_value"], each["st_size"], linkage)


def _relocations(elf: ELFFile) -> Iterator[Relocation]:
    section, table = elf.get_section_by_name(".rela.dyn"), elf.get_section_by_name(".dynsym")
    if isinstance(section, RelocationSection) and isinstance(table, SymbolTableSection):
        for each in section.iter_relocations():
            name = table.get_symbol(each["r_info_sym"]).name
            yield Relocation(each["r_offset"], each["r_info_type"], name, each["r_addend"])
