"""This module says how many waves of a kernel fit on one SIMD, and what keeps out more.

On NVIDIA's GPUs it counts the warps of a whole multiprocessor, as their calculator does.
"""

import functools
from typing import NamedTuple

from wavecc.targets import multiprocessors, processors
from wavecc.targets.multiprocessors import Multiprocessor
from wavecc.targets.processors import Hardware

NONE, VGPRS, SGPRS, LDS = "none", "vgprs", "sgprs", "lds"
BLOCK_SIZE, WAVES_PER_EU, LAUNCH_BOUND = "block_size", "waves_per_eu", "launch_bound"


class Demand(NamedTuple):
    wave_size: int
    cu_mode: bool
    vgprs: int  # with the AGPRs
    vgpr_blocks: int  # as the kernel descriptor has them: padded, if few waves are to fit
    sgprs: int
    lds: int
    min_threads: int
    max_threads: int
    barriers: int = 0  # CUDA's named ones

    @staticmethod
    def of(kernel: object, dynamic_lds: int = 0) -> "Demand":
        demand = Demand._make([getattr(kernel, name) for name in Demand._fields])
        return demand._replace(lds=demand.lds + dynamic_lds) if dynamic_lds else demand


class Occupancy(NamedTuple):
    waves: int
    limiter: str


