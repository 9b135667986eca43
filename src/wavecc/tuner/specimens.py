"""Cutting kernels out of their file, so that each can be compiled many times at little cost."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import BackEndJob, division, worker
from wavecc.build import cached_passes
from wavecc.build.journal import Journal
from wavecc.build.launch_check import LaunchCheck
from wavecc.build.recording import Recorder
from wavecc.build.shared_front_ends import FrontEnds
from wavecc.cache import ledger
from wavecc.cache.store import digest_of
from wavecc.errors import Declined, WaveccError
from wavecc.llvm import listing
from wavecc.llvm.ir import Module
from wavecc.passes import Inference, Launch, Survey, launch_bounds, waves
from wavecc.plan import Device, Plan
from wavecc.report.resources import Row
from wavecc.request import Input
from wavecc.settings import knobs
from wavecc.system import files, memory
from wavecc.system.pool import Pool
from wavecc.tuner import ranking
from wavecc.tuner.builds import Builder, BuildFailed

# It matches no kernel, but has the front end show which kernels state their bound.
_TELLING_BOUNDS = f'\n[[kernel]]\nmatch = " - "\n{knobs.BOUND} = 1\n'


class Cutting(NamedTuple):
    job: BackEndJob
    key: str  # of its IR
    is_alone: bool  # or it must share its unit, and so its thresholds
    states_bound: bool
    requests_waves: bool
    pinned: frozenset[str]  # the knobs that the settings file has for it


class Specimen(NamedTuple):
    row: Row  # as the real build has it
    cutting: Cutting
    launches: tuple[Launch, ...]
    inference: Inference


def of_source(
    builder: Builder, source: Input, settings: bytes, rows: Sequence[Row], *words: str
) -> list[Specimen]:
    """`words` are further flags for the device's front end. The files last as long as `builder`."""
    text = settings + _TELLING_BOUNDS.encode()
    with builder.plan(source, text) as plan, Pool(1) as pool:
        check = LaunchCheck(plan.compiles[0], plan.libllvm, *_means(plan, pool))
        found = pool.complete(check.survey()) or Survey((), {})
        _settle(plan)
    with builder.plan(source, text, *words) as plan, Pool(plan.parallelism.most) as pool:
        cutter = partial(_cut_target, *_means(plan, pool), builder.scratch, found.inferences)
        tasks = {
            each.front_end.target: pool.spawn(cutter(each, wanted))
            for each in plan.compiles[0].devices
            if (wanted := {row.symbol for row in rows if row.target == each.front_end.target})
        }
        cuttings = {target: pool.complete(task.result()) for target, task in tasks.items()}
        _settle(plan)
    launches: dict[str, list[Launch]] = {}
    for each in found.launches:
        launches.setdefault(each.kernel, []).append(each)
    return [
        Specimen(
            row,
            cuttings[row.target][row.symbol],
            tuple(launches.get(row.symbol, ())),
            found.inferences.get(row.symbol, division.UNSEEN),
        )
        for row in rows
        if row.symbol in cuttings.get(row.target, ())  # the code generator adds a few of its own
    ]


def joined(copies: Sequence[Specimen]) -> list[Specimen]:
    """An entry reaches all files. So the worst copy stands for all, with all their launches."""
    found: dict[tuple[str, str], Specimen] = {}
    for each in sorted(copies, key=lambda each: ranking.badness(each.row), reverse=True):
        first = found.setdefault(key := (each.row.symbol, each.row.target), each)
        if first is not each:
            found[key] = first._replace(launches=first.launches + each.launches)
    return [*found.values()]


def _means(plan: Plan, pool: Pool) -> tuple[Recorder, Journal]:
    source = plan.compiles[0].source
    return Recorder(plan.cache, source), Journal(pool, lambda _: None, source)


def _settle(plan: Plan) -> None:
    if not isinstance(plan.cache, Declined):
        ledger.settle(plan.cache.store)


async def _cut_target(
    recorder: Recorder,
    journal: Journal,
    scratch: str,
    inferences: Mapping[str, Inference],
    device: Device,
    wanted: Collection[str],
) -> dict[str, Cutting]:
    job, subject = device.back_end, f"{journal.source} for {device.front_end.target}"
    front_ends = FrontEnds([device], recorder)
    attempt = await cached_passes.bitcode(
        device, front_ends, journal.about(device.front_end.target)
    )
    if not attempt.ok or isinstance(job, Declined):
        raise BuildFailed(subject, [attempt.done.stderr])
    cut = partial(_cut, job, device, inferences, wanted, files.new_folder(scratch, "kernels-"))
    work = partial(worker.on_module, job.libllvm, job.bitcode, cut, (listing.OPTION,))
    done, found = await journal.pool.call(work, memory.for_back_end(job.bitcode))
    if isinstance(found, dict):
        return found
    cause = found.reason if isinstance(found, Declined) else found or done.describe()
    raise WaveccError(f"cannot take the kernels of {subject} apart: {cause}")


def _cut(
    whole: BackEndJob,
    device: Device,
    inferences: Mapping[str, Inference],
    wanted: Collection[str],
    folder: str,
    module: Module,
) -> dict[str, Cutting]:
    """This runs in a worker."""
    settings = whole.options._replace(clang_generates_code=False, remarks=())
    kernels = {each.name: each for each in module.kernels()}
    stated = {name: launch_bounds.is_stated(each) for name, each in kernels.items()}
    asking = {name: each.attribute(waves.ATTRIBUTE) for name, each in kernels.items()}
    found = division.of_module(module, device.tuning, inferences, settings, apart=wanted)
    cuttings = {}
    for number, unit in enumerate(found.units):
        members = unit.cut.kernels if unit.cut else tuple(kernels)
        if chosen := [each for each in members if each in wanted]:
            ir = found.text_of(unit) if unit.cut else files.read(whole.bitcode)
            files.write(path := f"{folder}/{number}.{'ll' if unit.cut else 'bc'}", ir)
            job = BackEndJob(whole.libllvm, settings, path, f"{path}.o", unit)
            key = found.key_of(unit) or digest_of(ir)
        for name in chosen:
            pinned = frozenset(found.from_file.get(name, ()))
            requests = (unit.waves.get(name) or asking[name] or "1") != "1"
            cuttings[name] = Cutting(job, key, len(members) == 1, stated[name], requests, pinned)
    return cuttings
