"""Having units compiled: spread over this machine's workers, or on the cluster."""

import os
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from wavecc.backend import BackEndJob, Outcome, pipeline
from wavecc.build import steps, unit_jobs
from wavecc.build.crash import Crash, Failure
from wavecc.build.journal import BACK_END, CLUSTER, Journal
from wavecc.build.unit_jobs import Part
from wavecc.cache.store import Store
from wavecc.errors import Declined, WaveccError
from wavecc.frontend import Cc1
from wavecc.plan import Device
from wavecc.system import memory
from wavecc.system.pool import Pool
from wavecc.system.process import Exit

T = TypeVar("T")

_SHARES_PER_SLOT = 3  # a worker takes as long to start as a small unit takes to compile
_SMALLEST_SHARE = 64 << 10  # bytes of IR
_LARGEST_SHARE = 4 << 20  # its units reach the cache only when all are done


class Made(NamedTuple):
    outcome: Outcome
    stderr: str


_Results = dict[str, Made] | Failure  # by each unit's object


class Units:
    def __init__(
        self, device: Device, store: Store | None, journal: Journal, parts: Sequence[Part]
    ) -> None:
        self._run_share = partial(compile_share, device, store=store, journal=journal)
        self._journal = journal
        self._count = len(parts)
        self._finished = sum(each.was_cached for each in parts)
        journal.advance(self._finished, self._count)

    async def make(self, parts: Sequence[Part]) -> _Results:
        cluster, far, near = self._journal.dispatcher, list[Part](), list[Part]()
        for each in parts:
            is_far = cluster and not each.outcome and cluster.is_worth_sending(each.job)
            (far if is_far else near).append(each)
        return await self._all([*([self._abroad(far)] if far else []), *self._at_home(near)])

    def _at_home(self, parts: Sequence[Part]) -> list[Coroutine[Any, Any, _Results]]:
        """Of those that are compiled already, only the last steps are left."""
        shares = _shares([each for each in parts if not each.outcome], self._journal.pool)
        return [*map(self._counted, filter(None, [[x for x in parts if x.outcome], *shares]))]

    async def _abroad(self, parts: Sequence[Part]) -> _Results:
        cluster = self._journal.dispatcher
        deliveries = await cluster.run([each.job for each in parts]) if cluster else []
        for each in deliveries:
            self._journal.note(CLUSTER, each.describe())
        back = zip(parts, deliveries, strict=True)
        return await self._all(self._at_home([x._replace(outcome=y.outcome) for x, y in back]))

    async def _counted(self, share: Sequence[Part]) -> _Results:
        result = await self._run_share(share)
        self._finished += len(share)
        self._journal.advance(self._finished, self._count)
        return result

    async def _all(self, work: Sequence[Coroutine[Any, Any, _Results]]) -> _Results:
        pool, made = self._journal.pool, dict[str, Made]()
        tasks = [*map(pool.spawn, work)]
        try:
            for task in tasks:
                if not isinstance(share := await task.result(), dict):
                    return share
                made |= share
        finally:
            pool.cancel(tasks)
        return made


def _shares(parts: Sequence[Part], pool: Pool) -> list[list[Part]]:
    """What each worker does, the largest units first. One worker has one set of options."""
    sizes = {each.job.output: os.path.getsize(each.job.bitcode) for each in parts}
    even = sum(sizes.values()) / (_SHARES_PER_SLOT * pool.slots)
    enough = min(max(even, _SMALLEST_SHARE), _LARGEST_SHARE)
    shares: list[list[Part]] = []
    open_shares: dict[tuple[str, ...], tuple[list[Part], int]] = {}
    for part in sorted(parts, key=lambda each: -sizes[each.job.output]):
        options = pipeline.libllvm_options(part.job)
        share, size = open_shares.pop(options, ([], 0))
        shares += [] if share else [share]
        share.append(part)
        if (size := size + sizes[part.job.output]) < enough:
            open_shares[options] = (share, size)
    return shares


async def compile_share(
    device: Device, parts: Sequence[Part], store: Store | None, journal: Journal
) -> _Results:
    stderr, outcomes = "", [each.outcome for each in parts if each.outcome]
    if not outcomes:
        jobs = [each.job for each in parts]
        done, found = await call(jobs[0], partial(pipeline.run_all, jobs), journal)
        if isinstance(found, Crash):
            return found._replace(job=next((x for x in jobs if not _has_output(x)), jobs[-1]))
        if not isinstance(found, list):
            return found
        journal.finished(BACK_END, done)
        stderr, outcomes = done.stderr, found
    made = {}
    for part, outcome in zip(parts, outcomes, strict=True):
        if outcome.is_bitcode:
            generator = _code_generator(device, part.job)
            done = await journal.run("code generation by clang", generator.argv)
            if not done.ok:
                return Declined(done.stderr.strip() or done.describe())
            stderr += done.stderr
        elif store and not stderr:
            unit_jobs.keep(part, outcome, store)
        made[part.job.output] = Made(outcome, "")
    return made | {parts[0].job.output: Made(outcomes[0], stderr)}


def _code_generator(device: Device, job: BackEndJob) -> Cc1:
    """Returns clang's job for a unit, without the options that its settings outrank."""
    clang = steps.code_generator_job(device, job)
    dropped = {("-mllvm", option) for option in job.unit.overruled}
    return clang._replace(flags=tuple(flag for flag in clang.flags if flag.words not in dropped))


def _has_output(job: BackEndJob) -> bool:
    return os.path.exists(job.output) or os.path.exists(job.lowered)


async def call(
    job: BackEndJob, work: Callable[[], T | Declined | WaveccError], journal: Journal
) -> tuple[Exit, T | Failure]:
    done, result = await journal.pool.call(work, memory.for_back_end(job.bitcode))
    if result is None:
        journal.finished(BACK_END, done)
    return done, Crash(job, done) if result is None else result
