"""The settings that are worth a trial, given what a kernel is short of."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecc.report.resources import LaunchShape, Row
from wavecc.settings import knobs
from wavecc.settings.knobs import Setting
from wavecc.targets import processors
from wavecc.targets.curves import Model
from wavecc.targets.occupancy import LDS, SGPRS, VGPRS
from wavecc.tuner.extraction import ExtractedKernel
from wavecc.tuner.trials import Trial

_USUAL_BLOCK = 256
_FAR_HIGHER = {knobs.INLINE: 100_000, knobs.UNROLL: 3000, "unroll-private": 30_000}

Candidate = tuple[str, Setting]


class Bound(NamedTuple):
    threads: int
    setting: Setting
    ground: str


class Scope(NamedTuple):
    launch: LaunchShape
    by_timing: bool = False  # so any change of the code may help
    assumes_bounds: bool = False  # for advice that names its condition

    def has_room(self, row: Row) -> bool:
        """Whether any setting could rank higher."""
        is_short = row.limiter in (VGPRS, SGPRS, LDS) or _spills(row) or _has_scratch(row)
        return row.occupancy is not None and not row.is_from_cubin and (self.by_timing or is_short)

    def bound(self, extracted: ExtractedKernel) -> Bound | None:
        """`auto` proves it again at each build, so an edit or another file cannot break it."""
        seen = max((each.threads or 0 for each in extracted.launches), default=0)
        stated, bound = self.launch.block_size, None
        if threads := extracted.inference.threads:
            bound = Bound(threads, knobs.AUTO, f"no launch has over {threads} threads")
        elif stated and seen <= stated:
            bound = Bound(stated, stated, "--block-size says that no launch is larger")
        elif self.assumes_bounds and not stated:
            threads = seen or _USUAL_BLOCK
            bound = Bound(threads, threads, f"safe only if no launch has over {threads} threads")
        is_lower = bound and bound.threads < extracted.row.max_threads
        return bound if is_lower and not extracted.unit.states_bound else None

    def unproved_bound(self, extracted: ExtractedKernel, row: Row) -> int | None:
        """Returns a bound that may help, and that only the user's --block-size could allow."""
        if self.by_timing or self.bound(extracted) or not (_spills(row) or _has_scratch(row)):
            return None
        bound = self._replace(assumes_bounds=True).bound(extracted)
        return bound.threads if bound and knobs.BOUND not in extracted.unit.pinned else None

    def candidates(self, extracted: ExtractedKernel, now: Trial) -> list[Candidate]:
        unit = extracted.unit
        options = [*self._attributes(extracted, now.row)]
        if unit.is_alone and unit.job.options.level:
            options += self._of_optimiser(now)
        if unit.is_alone and now.has_calls and now.row.lds:
            options += ((knobs.LDS, each) for each in (knobs.CLONE, knobs.TABLE))
        pinned = {*unit.pinned}
        pinned |= {knobs.INLINE, knobs.MAX_BLOCKS} if knobs.PROFILE in pinned else set()
        return [each for each in dict.fromkeys(options) if each[0] not in pinned]

    def _attributes(self, extracted: ExtractedKernel, row: Row) -> Iterator[Candidate]:
        wants_registers = self.by_timing or _spills(row) or _has_scratch(row)
        if wants_registers and (bound := self.bound(extracted)):
            yield knobs.BOUND, bound.threads
        if wants_registers and extracted.unit.requests_waves:
            yield from ((knobs.WAVES, max(each, 1)) for each in ((row.occupancy or 0) - 1, 1))
        if hardware := processors.hardware_of(row.processor):
            step = Model.of(hardware, row.demand(), self.launch.block_size).next_step()
            if step and LDS not in step.amounts and (self.by_timing or not row.vgpr_spills):
                yield knobs.WAVES, step.waves

    def _of_optimiser(self, now: Trial) -> Iterator[Candidate]:
        row = now.row
        if self.by_timing or _spills(row) or row.limiter in (VGPRS, SGPRS):
            yield from ((knobs.UNROLL, 100), (knobs.UNROLL, 0), ("unroll-private", 0))
            yield from ((name, 0) for name in ("unroll-local", knobs.UNROLL_RUNTIME) if row.lds)
            yield from ((knobs.SCHEDULER, x) for x in knobs.BY_NAME[knobs.SCHEDULER].words[1:])
        if self.by_timing or _has_scratch(row):
            yield from ((name, _FAR_HIGHER[name]) for name in (knobs.UNROLL, "unroll-private"))
        if now.has_calls:
            yield from ((knobs.INLINE, _FAR_HIGHER[knobs.INLINE]), (knobs.MAX_BLOCKS, 0))
        if self.by_timing or row.vgpr_spills:
            yield knobs.INLINE, 0


def _spills(row: Row) -> bool:
    return bool(row.vgpr_spills or row.sgpr_spills)


def _has_scratch(row: Row) -> bool:
    return bool(row.scratch or row.dynamic_stack)
