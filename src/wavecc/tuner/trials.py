"""Compiling one kernel's unit under other settings. The cache keeps the figures, so a search that
was cut short goes on where it stopped.
"""

import math
import os
import signal
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import BackEndJob, Outcome, pipeline, worker
from wavecc.binary import Region, code_object
from wavecc.cache.store import OTHERS, Entry, Store, digest_of
from wavecc.cluster.dispatcher import MOST_CONNECTIONS, Dispatcher
from wavecc.cluster.parcels import Delivery
from wavecc.report import resources
from wavecc.report.resources import LaunchShape, Row
from wavecc.settings import knobs, thresholds
from wavecc.settings.knobs import Tuning
from wavecc.system import files, memory, process
from wavecc.system.pool import Pool, Task
from wavecc.tuner.clock import Clock
from wavecc.tuner.specimens import Specimen

_TICK_SECONDS = 0.02
# Some schedulers and thresholds take LLVM very long. No user would want them in a build.
_SLOWEST_FACTOR, _PATIENCE_SECONDS = 10, 5

_Deliveries = dict[str, Delivery]  # by key


class Trial(NamedTuple):
    row: Row
    code: str  # a digest
    has_calls: bool
    warnings: int
    seconds: float = 0


class Point(NamedTuple):
    change: Tuning
    trial: Trial


class Trials:
    def __init__(
        self,
        pool: Pool,
        store: Store,
        launch: LaunchShape,
        clock: Clock,
        cluster: Dispatcher | None,
    ) -> None:
        self.kernels_at_once = max(pool.slots, MOST_CONNECTIONS if cluster else 0)
        self._cluster = cluster
        self.costs: list[float] = []  # CPU seconds of those that were compiled
        self.recalled = 0
        self.pool = pool
        self._store = store
        self._launch = launch
        self._clock = clock

    async def run(
        self, specimen: Specimen, changes: Sequence[Tuning], control: Trial | None = None
    ) -> tuple[list[Point], bool]:
        """Those that compile with no new warning, and whether there was time for all."""
        limit = control and math.ceil(_SLOWEST_FACTOR * control.seconds + _PATIENCE_SECONDS)
        jobs = [retuned(specimen, each) for each in changes]
        keys = [self._key(specimen, job) for job in jobs]
        known = {key: self._recall(key) for key in keys}
        missing = {
            key: job._replace(output=f"{job.output}.{key}")
            for key, job in zip(keys, jobs, strict=True)
            if not known[key] and not self._clock.has_run_out()
        }
        sent = self.pool.spawn(self._send(missing, limit))
        tasks = {
            key: self.pool.spawn(self._compile(specimen, job, key, limit, sent))
            for key, job in missing.items()
        }
        while not self._clock.has_run_out() and not all(each.outcome for each in tasks.values()):
            await self.pool.sleep(_TICK_SECONDS)
        known |= {key: task.outcome for key, task in tasks.items()}
        self.pool.cancel([sent, *tasks.values()])
        made = ((x, each) for x, key in zip(changes, keys, strict=True) for each in known[key])
        points = [Point(x, t) for x, t in made if t and t.warnings <= (control or t).warnings]
        return points, all(known.values())

    def _key(self, specimen: Specimen, job: BackEndJob) -> str:
        which = (specimen.cutting.key, specimen.row.symbol, specimen.row.target)
        return self._store.key("trial", which, job.options, job.unit, self._launch)

    def _recall(self, key: str) -> list[Trial | None]:
        if not (entry := self._store.get(OTHERS, key)):
            return []
        self.recalled += 1
        return [entry.fields and Trial(Row(*entry.fields[0]), *entry.fields[1:])]

    async def _send(self, jobs: Mapping[str, BackEndJob], limit: int | None) -> _Deliveries:
        cluster = self._cluster
        far = {key: job for key, job in jobs.items() if cluster and cluster.is_worth_sending(job)}
        found = await cluster.run([*far.values()], limit or 0) if cluster else []
        return dict(zip(far, found, strict=True))

    async def _compile(
        self,
        specimen: Specimen,
        job: BackEndJob,
        key: str,
        limit: int | None,
        sent: Task[_Deliveries],
    ) -> Trial | None:
        delivery = (await sent.result()).get(key, Delivery())
        if delivery.is_over_limit:
            self.costs.append(delivery.cpu_seconds)
            self._store.put(OTHERS, key, Entry(None))
            return None
        worker.prepare(job.libllvm, job.options.triple)
        work = partial(_figures, job, specimen.row, self._launch, limit, delivery.outcome)
        done, trial = await self.pool.call(work, memory.for_back_end(job.bitcode))
        self.costs.append(done.cpu_seconds + delivery.cpu_seconds)
        trial = trial and trial._replace(seconds=self.costs[-1])
        if done.ok or done.status == -signal.SIGXCPU:  # any other end may have a passing cause
            self._store.put(OTHERS, key, Entry(trial))
        return trial


def retuned(specimen: Specimen, change: Tuning) -> BackEndJob:
    job, symbol = specimen.cutting.job, specimen.row.symbol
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


def compiled(
    job: BackEndJob, like: Row, launch: LaunchShape, delivered: Outcome | None = None
) -> tuple[Row, bytes, Outcome] | None:
    """The kernel's figures and its unit's object. This runs in a worker."""
    outcomes = [delivered] if delivered else pipeline.run_all([job])
    if not isinstance(outcomes, list) or outcomes[0].is_bitcode:
        return None
    code = files.read(job.output)
    os.unlink(job.output)
    data = Region.of_bytes(code, like.file)
    rows = resources.of_code(data, like.file, like.target, like.processor, launch)
    return next(row for row in rows if row.symbol == like.symbol), code, outcomes[0]


def _figures(
    job: BackEndJob, like: Row, launch: LaunchShape, limit: int | None, delivered: Outcome | None
) -> Trial | None:
    process.limit_cpu(limit)
    if not (made := compiled(job, like, launch, delivered)):
        return None
    row, code, outcome = made
    warnings = sum(map(len, outcome.warnings)) + sum(bool(x.warning) for x in outcome.decisions)
    has_calls = code_object.count_functions(Region.of_bytes(code, like.file)) > 1
    return Trial(row, digest_of(code), has_calls, warnings)
