"""One pass of a HIP file, done our way. After a failure, plain clang is usually next."""

from functools import partial
from typing import NamedTuple

from wavecc.backend.job import BackEndJob, Outcome
from wavecc.errors import Declined
from wavecc.execute import back_end, files, steps
from wavecc.execute.back_end import Failure, Objects
from wavecc.execute.header_cache import Entry, HeaderCache
from wavecc.execute.journal import HEADER, PLAIN_CLANG, Journal
from wavecc.execute.plan import Device, Pass
from wavecc.execute.pool import Task
from wavecc.execute.process import Exit
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.cc1 import Cc1
from wavecc.passes.launches import Survey

Surveying = Task[Survey | None] | None


class Attempt(NamedTuple):
    """How a pass went."""

    done: Exit  # the step that failed, or else the front end
    header: Entry | None = None  # the precompiled header that it used
    as_clang_would: bool = False  # so another try would end the same way
    retry: str = ""  # why plain clang must do it, although no step failed
    failure: Failure | None = None  # of our back end
    outcome: Outcome = Outcome()
    objects: tuple[str, ...] = ()  # one for each unit

    @property
    def ok(self) -> bool:
        return self.done.ok and not self.retry


async def device_pass(
    device: Device, cache: HeaderCache | Declined, survey: Surveying, journal: Journal
) -> Attempt:
    """From source to a linked code object."""
    if isinstance(device.back_end, Declined):
        journal.note(PLAIN_CLANG, device.back_end.reason)
    each, job = device.front_end, steps.device_job(device)
    attempt = await front_end(each, job, cache, journal)
    if isinstance(device.back_end, BackEndJob):
        used = each.header if attempt.ok and attempt.header else None
        if isinstance(used, BaseHeader) and used.may_have_changed(files.read(job.output)):
            reason = "the order of the includes matters to memcpy or memset in device code"
            attempt = await front_end(each, job, Declined(reason), journal)
        if attempt.ok:
            attempt = await _back_end(device, device.back_end, survey, attempt, journal)
    attempt = await link(device, attempt, journal)
    if attempt.ok and device.tuning.is_simulated and isinstance(device.back_end, BackEndJob):
        error = await back_end.simulate(
            device, device.back_end, attempt.objects, attempt.outcome, journal
        )
        return attempt._replace(retry=error.message, failure=error) if error else attempt
    return attempt


async def front_end(
    each: Pass, job: Cc1, cache: HeaderCache | Declined, journal: Journal
) -> Attempt:
    """Run `job`, a variation on the pass, with a precompiled header if there is one to be had."""
    header = await _header(each, cache, journal)
    if isinstance(header, Declined):
        journal.note(HEADER, f"not used: {header.reason}")
        return Attempt(await journal.run("front end", job.argv), as_clang_would=job == each.clang)
    done = await journal.run("front end", steps.with_header(job, header.header).argv)
    if header.stub in done.stderr:
        return Attempt(done, retry="a diagnostic points into the precompiled header")
    return Attempt(done, header)


async def link(device: Device, attempt: Attempt, journal: Journal) -> Attempt:
    if not attempt.ok:
        return attempt
    jobs = [("unbundle", each) for each in device.unbundlers]
    for step, argv in (*jobs, ("link", (*device.link, *attempt.objects[1:]))):
        done = await journal.run(step, argv)
        attempt = attempt._replace(done=done._replace(stderr=attempt.done.stderr + done.stderr))
        if not done.ok:
            break
    return attempt


async def _header(each: Pass, cache: HeaderCache | Declined, journal: Journal) -> Entry | Declined:
    if isinstance(cache, Declined):
        return cache
    if isinstance(each.header, Declined):
        return each.header
    entry = await cache.obtain(each.header, journal.pool, partial(journal.run, "precompile"))
    if isinstance(entry, Entry):
        journal.note(HEADER, f"using {each.header.description}")
    return entry


async def _back_end(
    device: Device, job: BackEndJob, survey: Surveying, attempt: Attempt, journal: Journal
) -> Attempt:
    found = await survey.result() if survey and device.tuning.infers_bounds else None
    made = await back_end.run(device, job, found.inferences if found else {}, journal)
    if isinstance(made, Objects):
        done = attempt.done._replace(stderr=attempt.done.stderr + made.stderr)
        return attempt._replace(done=done, objects=made.paths, outcome=made.outcome)
    reason = made.reason if isinstance(made, Declined) else "our back end crashed"
    return attempt._replace(retry=reason, failure=made)
