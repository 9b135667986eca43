"""One target's bitcode through our back end: into units, and those into objects."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from wavecc.backend import JOINED, BackEndJob, Outcome, Ties, joining, ties, worker
from wavecc.binary import comdats
from wavecc.build import unit_jobs, unit_work
from wavecc.build.crash import Failure
from wavecc.build.journal import BACK_END, Journal
from wavecc.build.unit_jobs import Part, Parts
from wavecc.build.unit_work import Made
from wavecc.cache.store import Store
from wavecc.errors import Declined, WaveccError
from wavecc.passes import Inference
from wavecc.plan import Device
from wavecc.settings import knobs
from wavecc.simulate.job import SimulationJob
from wavecc.system import files


class Objects(NamedTuple):
    paths: tuple[str, ...]
    outcome: Outcome
    stderr: str
    reused: int
    units: int
    host_uses_variables: bool
    may_read_files: bool

    def count_in(self, store: Store) -> str:
        store.counts.update({"units hit": self.reused, "units missed": self.units - self.reused})
        return f"{self.reused} of {self.units} units reused"


async def run(
    device: Device,
    job: BackEndJob,
    inferences: Mapping[str, Inference],
    store: Store | None,
    journal: Journal,
) -> Objects | Failure:
    worker.prepare(job.libllvm, job.options.triple)
    compile_units = partial(_compile_units, device, job, inferences, store, journal)
    first = await compile_units(Ties())
    if not isinstance(first, _Round):
        return first
    last: _Round | Failure = first
    units = zip(first.parts.units, first.made, strict=True)
    proven = ties.between((part.job.unit, made.outcome.calls) for part, made in units)
    if any(proven):
        journal.note("units", "some are divided again, as calls or constants tie them")
        last = await compile_units(proven)
    if not isinstance(last, _Round):
        return last
    files.discard(job.bitcode)  # it can be large, and the scratch folder is often in memory
    parts = last.parts.units
    _note_units(parts, journal)
    paths = tuple(part.job.output for part in parts)
    pieces = [Made(Outcome(decisions=last.parts.decisions), last.stderr), *last.made]
    if len(paths) > 1 and job.options.joins_units:
        if not isinstance(whole := await _joined(device, job, paths, journal), Made):
            return whole
        paths, pieces = paths[:1], [*pieces, whole]
    elif len(paths) > 1:
        comdats.align_alike(paths)
    outcome = reduce(Outcome.joined, (piece.outcome for piece in pieces))
    new = {part.key for part in first.parts.units if not part.was_cached}
    reused = sum(part.was_cached and part.key not in new for part in parts)
    stderr = "".join(piece.stderr for piece in pieces)
    traits = (last.parts.host_uses_variables, last.parts.may_read_files)
    return Objects(paths, outcome, stderr, reused, len(parts), *traits)


class _Round(NamedTuple):
    """One division of the module, with all of its units compiled."""

    parts: Parts
    made: Sequence[Made]  # for each unit
    stderr: str  # of the divider


async def _compile_units(
    device: Device,
    job: BackEndJob,
    inferences: Mapping[str, Inference],
    store: Store | None,
    journal: Journal,
    known: Ties,
) -> _Round | Failure:
    stays = not (journal.dispatcher and journal.dispatcher.is_worth_sending(job))
    divide = partial(unit_jobs.divide, job, device.tuning, inferences, store, stays, known)
    done, divided = await unit_work.call(job, divide, journal)
    if not isinstance(divided, Parts):
        return divided
    parts = divided.units
    if store:
        store.added += divided.added
    is_done = len(parts) == 1 and parts[0].outcome and not parts[0].was_cached
    journal.finished(BACK_END if is_done else "units", done)
    if done.stderr or divided.may_read_files:  # an entry would not say or read it again
        store = None
    left = [part for part in parts if not part.was_cached]
    made = await unit_work.Units(device, store, journal, parts).make(left)
    if not isinstance(made, dict):
        return made
    made |= {x.job.output: Made(x.outcome, "") for x in parts if x.outcome and x.was_cached}
    return _Round(divided, [made[part.job.output] for part in parts], done.stderr)


async def _joined(
    device: Device, job: BackEndJob, units: Sequence[str], journal: Journal
) -> Made | Failure:
    """Its code takes the place of the first unit's bitcode."""
    whole = job._replace(options=job.options._replace(stage=JOINED), bitcode=units[0])
    done, is_joined = await unit_work.call(
        whole, partial(joining.run, job.libllvm, units, units[0]), journal
    )
    if not isinstance(is_joined, bool):
        return is_joined
    journal.finished("join", done)
    made = await unit_work.compile_share(device, [Part(whole, "")], None, journal)
    return made[whole.output] if isinstance(made, dict) else made


async def simulate(
    device: Device, job: BackEndJob, objects: Sequence[str], outcome: Outcome, journal: Journal
) -> WaveccError | None:
    """Make the object with which the CPU runs the units that gave these objects."""
    from wavecc.simulate import translation  # off the path of other compiles

    units = tuple(job._replace(output=each).optimised for each in objects)
    target = device.front_end.target
    strategies = outcome.lds_strategies
    work = SimulationJob(job.libllvm, job.options, target, units, strategies, device.simulated)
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
