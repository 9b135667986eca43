"""One pass of a file, done our way. After a failure, plain clang is usually next."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend import Outcome
from wavecc.build import cached_tools, steps
from wavecc.build.crash import Failure
from wavecc.build.header_cache import HeaderCache, Precompiled
from wavecc.build.journal import HEADER, PLAIN_CLANG, Journal
from wavecc.build.observer import UNSEEN
from wavecc.build.recording import Recorder
from wavecc.cache.manifest import NOTHING, Manifest, doubt_about
from wavecc.cache.store import Store
from wavecc.errors import Declined
from wavecc.frontend import Cc1, depfile
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.cc1_flags import Role
from wavecc.observe.log import Observation, Watch
from wavecc.passes import Inference
from wavecc.plan import Device, Pass
from wavecc.system.process import Exit

# A header changes the numbers of their lines, as it adds its stub to the includes.
_OWN_BUFFERS = ("<scratch space>:", "<built-in>:", "<command line>:")
_SUSPECT = Declined("it may be what failed")


class Attempt(NamedTuple):
    """How a pass went."""

    done: Exit  # the step that failed, or else the front end
    inputs: tuple[str, ...] = ()  # the files that its depfile lists
    manifest: Manifest | Declined = UNSEEN  # all that it depends on
    header: BaseHeader | None = None  # the precompiled header that it used
    as_clang_would: bool = False  # so another try would end the same way
    retry: str = ""  # why plain clang must do it, although no step failed
    failure: Failure | None = None  # of our back end
    outcome: Outcome = Outcome()
    objects: tuple[str, ...] = ()  # one for each unit
    pasted: tuple[str, ...] = ()  # the names that `##` made, if they may be a processor's
    follows_from_ir: bool = False  # its back end was seen to read no file, and not to warn

    @property
    def ok(self) -> bool:
        return self.done.ok and not self.retry


async def device_front_end(device: Device, recorder: Recorder, journal: Journal) -> Attempt:
    if isinstance(device.back_end, Declined):
        journal.note(PLAIN_CLANG, device.back_end.reason)
    return await front_end(device.front_end, steps.device_job(device), recorder, journal)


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
        attempt = await _without_header(steps.device_job(device), _SUSPECT, recorder, journal)
        attempt = await _after_front_end(device, attempt, inferences, recorder, journal)
    return attempt


async def front_end(each: Pass, job: Cc1, recorder: Recorder, journal: Journal) -> Attempt:
    """Run `job`, a variation on the pass, with a precompiled header if there is one to be had."""
    cache = recorder.cache
    if isinstance(cache, Declined):
        return await _without_header(job, cache, recorder, journal)
    ready = await _header(each, cache, recorder.is_edited, journal)
    attempt = ready if isinstance(ready, Declined) else await _with(ready, job, cache, journal)
    if isinstance(attempt, Declined):
        return await _without_header(job, attempt, recorder, journal)
    return attempt


async def plain_clang(job: Cc1, step: str, recorder: Recorder, journal: Journal) -> Attempt:
    cache, attempt = recorder.cache, None
    if isinstance(cache, Declined):
        done = await journal.run(step, job.argv)
    else:
        done, seen = await cache.observer.run(step, job.argv, Watch(), journal)
        attempt = seen and _observed(job, done, seen, None, cache, journal)
    # clang passes over a missing #embed file while it lists its inputs, and then writes no list.
    if not done.crashed and not depfile.was_written(job) and "fatal error: " not in done.stderr:
        done, attempt = await journal.run(step, job.without(Role.DEPFILE).argv), None
    inputs = depfile.of_job(job) if done.ok else ()
    return (attempt or Attempt(done))._replace(inputs=inputs, as_clang_would=True)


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


async def _with(
    ready: Precompiled, job: Cc1, cache: HeaderCache, journal: Journal
) -> Attempt | Declined:
    """Declines if the header may have changed the verdict, the diagnostics or the program."""
    header, entry, record = ready
    journal.note(HEADER, f"using {header.description}")
    argv = steps.with_header(job, entry.header).argv
    watch = Watch(header=entry.header, calls=header.reorders)
    done, seen = await cache.observer.run("front end", argv, watch, journal)
    if not seen or not depfile.was_written(job):
        return _SUSPECT
    stub = entry.stub.removeprefix(cache.store.root)  # clang may follow the links above it
    if any(place in done.stderr for place in (stub, *_OWN_BUFFERS)):
        return Declined("a diagnostic points into it")
    if reason := record.unsaved.needed_by(seen):
        return Declined(reason)
    if header.libraries and seen.defines_declared:  # clang may then find a private field unused
        return Declined("the file defines a function or a class that it declares")
    if not header.still_suits(job.source):
        return Declined(f"{job.source} changed during the compile")
    inputs = (path for path in depfile.of_job(job) if not path.startswith(entry.folder))
    attempt = _observed(job, done, seen, ready, cache, journal)
    return attempt._replace(inputs=tuple(dict.fromkeys((*inputs, *record.listed))), header=header)


def _observed(
    job: Cc1,
    done: Exit,
    seen: Observation,
    used: Precompiled | None,
    cache: HeaderCache,
    journal: Journal,
) -> Attempt:
    own_folders = [os.path.dirname(job.output), journal.scratch, used and used.entry.folder]
    own = [folder for folder in own_folders if folder]
    if doubt := doubt_about(seen, own):
        return Attempt(done, manifest=Declined(f"{job.source} {doubt}"))
    manifest = cache.inspector.describe(seen, own, used.record.manifest if used else NOTHING)
    pasted = (*seen.pasted, *used.record.pasted) if used else tuple(seen.pasted)
    return Attempt(done, manifest=manifest, pasted=pasted, follows_from_ir=not seen.beyond_ir)


async def _without_header(job: Cc1, why: Declined, recorder: Recorder, journal: Journal) -> Attempt:
    journal.note(HEADER, f"not used: {why.reason}")
    return await plain_clang(job, "front end", recorder, journal)


async def _header(
    each: Pass, cache: HeaderCache, is_edited: bool, journal: Journal
) -> Precompiled | Declined:
    if isinstance(each.header, Declined):
        return each.header
    ready: Precompiled | Declined | None = None
    for header in each.library_headers:
        if isinstance(ready := await cache.obtain(header, journal, is_edited), Declined):
            journal.note(HEADER, f"none of {header.description}: {ready.reason}")
            break
    return ready if isinstance(ready, Precompiled) else await cache.obtain(each.header, journal)


async def _after_front_end(
    device: Device,
    attempt: Attempt,
    inferences: Mapping[str, Inference],
    recorder: Recorder,
    journal: Journal,
) -> Attempt:
    from wavecc.build import back_end  # off the path of a compile that is cached

    job = device.back_end
    if isinstance(job, Declined) or not attempt.ok:
        return await link(device, attempt, recorder.store, journal)
    made = await back_end.run(device, job, inferences, recorder.store, journal)
    attempt = attempt._replace(as_clang_would=False)
    if not isinstance(made, back_end.Objects):
        reason = made.reason if isinstance(made, Declined) else "our back end crashed"
        # Only a failure that is final needs another try without the header.
        header = attempt.header if device.tuning.needs_our_passes else None
        is_doubtful = isinstance(made, Declined)
        return attempt._replace(retry=reason, failure=made, header=header if is_doubtful else None)
    if recorder.store:
        recorder.note(journal, journal.target, made.count_in(recorder.store))
        if not made.host_uses_variables:
            _vouch_for_libraries(device, attempt, recorder)
    if made.may_read_files:
        attempt = attempt._replace(manifest=Declined("its assembly may read a file"))
    done = attempt.done._replace(stderr=attempt.done.stderr + made.stderr)
    attempt = attempt._replace(done=done, objects=made.paths, outcome=made.outcome)
    attempt = await link(device, attempt, recorder.store, journal)
    if attempt.ok and device.tuning.is_simulated:
        error = await back_end.simulate(device, job, attempt.objects, attempt.outcome, journal)
        if error:
            return attempt._replace(retry=error.message, failure=error, header=None)
    return attempt


def _vouch_for_libraries(device: Device, attempt: Attempt, recorder: Recorder) -> None:
    has_parsed_them = not (attempt.header and attempt.header.libraries)
    cache, manifest = recorder.cache, attempt.manifest
    if has_parsed_them and isinstance(cache, HeaderCache) and isinstance(manifest, Manifest):
        for header in device.front_end.library_headers:
            cache.vouch_for(header, manifest, attempt.done.stderr)
