"""These curves show how a kernel's occupancy would change with each resource."""

import bisect
import functools
from typing import NamedTuple

from wavecc.targets import occupancy
from wavecc.targets.occupancy import BLOCK_SIZE, LDS, SGPRS, VGPRS, Demand
from wavecc.targets.processors import MAX_THREADS, Hardware

RESOURCES = (VGPRS, SGPRS, LDS)  # each is also a field of a demand

Steps = tuple[tuple[int, int], ...]  # the largest amount that still gives so many waves

_MOST_SGPRS = 112


class OccupancyStep(NamedTuple):
    waves: int
    amounts: dict[str, int]  # the most of each resource that must shrink


class Model(NamedTuple):
    hardware: Hardware
    demand: Demand
    threads: int | None  # None for the best case

    @staticmethod
    def of(hardware: Hardware, demand: Demand, threads: int | None) -> "Model":
        """Returns it without the registers that LLVM reserves only as there are few waves."""
        limiter = occupancy.best_case(hardware, demand).limiter
        if limiter != occupancy.WAVES_PER_EU:
            bare = demand._replace(vgpr_blocks=0)
            is_fixed = occupancy.best_case(hardware, bare) != occupancy.best_case(hardware, demand)
            is_fixed &= limiter in (LDS, BLOCK_SIZE) and not threads
            demand = bare._replace(min_threads=bare.max_threads) if is_fixed else bare
        return Model(hardware, demand, threads)

    def waves(self, **amounts: int) -> int:
        demand = self.demand._replace(**amounts)  # type: ignore[arg-type]
        return occupancy.of(self.hardware, demand, self.threads).waves

    def alone(self, resource: str) -> Steps:
        """Returns the curve that a resource would have if nothing else were in short supply."""
        return _steps(self._without_resources(), resource)

    def by_block_size(self) -> Steps:
        demand, size = self.demand._replace(min_threads=1), self.demand.wave_size
        # Kernels whose registers allow as many waves share a curve.
        for resource in (VGPRS, SGPRS):
            steps = _steps(self._replace(threads=None)._without_resources(1), resource)
            most = next((n for n, _ in steps if n >= getattr(demand, resource)), steps[-1][0])
            demand = demand._replace(**{resource: most})  # type: ignore[arg-type]
        return _by_block_size(self.hardware, demand, size)

    def next_step(self) -> OccupancyStep | None:
        """Returns None if using less would not help."""
        now = self.waves()
        if self._without_resources().waves() <= now:
            return None
        amounts = {}
        for resource in RESOURCES:
            most = max((n for n, waves in self.alone(resource) if waves > now), default=0)
            if most < getattr(self.demand, resource):
                amounts[resource] = most
        return OccupancyStep(self.waves(**amounts), amounts)

    def _without_resources(self, fewest_threads: int | None = None) -> "Model":
        least = fewest_threads or self.demand.min_threads
        demand = self.demand._replace(vgprs=0, sgprs=0, lds=0, min_threads=least)
        return self._replace(demand=demand)


@functools.lru_cache(maxsize=4096)
def _steps(model: Model, resource: str) -> Steps:
    hardware = model.hardware
    top = {VGPRS: hardware.most_vgprs, SGPRS: _MOST_SGPRS, LDS: hardware.lds_per_block}[resource]

    def falling(amount: int) -> int:
        return -model.waves(**{resource: amount})

    steps, amount = [], 0
    while amount <= top:
        level = falling(amount)
        amount = bisect.bisect_right(range(top + 1), level, amount, key=falling)
        steps.append((amount - 1, -level))
    return tuple(steps)


@functools.lru_cache(maxsize=4096)
def _by_block_size(hardware: Hardware, demand: Demand, wave_size: int) -> Steps:
    bound = min(demand.max_threads, MAX_THREADS)
    sizes = (*range(wave_size, bound, wave_size), bound)
    return tuple((size, occupancy.at_launch(hardware, demand, size).waves) for size in sizes)
