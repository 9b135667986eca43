"""These curves show how a kernel's occupancy would change with each resource."""

import bisect
import functools
from typing import NamedTuple

from wavecc.targets import occupancy
from wavecc.targets.multiprocessors import Multiprocessor
from wavecc.targets.occupancy import BLOCK_SIZE, LDS, SGPRS, VGPRS, Demand
from wavecc.targets.processors import Hardware

RESOURCES = (VGPRS, SGPRS, LDS)  # each is also a field of a demand

Steps = tuple[tuple[int, int], ...]  # the largest amount that still gives so many waves

_MOST_SGPRS = 112


class OccupancyStep(NamedTuple):
    waves: int
    amounts: dict[str, int]  # the most of each resource that must shrink


class Model(NamedTuple):
    hardware: Hardware | Multiprocessor
    demand: Demand
    threads: int | None  # None for the best case

    @staticmethod
    def of(hardware: Hardware | Multiprocessor, demand: Demand, threads: int | None) -> "Model":
        """Returns it without the registers that LLVM reserves only as there are few waves."""
        if isinstance(hardware, Multiprocessor):
            return Model(hardware, demand, threads)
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
        waves = self.waves(**amounts)  # each resource may want another block size
        return OccupancyStep(waves, amounts) if waves > now else None

    def _without_resources(self) -> "Model":
        return self._replace(demand=self.demand._replace(vgprs=0, sgprs=0, lds=0))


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
def by_block_size(hardware: Hardware | Multiprocessor, demand: Demand) -> Steps:
    """Returns what `--block-size` would say for each size that the kernel allows."""
    return tuple(
        (x, occupancy.of(hardware, demand, x).waves) for x in occupancy.block_sizes(demand)
    )
