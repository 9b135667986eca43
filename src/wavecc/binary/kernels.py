"""The kernels of a code object: their metadata, code size and descriptor."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgpack

from wavecc.binary import elf
from wavecc.binary.elf import Elf, Section, Symbol
from wavecc.binary.region import Region

KERNELS = "amdhsa.kernels"
DESCRIPTOR_SUFFIX = ".kd"

_NT_AMDGPU_METADATA = 32
_MAX_NOTE, _MAX_LIST = 256 << 20, 1 << 18
_RESOURCES = struct.Struct("<48xI12x")  # COMPUTE_PGM_RSRC1, in a kernel descriptor
_VGPR_BLOCKS, _WGP_MODE = 0x3F, 1 << 29

Metadata = dict[str, Any]


class Kernel(NamedTuple):
    symbol: str
    vgprs: int
    agprs: int
    sgprs: int
    vgpr_spills: int
    sgpr_spills: int
    scratch: int
    lds: int
    max_threads: int
    wave_size: int
    min_threads: int
    dynamic_stack: bool
    code_bytes: int
    vgpr_blocks: int
    wgp_mode: bool


# In the order of the fields above. Those with no default must be there.
_NUMBERS = {
    ".vgpr_count": None,
    ".agpr_count": 0,
    ".sgpr_count": None,
    ".vgpr_spill_count": 0,
    ".sgpr_spill_count": 0,
    ".private_segment_fixed_size": None,
    ".group_segment_fixed_size": None,
    ".max_flat_workgroup_size": None,
    ".wavefront_size": None,
}
_ANY_COUNT = range(1 << 32)
_RANGES = {".wavefront_size": range(32, 65, 32), ".max_flat_workgroup_size": range(1, 1 << 32)}


def notes(code: Elf) -> Iterator[Metadata]:
    """A code object that was linked from several parts has one for each."""
    for note in code.notes(b"AMDGPU", _NT_AMDGPU_METADATA):
        if note.size > _MAX_NOTE:
            raise note.error(f"it has {note.size} bytes, and the limit is {_MAX_NOTE >> 20} MiB")
        try:
            found = msgpack.unpackb(note.head(note.size), max_array_len=min(note.size, _MAX_LIST))
        except (ValueError, TypeError) as error:
            raise note.error(f"its metadata is damaged: {error or 'it nests too deep'}") from None
        listed = found.get(KERNELS, []) if isinstance(found, dict) else None
        if not isinstance(listed, list) or not all(map(_has_name, listed)):
            raise note.error("its metadata is not a list of kernels with names")
        yield found


def symbol_table(code: Elf) -> Section:
    tables = code.of_type("SHT_SYMTAB") or code.of_type("SHT_DYNSYM")
    if not tables:
        raise code.data.error("it has no table of symbols")
    return tables[0]


def read(data: Region) -> Iterator[Kernel]:
    code = Elf(data)
    symbols = dict(code.named_symbols(symbol_table(code), elf.STT_FUNC, elf.STT_OBJECT))
    for note in notes(code):
        for fields in note.get(KERNELS, ()):
            yield _kernel(code, fields, symbols)


def _has_name(fields: object) -> bool:
    return isinstance(fields, dict) and isinstance(fields.get(".name"), str)


def _kernel(code: Elf, fields: Metadata, symbols: dict[str, Symbol]) -> Kernel:
    name = fields[".name"]
    numbers = [fields.get(key, default) for key, default in _NUMBERS.items()]
    for key, number in zip(_NUMBERS, numbers, strict=True):
        if type(number) is not int or number not in _RANGES.get(key, _ANY_COUNT):
            raise code.data.error(f"the kernel {name[:200]} has no valid {key}")
    descriptor_name = str(fields.get(".symbol", name + DESCRIPTOR_SUFFIX))
    descriptor = symbols.get(descriptor_name)
    function = symbols.get(descriptor_name.removesuffix(DESCRIPTOR_SUFFIX))
    if descriptor is None or function is None:
        raise code.data.error(f"the kernel {name[:200]} has metadata but no code")
    resources = _resources(code, descriptor)
    return Kernel._make(
        (
            name,
            *numbers,
            fields[".max_flat_workgroup_size"] if ".reqd_workgroup_size" in fields else 1,
            bool(fields.get(".uses_dynamic_stack")),
            function.size,
            (resources & _VGPR_BLOCKS) + 1,
            bool(resources & _WGP_MODE),
        )
    )


def _resources(code: Elf, descriptor: Symbol) -> int:
    if descriptor.section >= len(code.sections):
        raise code.data.error("a kernel descriptor lies in no section")
    section = code.sections[descriptor.section]
    offset = descriptor.value - section.header.sh_addr
    return int(code.contents(section).unpack(_RESOURCES, offset, "a kernel descriptor")[0])
