"""All that is known of one kernel on one target, as data."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import worker
from wavecc.explain import anatomy
from wavecc.explain.anatomy import Anatomy
from wavecc.report.resources import LaunchShape, Row
from wavecc.system import memory, progress
from wavecc.system.pool import Pool
from wavecc.targets import occupancy
from wavecc.targets.curves import Model
from wavecc.targets.multiprocessors import Multiprocessor
from wavecc.targets.processors import MAX_THREADS
from wavecc.tuner.extraction import ExtractedKernel
from wavecc.tuner.findings import Finding
from wavecc.tuner.session import Session

BOUND, WAVES, NUM_VGPR, HARDWARE = "launch_bound", "waves_per_eu", "num_vgpr", "hardware"


class Budget(NamedTuple):
    vgprs: int
    origin: str
    waves: int  # that must fit on a SIMD


class Account(NamedTuple):
    extracted: ExtractedKernel
    anatomy: Anatomy | None  # None if the copy with debug information does not compile
    launch: LaunchShape
    advice: Finding | None

    @property
    def row(self) -> Row:
        return self.extracted.row

    @property
    def model(self) -> Model | None:
        hardware = occupancy.hardware_of(self.row.processor)
        return Model.of(hardware, self.row.demand(), self.launch.block_size) if hardware else None

    @property
    def budget(self) -> Budget | None:
        row, model, parts = self.row, self.model, self.anatomy
        if not model or not parts:
            return None
        hardware, demand = model.hardware, row.demand()
        if isinstance(hardware, Multiprocessor):
            return _budget_of_ptxas(hardware, row, parts, self.extracted.unit.states_bound)
        waves = occupancy.least_waves(hardware, row.wave_size, row.cu_mode, row.max_threads)
        budgets = [
            Budget(hardware.most_vgprs, HARDWARE, 1),
            Budget(occupancy.vgpr_budget(hardware, demand, waves), BOUND, waves),
        ]
        if asked := parts.least_waves:
            budgets.append(Budget(occupancy.vgpr_budget(hardware, demand, asked), WAVES, asked))
        if parts.most_vgprs:  # where AGPRs share the file, it counts only the others
            share = 2 if hardware.most_vgprs == hardware.vgprs > 256 and row.wave_size == 64 else 1
            budgets.append(Budget(parts.most_vgprs * share, NUM_VGPR, waves))
        # LLVM ignores a request that it cannot meet.
        return min(budgets, key=lambda budget: (budget.vgprs < row.vgprs, budget.vgprs))


def _budget_of_ptxas(hardware: Multiprocessor, row: Row, parts: Anatomy, is_bound: bool) -> Budget:
    budgets = [Budget(hardware.most_vgprs, HARDWARE, 1)]
    warps = -(-row.max_threads // row.wave_size)
    if is_bound or row.max_threads < MAX_THREADS:
        # ptxas ignores a number of blocks that cannot fit.
        asked = warps * (parts.least_waves or 1)
        for count in (warps, asked) if asked <= hardware.max_waves else (warps,):
            budgets.append(Budget(hardware.register_budget(count), BOUND, count))
    if parts.most_vgprs:
        budgets = [Budget(parts.most_vgprs, NUM_VGPR, warps), budgets[0]]
    return min(budgets, key=lambda budget: (budget.vgprs < row.vgprs, budget.vgprs))


def of_rows(session: Session, rows: Sequence[Row], gains: Sequence[Finding]) -> Iterator[Account]:
    slots = session.builder.slots
    advice = {(gain.before.symbol, gain.before.target): gain for gain in gains}
    cut, launch = session.cut_out(rows, "-g"), session.builder.launch
    with Pool(slots) as pool, progress.counter("examining", "kernels", len(cut)) as show:
        parts: dict[int, Anatomy | None] = {}

        async def take_turns(queue: Iterator[tuple[int, ExtractedKernel]]) -> None:
            for number, extracted in queue:
                job = extracted.unit.job
                worker.prepare(job.libllvm, job.options.triple)
                need = memory.for_back_end(job.bitcode)
                done, parts[number] = await pool.call(partial(anatomy.of, extracted, launch), need)
                if done.was_killed:
                    raise done.error("the compile with debug information")
                show(len(parts), extracted.row.target)

        waiting = enumerate(cut)
        pool.complete(pool.all([take_turns(waiting) for _ in range(slots)]))
    for number, extracted in enumerate(cut):
        own = advice.get((extracted.row.symbol, extracted.row.target))
        is_current = own is not None and own.before == extracted.row
        yield Account(extracted, parts[number], launch, own if is_current else None)
