"""The kernels of a code object: their metadata, code size and descriptor."""

import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from wavecc.binary import Region, elf, metadata
from wavecc.binary.elf import Elf, Symbol
from wavecc.binary.metadata import Metadata

DESCRIPTOR_SUFFIX = ".kd"

_RESOURCES = struct.Struct("<48xI12x")  # COMPUTE_PGM_RSRC1, in a kernel descriptor
_VGPR_BLOCKS, _WGP_MODE = 0x3F, 1 << 29


class Kernel(NamedTuple):
    symbol: str
    vgprs: int
    agprs: int = 0
    sgprs: int = 0
    vgpr_spills: int = 0
    sgpr_spills: int = 0
    scratch: int = 0
    lds: int = 0
    max_threads: int = 0
    wave_size: int = 0
    min_threads: int = 0
    dynamic_stack: bool = False
    code_bytes: int = 0
    vgpr_blocks: int = 0
    cu_mode: bool = False
    is_from_cubin: bool = False  # which leaves at 0 what it does not tell
    barriers: int = 0
    spill_store_bytes: int | None = None  # as ptxas counts them
    spill_load_bytes: int | None = None


# The key of each field in the metadata, and its default. Those with none must be there.
_NUMBERS: dict[str, tuple[str, Any]] = {
    "vgprs": (".vgpr_count", None),
    "agprs": (".agpr_count", 0),
    "sgprs": (".sgpr_count", None),
    "vgpr_spills": (".vgpr_spill_count", 0),
    "sgpr_spills": (".sgpr_spill_count", 0),
    "scratch": (".private_segment_fixed_size", None),
    "lds": (".group_segment_fixed_size", None),
    "max_threads": (".max_flat_workgroup_size", None),
    "wave_size": (".wavefront_size", None),
}


def read(data: Region) -> Iterator[Kernel]:
    code = Elf(data)
    symbols: dict[str, Symbol] = {}
    unread = [*code.of_type("SHT_SYMTAB"), *code.of_type("SHT_DYNSYM")]

    def symbol(name: str) -> Symbol:
        while name not in symbols and unread:  # the short table nearly always has it
            symbols.update(code.named_symbols(unread.pop(), elf.STT_FUNC, elf.STT_OBJECT))
        if name not in symbols:
            raise data.error(f"its metadata names {name[:200]}, but it has no such symbol")
        return symbols[name]

    @functools.cache
    def section(number: int) -> tuple[int, Region]:
        if number >= len(code.sections):
            raise data.error("a kernel descriptor lies in no section")
        return code.sections[number].header.sh_addr, code.contents(code.sections[number])

    for note in metadata.notes(code, with_arguments=False):
        for fields in note.get(metadata.KERNELS, ()):
            name = str(fields.get(".symbol"))
            descriptor, function = symbol(name), symbol(name.removesuffix(DESCRIPTOR_SUFFIX))
            address, holder = section(descriptor.section)
            (resources,) = holder.unpack(_RESOURCES, descriptor.value - address, "a descriptor")
            yield _kernel(fields, function.size, resources, data)


def _kernel(fields: Metadata, code_bytes: int, resources: int, data: Region) -> Kernel:
    numbers = {name: fields.get(key, default) for name, (key, default) in _NUMBERS.items()}
    are_counts = set(map(type, numbers.values())) == {int} and min(numbers.values()) >= 0
    if not are_counts or not numbers["max_threads"] or numbers["wave_size"] not in (32, 64):
        raise data.error(f"the metadata of the kernel {fields['.name'][:200]} has invalid figures")
    return Kernel(
        symbol=fields[".name"],
        min_threads=numbers["max_threads"] if ".reqd_workgroup_size" in fields else 1,
        dynamic_stack=bool(fields.get(".uses_dynamic_stack")),
        code_bytes=code_bytes,
        vgpr_blocks=(resources & _VGPR_BLOCKS) + 1,
        cu_mode=not resources & _WGP_MODE,
        **numbers,
    )
