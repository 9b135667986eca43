"""One target's bitcode through our back end: the units, spread over the workers."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeVar

from wavecc.backend import joining, pipeline, worker
from wavecc.backend.job import BackEndJob, Outcome
from wavecc.backend.settings import JOINED
from wavecc.cache.store import Store
from wavecc.errors import Declined, WaveccError
from wavecc.execute import files, memory, steps, unit_jobs
from wavecc.execute.crash import Crash, Failure
from wavecc.execute.journal import BACK_END, Journal
from wavecc.execute.plan import Device
from wavecc.execute.pool import Pool
from wavecc.execute.process import Exit
from wavecc.execute.unit_jobs import Part, Parts
from wavecc.passes.launches import Inference
from wavecc.simulate.job import SimulationJob
from wavecc.tuning import knobs

T = TypeVar("T")

_SHARES_PER_SLOT = 3  # a worker takes as long to start as a small unit takes to compile
_SMALLEST_SHARE = 64 << 10  # bytes of IR
_LARGEST_SHARE = 4 << 20  # its units reach the cache only when all are done


class Objects(NamedTuple):
    paths: tuple[str, ...]
    outcome: Outcome
    stderr: str
    reused: int
    units: int
    host_uses_variables: bool

    def count_in(self, store: Store) -> str:
        store.counts.update({"units hit": self.reused, "units missed": self.units - self.reused})
        return f"{self.reused} of {self.units} units reused"


class Made(NamedTuple):
    outcome: Outcome
    stderr: str


async def run(
    device: Device,
    job: BackEndJob,
    inferences: Mapping[str, Inference],
    store: Store | None,
    journal: Journal,
) -> Objects | Failure:
    worker.prepare(job.libllvm, job.settings.triple)
    divide = partial(unit_jobs.divide, job, device.tuning, inferences, store)
    done, found = await _call(job, divide, journal)
    if not isinstance(found, Parts):
        return found
    parts = found.units
    if store:
        store.added += found.added
    is_done = len(parts) == 1 and parts[0].outcome and not parts[0].was_cached
    journal.finished(BACK_END if is_done else "units", done)
    _note_units(parts, journal)
    made = {each.job.output: Made(each.outcome, "") for each in parts if each.outcome}
    shares = [[*parts]] if is_done else _shares([x for x in parts if not x.outcome], journal.pool)
    store = None if done.stderr else store  # an entry would not say it again
    finished = [len(parts) - sum(map(len, shares))]

    async def counted(share: Sequence[Part]) -> dict[str, Made] | Failure:
        result = await _share(device, share, store, journal)
        finished.append(len(share))
        journal.advance(sum(finished), len(parts))
        return result

    journal.advance(sum(finished), len(parts))
    tasks = [journal.pool.spawn(counted(each)) for each in shares]
    try:
        for task in tasks:
            if not isinstance(share := await task.result(), dict):
                return share
            made |= share
    finally:
        journal.pool.cancel(tasks)
    files.discard(job.bitcode)  # it can be large, and the scratch folder is often in memory
    paths = tuple(each.job.output for each in parts)
    pieces = [Made(Outcome(decisions=found.decisions), done.stderr), *map(made.__getitem__, paths)]
    if len(paths) > 1 and job.settings.platform.emits_assembly:
        if not isinstance(whole := await _joined(device, job, paths, journal), Made):
            return whole
        paths, pieces = paths[:1], [*pieces, whole]
    outcome = reduce(Outcome.joined, (each.outcome for each in pieces))
    counts = (sum(each.was_cached for each in parts), len(parts))
    stderr = "".join(each.stderr for each in pieces)
    return Objects(paths, outcome, stderr, *counts, found.host_uses_variables)


async def _joined(
    device: Device, job: BackEndJob, units: Sequence[str], journal: Journal
) -> Made | Failure:
    """Its code takes the place of the first unit's bitcode."""
    whole = job._replace(settings=job.settings._replace(stage=JOINED), bitcode=units[0])
    done, is_joined = await _call(
        whole, partial(joining.run, job.libllvm, units, units[0]), journal
    )
    if not isinstance(is_joined, bool):
        return is_joined
    journal.finished("join", done)
    made = await _share(device, [Part(whole, "")], None, journal)
    return made[whole.output] if isinstance(made, dict) else made


