"""Each pass over a file, unless the cache has its result."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from wavecc.backend import Outcome
from wavecc.build import fast_path, steps
from wavecc.build.fast_path import Attempt
from wavecc.build.journal import Journal
from wavecc.build.recording import Recall, Recorder, material_flags
from wavecc.build.shared_front_ends import FrontEnds
from wavecc.cache import identity
from wavecc.cache.store import UNITS, Entry, digest_of
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.passes import Inference
from wavecc.plan import Device, Pass
from wavecc.simulate import job as simulation
from wavecc.system import files
from wavecc.system.process import Exit

HOLDS_BUNDLE = "it holds the bundle"

# No prefix map reaches these lines, which would tie an entry to one checkout.
_NAMING_THE_SOURCE = re.compile(rb"; ModuleID = .*\nsource_filename = .*\n")


async def device(
    each: Device, inferences: Mapping[str, Inference], front_ends: FrontEnds, journal: Journal
) -> Attempt:
    recorder = front_ends.recorder
    unless = each.unusual_word and f"its link takes {os.path.basename(each.unusual_word)}"
    store = recorder.store
    linker = [identity.of_files(each.link[:1], store.memos)] if store and each.link else []
    also = {
        "tuning": [repr(each.tuning)],
        "device link": [*each.link_flags, *linker],
        "host's launches": [repr(inferences)],
    }
    outputs = [each.code_object, *filter(None, [each.assembly])]
    if each.tuning.is_simulated:
        also["CPU"] = [simulation.processor()]
        outputs.append(each.simulated)
    recall = recorder.recall(journal, each.front_end.clang, also, unless=unless)

    async def run() -> Attempt:
        first = await bitcode(each, front_ends, journal)
        return await fast_path.device_pass(each, first, inferences, recorder, journal)

    return await _unless_recalled(recall, outputs, run)


async def bitcode(each: Device, front_ends: FrontEnds, journal: Journal) -> Attempt:
    """It is large, so it is kept only under a settings file, whose edits do not change it."""
    run, front_end = partial(front_ends.run, each, journal), each.front_end
    if isinstance(each.back_end, Declined) or not each.tuning.entries:
        return await run()
    recall = front_ends.recorder.recall(journal, front_end.clang, {}, "front end")
    attempt = await _unless_recalled(recall, [each.back_end.bitcode], run)
    # It may have come by way of any header, and what follows must not trust it more than that.
    header = (front_end.header, *front_end.library_headers)[-1]
    if recall.found and not isinstance(header, Declined):
        return attempt._replace(header=header)
    return attempt


async def host(each: Pass, job: Cc1, unless: str, recorder: Recorder, journal: Journal) -> Attempt:
    """It may also leave a copy of its IR."""

    async def run() -> Attempt:
        attempt = await fast_path.front_end(each, job, recorder, journal)
        folder = steps.ir_copy_folder(job)
        copies = [file.path for file in os.scandir(folder)] if os.path.isdir(folder) else []
        copy = files.read(copies[0]) if len(copies) == 1 else b""
        files.write(steps.ir_copy(job), _NAMING_THE_SOURCE.sub(b"", copy, count=1))
        return attempt

    async def run_unless_same_ir() -> Attempt:
        bare = job.emitting_raw_bitcode(f"{job.output}.bc")
        first = await fast_path.front_end(each, _own_depfile(bare, each), recorder, journal)
        if not first.ok or not (store := recorder.store) or isinstance(first.manifest, Declined):
            return await run()
        key = store.key(material_flags(each.clang), also, digest_of(files.read(bare.output)))
        if found := store.get(UNITS, key):
            _restore(outputs, found)
            recorder.note(journal, journal.target, "its IR is as before")
            return first
        attempt = await run()
        # The manifests differ if a file was edited in between.
        is_same = (attempt.done.stderr, attempt.manifest) == (first.done.stderr, first.manifest)
        if attempt.ok and is_same and attempt.follows_from_ir:
            store.put(UNITS, key, Entry(None, [*map(files.read, outputs)]))
        return attempt

    also = {"launch check": [str(job.values("-mllvm") != each.clang.values("-mllvm"))]}
    recall = recorder.recall(journal, each.clang, also, unless=unless)
    outputs = [job.output, steps.ir_copy(job)]
    # With its libraries precompiled, the front end is the lesser part, so it may run twice.
    looks_first = recall.results and recorder.was_edited and each.library_headers
    return await _unless_recalled(recall, outputs, run_unless_same_ir if looks_first else run)


async def variation(
    each: Pass, job: Cc1, step: str, recorder: Recorder, journal: Journal
) -> Attempt:
    """Another run of a pass's front end."""
    job = _own_depfile(job, each)
    run = partial(fast_path.front_end, each, job, recorder, journal)
    also = {"action": [x.words[0] for x in job.flags if x not in each.clang.flags]}
    recall = recorder.recall(journal, each.clang, also, step)
    return await _unless_recalled(recall, [job.output], run)


async def plain_clang(each: Pass, recorder: Recorder, journal: Journal) -> Attempt:
    unless = HOLDS_BUNDLE if each.clang.has("-fcuda-include-gpubinary") else ""
    recall = recorder.recall(journal, each.clang, {}, "by plain clang", unless)
    run = partial(fast_path.plain_clang, each.clang, "compile", recorder, journal)
    return await _unless_recalled(recall, [each.clang.output], run)


def _own_depfile(job: Cc1, each: Pass) -> Cc1:
    return steps.listing_inputs(job, each.clang.has("-sys-header-deps"))


def _restore(outputs: Sequence[str], entry: Entry) -> None:
    for path, data in zip(outputs, entry.blobs, strict=True):
        files.write(path, data)


async def _unless_recalled(
    recall: Recall, outputs: Sequence[str], run: Callable[[], Awaitable[Attempt]]
) -> Attempt:
    if hit := recall.found:
        _restore(outputs, hit.entry)
        stderr, inputs, outcome = hit.entry.fields
        done = Exit(0, stderr, 0, b"")
        return Attempt(done, tuple(inputs), hit.manifest, outcome=Outcome.from_json(outcome))
    attempt = await run()
    if attempt.ok and recall.results:
        fields = (attempt.done.stderr, attempt.inputs, attempt.outcome)
        recall.keep(attempt.manifest, Entry(fields, [*map(files.read, outputs)]))
    return attempt