class _SimdGroup(NamedTuple):
    """These SIMDs can share a block, in the kernel's wave size and mode."""

    hardware: Hardware
    simds: int

    @property
    def slots(self) -> int:
        return self.hardware.max_waves * self.simds

    def waves_in(self, threads: int) -> int:
        return _divide_up(max(threads, 1), self.hardware.wave_size)

    def blocks(self, threads: int, lds: int) -> int:
        waves = self.waves_in(threads)
        fitting = min(self.hardware.lds_pool // max(lds, 1), self.slots // waves)
        return fitting if waves == 1 else min(fitting, self.hardware.barriers)


def hardware_of(processor: str) -> Hardware | Multiprocessor | None:
    return processors.hardware_of(processor) or multiprocessors.of(processor)


def of(hardware: Hardware | Multiprocessor, demand: Demand, threads: int | None) -> Occupancy:
    """Returns the occupancy in blocks of so many threads, or else the best."""
    if isinstance(hardware, Multiprocessor):
        return _of_warps(hardware, demand, threads) if threads else _most_warps(hardware, demand)
    if threads:
        return at_launch(hardware, demand, threads)
    return Occupancy(0, LDS) if demand.lds > hardware.lds_per_block else best_case(hardware, demand)


@functools.lru_cache(maxsize=4096)
def best_case(hardware: Hardware, demand: Demand) -> Occupancy:
    """Returns the best over all block sizes that the kernel allows, with LDS in granules."""
    group = _group(hardware, demand)
    fewest, most = demand.min_threads, demand.max_threads
    limits = {
        NONE: hardware.max_waves,
        BLOCK_SIZE: _over_all_sizes(group, fewest, most, 0),
        LDS: _over_all_sizes(group, fewest, most, _allocated(hardware, demand.lds)),
        **_by_registers(group.hardware, demand),
    }
    limiter = min(limits, key=limits.__getitem__)
    waves = limits[limiter]
    if limiter == WAVES_PER_EU:
        # The metadata has no least block size, but LLVM pads the registers to suit a fixed one.
        # In doing so, it ignores the granule.
        for name, lds in ((LDS, demand.lds), (BLOCK_SIZE, 0)):
            if _over_all_sizes(group, most, most, lds) == waves:
                limiter = name
    return Occupancy(waves, limiter)


def at_launch(hardware: Hardware, demand: Demand, threads: int) -> Occupancy:
    """Returns the occupancy with whole blocks and granules, or 0 if the launch would fail."""
    if not demand.min_threads <= threads <= demand.max_threads:
        return Occupancy(0, LAUNCH_BOUND)
    if demand.lds > hardware.lds_per_block:
        return Occupancy(0, LDS)
    group = _group(hardware, demand)
    lds = _allocated(hardware, demand.lds)
    waves = group.waves_in(threads)
    blocks = {BLOCK_SIZE: group.blocks(threads, 0), LDS: group.blocks(threads, lds)}
    for name, limit in _by_registers(group.hardware, demand).items():
        blocks[name] = limit * group.simds // waves
    limiter = min(blocks, key=blocks.__getitem__)
    fitting = _divide_up(blocks[limiter] * waves, group.simds)
    return Occupancy(fitting, NONE if fitting == hardware.max_waves else limiter)


def block_sizes(demand: Demand) -> tuple[int, ...]:
    """Returns the largest size that it allows for each number of waves in a block."""
    bound = min(demand.max_threads, processors.MAX_THREADS)
    whole_waves = range(demand.wave_size, bound, demand.wave_size)
    return (*(size for size in whole_waves if size >= demand.min_threads), bound)


def _of_warps(hardware: Multiprocessor, demand: Demand, threads: int) -> Occupancy:
    if not demand.min_threads <= threads <= min(demand.max_threads, processors.MAX_THREADS):
        return Occupancy(0, LAUNCH_BOUND)
    warps = _divide_up(threads, multiprocessors.WARP_SIZE)
    blocks = {
        BLOCK_SIZE: hardware.blocks_by_size(warps, demand.barriers),
        LDS: hardware.blocks_by_lds(demand.lds),
        VGPRS: hardware.blocks_by_registers(warps, demand.vgprs),
    }
    limiter = min(blocks, key=blocks.__getitem__)
    fitting = blocks[limiter] * warps
    return Occupancy(fitting, NONE if fitting == hardware.max_waves else limiter)


@functools.lru_cache(maxsize=4096)
def _most_warps(hardware: Multiprocessor, demand: Demand) -> Occupancy:
    def best(asked: Demand) -> int:
        return max(_of_warps(hardware, asked, size).waves for size in block_sizes(asked))

    if (warps := best(demand)) == hardware.max_waves:
        return Occupancy(warps, NONE)
    if best(demand._replace(lds=0)) > warps:
        return Occupancy(warps, LDS)
    return Occupancy(warps, VGPRS if best(demand._replace(lds=0, vgprs=0)) > warps else BLOCK_SIZE)


def least_waves(hardware: Hardware, wave_size: int, cu_mode: bool, threads: int) -> int:
    """Returns the waves that one block of this size puts on each SIMD."""
    group = _group(hardware, Demand(wave_size, cu_mode, 0, 0, 0, 0, threads, threads))
    return _divide_up(group.waves_in(threads), group.simds)


def vgpr_budget(hardware: Hardware, demand: Demand, waves: int) -> int:
    """Returns the most that LLVM gives to a thread, if so many waves are to fit on a SIMD."""
    hardware = _group(hardware, demand).hardware
    granules = hardware.vgprs // waves // hardware.vgpr_granule
    return min(granules * hardware.vgpr_granule, hardware.most_vgprs)


def _allocated(hardware: Hardware, lds: int) -> int:
    return _divide_up(lds, hardware.lds_granule) * hardware.lds_granule


def _group(hardware: Hardware, demand: Demand) -> _SimdGroup:
    if demand.wave_size > hardware.wave_size:
        hardware = hardware._replace(
            wave_size=demand.wave_size,
            vgprs=hardware.vgprs // 2,
            vgpr_granule=hardware.vgpr_granule // 2,
            vgpr_code=hardware.vgpr_code // 2,
        )
    if hardware.has_wgp and demand.cu_mode:
        half = hardware._replace(lds_pool=hardware.lds_pool // 2, barriers=hardware.barriers // 2)
        return _SimdGroup(half, 2)
    return _SimdGroup(hardware, 4)


def _by_registers(hardware: Hardware, demand: Demand) -> dict[str, int]:
    def by_vgprs(count: int) -> int:
        granules = _divide_up(max(count, 1), hardware.vgpr_granule)
        return _within(hardware.vgprs // (granules * hardware.vgpr_granule), hardware)

    return {
        VGPRS: by_vgprs(demand.vgprs),
        SGPRS: hardware.max_waves - sum(demand.sgprs > step for step in hardware.sgpr_steps),
        WAVES_PER_EU: by_vgprs(demand.vgpr_blocks * hardware.vgpr_code),
    }


@functools.lru_cache(maxsize=1024)
def _over_all_sizes(group: _SimdGroup, fewest: int, most: int, lds: int) -> int:
    small, large = group.waves_in(fewest), group.waves_in(most)
    small_blocks = group.blocks(fewest, lds)
    waves = large * group.blocks(most, lds)
    if waves < small * small_blocks:  # many small blocks do better, each grown as far as it can
        growth = min(group.slots // small_blocks - small, large - small)
        waves = small_blocks * (small + growth)
    return _within(_divide_up(waves, group.simds), group.hardware)


def _within(waves: int, hardware: Hardware) -> int:
    return max(1, min(waves, hardware.max_waves))


def _divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)
