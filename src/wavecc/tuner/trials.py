"""Compiling one kernel's unit under other settings. The cache keeps the figures, so a search that
was cut short goes on where it stopped.
"""

import itertools
import math
import os
import signal
import time
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.backend import BackEndJob, CodegenOptions, Outcome, Unit, pipeline, worker
from wavecc.binary import Region, code_object
from wavecc.cache import digest_of
from wavecc.cluster.dispatcher import MOST_CONNECTIONS
from wavecc.engine import Blob, Hint, Output, Result, batches
from wavecc.engine.core import Work
from wavecc.engine.journal import Event
from wavecc.errors import Declined, Why
from wavecc.report import resources
from wavecc.report.resources import LaunchShape, Row
from wavecc.settings import knobs, thresholds
from wavecc.settings.knobs import Tuning
from wavecc.system import files, process
from wavecc.system.process import Exit
from wavecc.tuner import Clock
from wavecc.tuner.extraction import ExtractedKernel

_TICK_SECONDS = 0.02
# Some schedulers and thresholds take LLVM very long. No user would want them in a build.
_SLOWEST_FACTOR, _PATIENCE_SECONDS = 10, 5


class Trial(NamedTuple):
    row: Row
    code: str  # a digest
    has_calls: bool
    warnings: int
    seconds: float


class Point(NamedTuple):
    change: Tuning
    trial: Trial


class TryKernel(NamedTuple):
    """It gives None for settings under which the kernel does not compile, or takes too long."""

    ir: Blob
    options: CodegenOptions
    unit: Unit
    output: Output
    like: Row  # the kernel in the real build
    launch: LaunchShape
    cpu_limit: Hint[int | None]

    @property
    def is_self_contained(self) -> bool:
        return not self.options.named_files

    def process_state(self) -> str:
        return self.output.path  # each needs a process of its own, for its limit

    def compute(self, libllvm: str) -> Result[Trial | None]:
        process.limit_cpu(self.cpu_limit.value)
        job = BackEndJob(libllvm, self.options, self.ir.path, self.output.path, self.unit)
        if not (made := compiled(job, self.like, self.launch)):
            return Result(None)
        row, code, outcome = made
        ours = sum(bool(decision.warning) for decision in outcome.decisions)
        warnings = ours + len(outcome.warnings.optimiser) + len(outcome.warnings.code_generator)
        has_calls = code_object.count_functions(Region.of_bytes(code, row.file)) > 1
        return Result(Trial(row, digest_of(code), has_calls, warnings, time.process_time()))

    def died(self, libllvm: str, done: Exit) -> Result[Trial | None]:
        """Any end but that of its time may have a passing cause."""
        is_slow = done.status == -signal.SIGXCPU
        return Result(None) if is_slow else Result(None, observed=Declined(Why.BACK_END_CRASHED))


class Trials:
    def __init__(self, work: Work, launch: LaunchShape, clock: Clock) -> None:
        self.pool = work.engine.pool
        self.kernels_at_once = max(self.pool.slots, MOST_CONNECTIONS if work.engine.cluster else 0)
        self.costs: list[float] = []  # CPU seconds of those that were compiled
        self.recalled = 0
        self._work = work._replace(listener=self._count)
        self._launch, self._clock, self._numbers = launch, clock, itertools.count()

    async def run(
        self, extracted: ExtractedKernel, changes: Sequence[Tuning], control: Trial | None = None
    ) -> tuple[list[Point], bool]:
        """Returns those that compile with no new warning, and whether there was time for all."""
        limit = (
            math.ceil(_SLOWEST_FACTOR * control.seconds + _PATIENCE_SECONDS) if control else None
        )
        steps = [self._step(extracted, change, limit) for change in changes]
        why_uncached = Declined(Why.ASSEMBLY_READS_FILES) if extracted.unit.may_read_files else None
        known = {n: kept for n, step in enumerate(steps) if (kept := self._work.recall(step))}
        self.recalled += len(known)
        if len(known) < len(steps) and not self._clock.has_run_out():
            worker.prepare(extracted.unit.job.libllvm, extracted.unit.job.options.triple)
            task = self.pool.spawn(batches.Batch(known, self._work).run(steps, why_uncached))
            while not self._clock.has_run_out() and not task.outcome:
                await self.pool.sleep(_TICK_SECONDS)
            self.pool.cancel([task])
        made = (Point(changes[n], kept.value) for n, kept in sorted(known.items()) if kept.value)
        points = [x for x in made if x.trial.warnings <= (control or x.trial).warnings]
        return points, len(known) == len(steps)

    def _step(self, extracted: ExtractedKernel, change: Tuning, limit: int | None) -> TryKernel:
        job = retuned(extracted, change)
        ir, output = Blob(extracted.unit.key, job.bitcode), f"{job.output}.{next(self._numbers)}"
        return TryKernel(
            ir, job.options, job.unit, Output(output, ()), extracted.row, self._launch, Hint(limit)
        )

    def _count(self, event: Event) -> None:
        if "cpu_seconds" in event.facts:
            self.costs.append(event.facts["cpu_seconds"])


def retuned(extracted: ExtractedKernel, change: Tuning) -> BackEndJob:
    job, symbol = extracted.unit.job, extracted.row.symbol
    unit = job.unit
    if knobs.BOUND in change:
        unit = unit._replace(bounds={**(unit.bounds or {}), symbol: int(change[knobs.BOUND])})
    if knobs.WAVES in change:
        unit = unit._replace(waves={**unit.waves, symbol: change[knobs.WAVES]})
    others = {name: value for name, value in change.items() if not knobs.BY_NAME[name].is_attribute}
    options = job.options.llvm_options
    dropped = {*unit.overruled, *thresholds.overruled(options, change)}
    unit = unit._replace(
        tuning=dict(sorted({**unit.tuning, **others}.items())),
        overruled=tuple(option for option in options if option in dropped),
    )
    return job._replace(unit=unit)


def compiled(job: BackEndJob, like: Row, launch: LaunchShape) -> tuple[Row, bytes, Outcome] | None:
    """Returns the kernel's figures and its unit's object. This runs in a worker."""
    if not isinstance(outcome := pipeline.run(job), Outcome) or outcome.is_bitcode:
        return None
    code = files.read(job.output)
    os.unlink(job.output)
    data = Region.of_bytes(code, like.file)
    rows = resources.of_code(data, like.file, like.target, like.processor, launch)
    return next(row for row in rows if row.symbol == like.symbol), code, outcome
