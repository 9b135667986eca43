"""The kernels of a code object: their metadata, code size and descriptor."""

import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from wavecc.binary import Region, elf, metadata
from wavecc.binary.elf import Elf, Symbol
from wavecc.binary.metadata import Metadata
from wavecc.targets.occupancy import Demand

DESCRIPTOR_SUFFIX = ".kd"

_RESOURCES = struct.Struct("<48xI12x")  # COMPUTE_PGM_RSRC1, in a kernel descriptor
_VGPR_BLOCKS, _WGP_MODE = 0x3F, 1 << 29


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

    def demand(self, dynamic_lds: int = 0) -> Demand:
        return Demand(
            wave_size=self.wave_size,
            cu_mode=not self.wgp_mode,
            vgprs=self.vgprs,
            vgpr_blocks=self.vgpr_blocks,
            sgprs=self.sgprs,
            lds=self.lds + dynamic_lds,
            min_threads=self.min_threads,
            max_threads=self.max_threads,
        )


# In the order of the fields above. Those with no default must be there.
_NUMBERS: dict[str, Any] = {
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
    numbers: list[Any] = list(map(fields.get, _NUMBERS, _NUMBERS.values()))
    max_threads, wave_size = numbers[-2:]
    are_counts = set(map(type, numbers)) == {int} and min(numbers) >= 0
    if not are_counts or not max_threads or wave_size not in (32, 64):
        raise data.error(f"the metadata of the kernel {fields['.name'][:200]} has invalid figures")
    return Kernel._make(
        (
            fields[".name"],
            *numbers,
            max_threads if ".reqd_workgroup_size" in fields else 1,
            bool(fields.get(".uses_dynamic_stack")),
            code_bytes,
            (resources & _VGPR_BLOCKS) + 1,
            bool(resources & _WGP_MODE),
        )
    )
