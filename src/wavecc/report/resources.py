"""Each kernel's registers, memory and occupancy."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecc.binary import kernels
from wavecc.binary.device_code import Image
from wavecc.binary.kernels import Kernel
from wavecc.targets import occupancy, processors
from wavecc.targets.occupancy import Occupancy


class Launch(NamedTuple):
    block_size: int | None = None  # None for the best of all that the kernel allows
    dynamic_lds: int = 0


class Row(NamedTuple):
    name: str
    symbol: str
    target: str
    vgprs: int
    agprs: int
    sgprs: int
    vgpr_spills: int
    sgpr_spills: int
    scratch: int
    lds: int
    max_threads: int
    code_bytes: int
    occupancy: int | None  # None for a processor that we do not know
    limiter: str | None
    max_occupancy: int | None
    dynamic_stack: bool
    wave_size: int
    file: str


def rows(file: str, image: Image, launch: Launch) -> Iterator[Row]:
    """Each row's name is still its symbol."""
    if (image.version or 0) < 3:
        raise image.data.error(f"code objects of version {image.version} are too old to read")
    hardware = processors.hardware_of(image.built_for.partition(":")[0])
    for each in kernels.read(image.data):
        found = _occupancy(hardware, each, launch) if hardware else None
        yield Row(
            name=each.symbol,
            symbol=each.symbol,
            target=image.target,
            vgprs=each.vgprs,
            agprs=each.agprs,
            sgprs=each.sgprs,
            vgpr_spills=each.vgpr_spills,
            sgpr_spills=each.sgpr_spills,
            scratch=each.scratch,
            lds=each.lds,
            max_threads=each.max_threads,
            code_bytes=each.code_bytes,
            occupancy=found.waves if found else None,
            limiter=found.limiter if found else None,
            max_occupancy=hardware.max_waves if hardware else None,
            dynamic_stack=each.dynamic_stack,
            wave_size=each.wave_size,
            file=file,
        )


def _occupancy(hardware: processors.Hardware, kernel: Kernel, launch: Launch) -> Occupancy:
    demand = kernel.demand(launch.dynamic_lds)
    if launch.block_size:
        return occupancy.at_launch(hardware, demand, launch.block_size)
    if launch.dynamic_lds and demand.lds > hardware.lds_per_block:
        return Occupancy(0, occupancy.LDS)
    return occupancy.best_case(hardware, demand)
