"""One pass of a file, done our way. After a failure, plain clang is usually next."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend.job import BackEndJob, Outcome
from wavecc.cache.store import Store
from wavecc.errors import Declined
from wavecc.execute import cached_tools, files, steps
from wavecc.execute.crash import Failure
from wavecc.execute.header_cache import Entry, HeaderCache
from wavecc.execute.journal import HEADER, PLAIN_CLANG, Journal
from wavecc.execute.plan import Device, Pass
from wavecc.execute.process import Exit
from wavecc.execute.recording import Recorder
from wavecc.frontend import depfile
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.cc1 import Cc1
from wavecc.frontend.cc1_flags import Role
from wavecc.passes.launches import Inference

_SUSPECT = Declined("it may be what failed")


class Attempt(NamedTuple):
    """How a pass went."""

    done: Exit  # the step that failed, or else the front end
    inputs: tuple[str, ...] = ()  # the files that it read
    header: BaseHeader | None = None  # the precompiled header that it used
    as_clang_would: bool = False  # so another try would end the same way
    retry: str = ""  # why plain clang must do it, although no step failed
    failure: Failure | None = None  # of our back end
    outcome: Outcome = Outcome()
    objects: tuple[str, ...] = ()  # one for each unit

    @property
    def ok(self) -> bool:
        return self.done.ok and not self.retry


async def device_front_end(device: Device, recorder: Recorder, journal: Journal) -> Attempt:
    if isinstance(device.back_end, Declined):
        journal.note(PLAIN_CLANG, device.back_end.reason)
    attempt = await front_end(device.front_end, steps.device_job(device), recorder, journal)
    job, used = device.back_end, attempt.header
    if isinstance(job, BackEndJob) and used and used.may_have_changed(files.read(job.bitcode)):
        reason = "the order of the includes matters to memcpy or memset in device code"
        return await _without_header(steps.device_job(device), Declined(reason), journal)
    return attempt


async def device_pass(
    device: Device,
    attempt: Attempt,
    inferences: Mapping[str, Inference],
    recorder: Recorder,
    journal: Journal,
) -> Attempt:
    """From the front end's attempt to a linked code object."""
    attempt = await _after_front_end(device, attempt, inferences, recorder, journal)
    if not attempt.ok and attempt.header:  # it can hide an error in the source
        attempt = await _without_header(steps.device_job(device), _SUSPECT, journal)
        attempt = await _after_front_end(device, attempt, inferences, recorder, journal)
    return attempt


async def front_end(each: Pass, job: Cc1, recorder: Recorder, journal: Journal) -> Attempt:
    """Run `job`, a variation on the pass, with a precompiled header if there is one to be had."""
    found = await _header(each, recorder, journal)
    if isinstance(found, Declined):
        return await _without_header(job, found, journal)
    header, entry = found
    done = await journal.run("front end", steps.with_header(job, entry.header).argv)
    is_whole = done.ok and depfile.was_written(job)
    if is_whole and entry.stub not in done.stderr:
        inputs = [path for path in depfile.of_job(job) if not path.startswith(entry.folder)]
        return Attempt(done, entry.as_spelled(inputs), header)
    # It can cause errors, and clang would name it among the includes.
    why = Declined("a diagnostic points into it") if is_whole else _SUSPECT
    return await _without_header(job, why, journal)


async def plain_clang(job: Cc1, step: str, journal: Journal) -> Attempt:
    done = await journal.run(step, job.argv)
    if done.ok and not depfile.was_written(job):
        done = await journal.run(step, job.without(Role.DEPFILE).argv)
    return Attempt(done, depfile.of_job(job) if done.ok else (), as_clang_would=True)


async def link(device: Device, attempt: Attempt, store: Store | None, journal: Journal) -> Attempt:
    if not attempt.ok or not device.link:
        return attempt
    if device.assembly:  # the assembler can take longer than all of LLVM
        paths = ([device.assembly], device.code_object)
        store = None if device.unusual_word else store
        done = await cached_tools.run("assemble", device.link, *paths, {}, store, journal)
        return attempt._replace(done=done._replace(stderr=attempt.done.stderr + done.stderr))
    jobs = [("unbundle", each) for each in device.unbundlers]
    for step, argv in (*jobs, ("link", (*device.link, *attempt.objects[1:]))):
        done = await journal.run(step, argv)
        attempt = attempt._replace(done=done._replace(stderr=attempt.done.stderr + done.stderr))
        if not done.ok:
            break
    return attempt


async def _without_header(job: Cc1, why: Declined, journal: Journal) -> Attempt:
    journal.note(HEADER, f"not used: {why.reason}")
    return await plain_clang(job, "front end", journal)


async def _header(
    each: Pass, recorder: Recorder, journal: Journal
) -> tuple[BaseHeader, Entry] | Declined:
    cache = recorder.cache
    if isinstance(cache, Declined):
        return cache
    if isinstance(each.header, Declined):
        return each.header
    header, entry = each.header, None
    if each.library_headers:
        header = each.library_headers[-1]
        entry = await _library_header(each, cache, recorder.is_edited, journal)
    if entry is None:
        header = each.header
        if isinstance(found := await cache.obtain(header, journal.pool, journal.run), Declined):
            return found
        entry = found
    journal.note(HEADER, f"using {header.description}")
    return header, entry


async def _library_header(
    each: Pass, cache: HeaderCache, may_build: bool, journal: Journal
) -> Entry | None:
    entry: Entry | Declined | None = None
    for header in each.library_headers:
        entry = await cache.obtain(header, journal.pool, journal.run, may_build)
        if isinstance(entry, Declined):
            journal.note(HEADER, f"none of {header.description}: {entry.reason}")
            return None
    return entry if isinstance(entry, Entry) else None


async def _after_front_end(
    device: Device,
    attempt: Attempt,
    inferences: Mapping[str, Inference],
    recorder: Recorder,
    journal: Journal,
) -> Attempt:
    from wavecc.execute import back_end  # off the path of a compile that is cached

    job = device.back_end
    if isinstance(job, Declined) or not attempt.ok:
        return await link(device, attempt, recorder.store, journal)
    cache = recorder.for_units(device.front_end.clang, attempt.inputs)
    made = await back_end.run(device, job, inferences, cache.store if cache else None, journal)
    attempt = attempt._replace(as_clang_would=False)
    if not isinstance(made, back_end.Objects):
        reason = made.reason if isinstance(made, Declined) else "our back end crashed"
        # Only a failure that is final needs another try without the header.
        header = attempt.header if device.tuning.needs_our_passes else None
        is_doubtful = isinstance(made, Declined)
        return attempt._replace(retry=reason, failure=made, header=header if is_doubtful else None)
    if cache:
        recorder.note(journal, journal.target, made.count_in(cache.store))
        if not made.host_uses_variables and not (attempt.header and attempt.header.libraries):
            for header in device.front_end.library_headers:
                cache.vouch_for(header, device.front_end.clang, attempt.inputs)
    done = attempt.done._replace(stderr=attempt.done.stderr + made.stderr)
    attempt = attempt._replace(done=done, objects=made.paths, outcome=made.outcome)
    attempt = await link(device, attempt, recorder.store, journal)
    if attempt.ok and device.tuning.is_simulated:
        error = await back_end.simulate(device, job, attempt.objects, attempt.outcome, journal)
        if error:
            return attempt._replace(retry=error.message, failure=error, header=None)
    return attempt
