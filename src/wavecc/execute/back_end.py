"""One target's bitcode through our back end: the units, each in a worker of its own."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeVar

from wavecc.backend import division, pipeline
from wavecc.backend.division import Division
from wavecc.backend.job import BackEndJob, Outcome
from wavecc.errors import Declined, WaveccError
from wavecc.execute import steps
from wavecc.execute.journal import BACK_END, Journal
from wavecc.execute.plan import Device
from wavecc.execute.process import Exit
from wavecc.passes.launches import Inference
from wavecc.simulate.job import SimulationJob
from wavecc.tuning import knobs

T = TypeVar("T")


class Objects(NamedTuple):
    paths: tuple[str, ...]
    outcome: Outcome
    stderr: str


class Crash(NamedTuple):
    job: BackEndJob
    done: Exit


Failure = Declined | WaveccError | Crash


async def run(
    device: Device, job: BackEndJob, inferences: Mapping[str, Inference], journal: Journal
) -> Objects | Failure:
    found: Division | Failure = Division((job.unit,))
    if device.tuning.entries or device.tuning.infers_bounds:
        divide = partial(division.divide, job, device.tuning, inferences)
        _, found = await _call("units", job, divide, journal)
    if not isinstance(found, Division):
        return found
    jobs = [
        job._replace(unit=unit, output=f"{job.output}.{n}.o" if n else job.output)
        for n, unit in enumerate(found.units)
    ]
    tasks = [journal.pool.spawn(_unit(device, each, journal)) for each in jobs]
    parts = [Objects((), Outcome(decisions=found.decisions), "")]
    try:
        for task in tasks:
            if not isinstance(part := await task.result(), Objects):
                return part
            parts.append(part)
    finally:
        journal.pool.cancel(tasks)
    os.unlink(job.bitcode)  # it can be large, and the scratch folder is often in memory
    outcome = reduce(Outcome.joined, (each.outcome for each in parts))
    return Objects(tuple(each.output for each in jobs), outcome, "".join(p.stderr for p in parts))


async def simulate(
    device: Device, job: BackEndJob, objects: Sequence[str], outcome: Outcome, journal: Journal
) -> WaveccError | None:
    """Make the object with which the CPU runs the units that gave these objects."""
    from wavecc.simulate import translation  # off the path of other compiles

    units = tuple(job._replace(output=each).optimised for each in objects)
    target = device.front_end.target
    strategies = outcome.lds_strategies
    work = SimulationJob(job.libllvm, job.settings, target, units, strategies, device.simulated)
    done, made = await _call("simulation", job, partial(translation.run, work), journal)
    if isinstance(made, Crash):
        cause = done.stderr.strip().rpartition("\n")[2]
        return WaveccError(f"rewriting for the simulator failed ({done.describe()}): {cause}")
    if isinstance(made, Declined):
        return WaveccError(f"rewriting for the simulator failed: {made.reason}")
    return made if isinstance(made, WaveccError) else None


async def _unit(device: Device, job: BackEndJob, journal: Journal) -> Objects | Failure:
    unit = job.unit
    if unit.kernels:
        count, tuning = len(unit.kernels[unit.number]), knobs.describe(unit.tuning) or "defaults"
        step = f"unit {unit.number + 1} of {len(unit.kernels)}"
        journal.note(step, f"{count} kernel{'s' * (count != 1)}, with {tuning}")
    done, outcome = await _call(BACK_END, job, partial(pipeline.run, job), journal)
    if not isinstance(outcome, Outcome):
        return outcome
    if outcome.is_bitcode:
        generator = steps.code_generator_job(device, job)
        done = await journal.run("code generation by clang", generator.argv)
        if not done.ok:
            return Declined(done.stderr.strip() or done.describe())
    return Objects((job.output,), outcome, done.stderr)


async def _call(
    step: str, job: BackEndJob, work: Callable[[], T | Declined | WaveccError], journal: Journal
) -> tuple[Exit, T | Failure]:
    done, result = await journal.pool.call(work)
    if not isinstance(result, Declined | WaveccError):
        journal.finished(step, done)
    return done, Crash(job, done) if result is None else result