async def simulate(
    device: Device, job: BackEndJob, objects: Sequence[str], outcome: Outcome, journal: Journal
) -> WaveccError | None:
    """Make the object with which the CPU runs the units that gave these objects."""
    from wavecc.simulate import translation  # off the path of other compiles

    units = tuple(job._replace(output=each).optimised for each in objects)
    target = device.front_end.target
    strategies = outcome.lds_strategies
    work = SimulationJob(job.libllvm, job.settings, target, units, strategies, device.simulated)
    done, made = await journal.pool.call(partial(translation.run, work))
    journal.finished("simulation", done)
    if made is None:
        cause = done.stderr.strip().rpartition("\n")[2]
        return WaveccError(f"rewriting for the simulator failed ({done.describe()}): {cause}")
    if isinstance(made, Declined):
        return WaveccError(f"rewriting for the simulator failed: {made.reason}")
    return made if isinstance(made, WaveccError) else None


def _note_units(parts: Sequence[Part], journal: Journal) -> None:
    for number, part in enumerate(parts, 1):
        if cut := part.job.unit.cut:
            count, tuning = len(cut.kernels), knobs.describe(part.job.unit.tuning) or "defaults"
            text = f"{count} kernel{'s' * (count != 1)}, with {tuning}"
            journal.note(f"unit {number} of {len(parts)}", text + ", cached" * part.was_cached)


def _shares(parts: Sequence[Part], pool: Pool) -> list[list[Part]]:
    """What each worker does, the largest units first. One worker has one set of options."""
    sizes = {each.job.output: os.path.getsize(each.job.bitcode) for each in parts}
    even = sum(sizes.values()) / (_SHARES_PER_SLOT * pool.slots)
    enough = min(max(even, _SMALLEST_SHARE), _LARGEST_SHARE)
    shares: list[list[Part]] = []
    open_shares: dict[tuple[str, ...], tuple[list[Part], int]] = {}
    for part in sorted(parts, key=lambda each: -sizes[each.job.output]):
        options = pipeline.options(part.job)
        share, size = open_shares.pop(options, ([], 0))
        shares += [] if share else [share]
        share.append(part)
        if (size := size + sizes[part.job.output]) < enough:
            open_shares[options] = (share, size)
    return shares


async def _share(
    device: Device, parts: Sequence[Part], store: Store | None, journal: Journal
) -> dict[str, Made] | Failure:
    """By each unit's object."""
    stderr, outcomes = "", [each.outcome for each in parts if each.outcome]
    if not outcomes:
        jobs = [each.job for each in parts]
        done, found = await _call(jobs[0], partial(pipeline.run_all, jobs), journal)
        if isinstance(found, Crash):
            return found._replace(job=next((x for x in jobs if not _has_output(x)), jobs[-1]))
        if not isinstance(found, list):
            return found
        journal.finished(BACK_END, done)
        stderr, outcomes = done.stderr, found
    made = {}
    for part, outcome in zip(parts, outcomes, strict=True):
        if outcome.is_bitcode:
            generator = steps.code_generator_job(device, part.job)
            done = await journal.run("code generation by clang", generator.argv)
            if not done.ok:
                return Declined(done.stderr.strip() or done.describe())
            stderr += done.stderr
        elif store and not stderr:
            unit_jobs.keep(part, outcome, store)
        made[part.job.output] = Made(outcome, "")
    return made | {parts[0].job.output: Made(outcomes[0], stderr)}


def _has_output(job: BackEndJob) -> bool:
    return os.path.exists(job.output) or os.path.exists(job.lowered)


async def _call(
    job: BackEndJob, work: Callable[[], T | Declined | WaveccError], journal: Journal
) -> tuple[Exit, T | Failure]:
    done, result = await journal.pool.call(work, memory.for_back_end(job.bitcode))
    if result is None:
        journal.finished(BACK_END, done)
    return done, Crash(job, done) if result is None else result
