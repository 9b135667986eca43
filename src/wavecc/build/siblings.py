"""One run of the front end serves all targets that a file cannot tell apart."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import retargeting, worker
from wavecc.build import Attempt, Compiled, Failed, Route, Stage, front_end, routes
from wavecc.cache import digest_of, manifest
from wavecc.engine import Hint, Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import SHARED_FRONT_END
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1, scans, siblings
from wavecc.plan import Device, HeaderRules
from wavecc.system import files, memory

_MOST_WORDS_KEPT, _LEAST_WORTH_SAVING = 3000, 16  # in files

_Rules = Hint[HeaderRules | Declined]


@kept_on(Shelf.COMPILATIONS)
class DeviceFrontEnd(NamedTuple):
    job: Cc1
    source_digest: str
    output: Output
    headers: _Rules
    family: Hint[tuple[Cc1, ...]]  # the jobs that may prove to be alike, if there are several
    label: str = "front end"

    async def run(self, work: Work) -> Attempt:
        alone = partial(front_end.run, self.job, self.headers.value, work)
        if not self.family.value:
            return await alone()
        # The first target to miss the cache leads its family.
        candidate = Hint(LeadFrontEnd(self.job, self.headers))
        lead = (await work.get(ChooseLead(self.family.value[0].output, candidate))).value
        if lead.leader == self.job:
            result = (await work.get(lead)).value
            if isinstance(result, Result):  # a second name, as our back end removes the first
                files.duplicate(lead.bitcode, self.job.output)
            return result
        borrowed = await _borrow(lead, self.job, work)
        if isinstance(borrowed, Result):
            return borrowed
        declined = Failed(Route.SIBLING, Stage.AS_CLANG, borrowed)
        return await routes.follow(declined, {Route.WITH_PCH: alone}, work)


@kept_on(Shelf.NOWHERE)
class LeadFrontEnd(NamedTuple):
    leader: Cc1
    headers: _Rules

    @property
    def bitcode(self) -> str:
        return f"{self.leader.output}.shared"

    async def run(self, work: Work) -> Result[Attempt]:
        """A failure is a result too, so that no follower repeats it."""
        job = front_end.with_own_depfile(self.leader._replace(output=self.bitcode))
        return Result(await front_end.run(job, self.headers.value, work))


@kept_on(Shelf.NOWHERE)
class ChooseLead(NamedTuple):
    """All of a family ask for this step, so the engine gives each the candidate of the first."""

    family: str
    candidate: Hint[LeadFrontEnd]

    async def run(self, work: Work) -> Result[LeadFrontEnd]:
        return Result(self.candidate.value)


class Traits(NamedTuple):
    """It gives a digest of a processor's macros and features, if clang shows those."""

    probes: tuple[Cc1, ...]

    async def run(self, work: Work) -> Result[str] | None:
        answers = []
        files.write(source := f"{work.engine.scratch}/{os.urandom(6).hex()}", siblings.PROBE)
        for probe in self.probes:
            job = probe._replace(source=source, output=source + probe.output)
            if not (await work.run("", job.argv)).ok:
                return None
            answers += siblings.without_name(files.read(job.output), job)
        return Result(digest_of(b"\n".join(answers)) if siblings.shows_features(answers) else "")


class LastDistinction(NamedTuple):
    """The file that told two processors apart last time most likely still does."""

    path: str  # of the source
    processors: tuple[str, ...]


class ProcessorWords(NamedTuple):
    """The names of processors in each header are kept by its digest, as compiles read the same."""


def of(device: Device, devices: Sequence[Device], work: Work) -> tuple[Cc1, ...]:
    """Returns the front ends of the device's family, unless it has that to itself."""
    if not work.engine.stores or len(devices) < 2:  # without a cache nothing is observed
        return ()
    family = siblings.family(device.job)
    ours = (other for other in devices if not isinstance(other.codegen_options, Declined))
    members = [other for other in ours if siblings.family(other.job) == family]
    if family is None or len(members) < 2 or device not in members:
        return ()
    return tuple(member.job.emitting_raw_bitcode(member.bitcode) for member in members)


def describe(lead: Cc1) -> str:
    name = siblings.processor(lead)
    return f"the front end of {name} serves; the next runs only if something tells them apart"


async def _borrow(lead: LeadFrontEnd, job: Cc1, work: Work) -> Result[Compiled] | Declined:
    jobs, name = (lead.leader, job), siblings.processor(lead.leader)
    inspector = work.engine.inspector
    last = LastDistinction(os.path.abspath(job.source), tuple(map(siblings.processor, jobs)))
    known = work.recall(last)
    digest = inspector.digest(known.value) if known else ""
    if known and digest and (distinction := _distinction(jobs, {known.value: digest}, work)):
        return distinction  # so waiting for the lead is of no use
    theirs, ours = [await work.get(Traits(siblings.probes(x, ""))) for x in jobs]
    if not (theirs and ours and ours.value and ours.value == theirs.value):
        return Declined(Why.OTHER_TRAITS, name)
    result = (await work.get(lead)).value
    if isinstance(result, Failed):
        return Declined(Why.SIBLING_FAILED, name)
    if isinstance(observed := result.observed, Declined):
        return observed
    pasted = scans.processor_words(os.fsencode(" ".join(result.value.pasted)))
    if word := siblings.distinguishing_word(pasted, jobs):
        return Declined(Why.PASTED_PROCESSOR, word)
    libraries = lead.leader.values("-mlink-builtin-bitcode")
    texts = {path: digest for path, digest in observed.digests.items() if path not in libraries}
    if distinction := _distinction(jobs, texts, work):
        work.remember(last, Result(distinction.subject))
        return distinction
    if library := siblings.version_library(job):
        observed = observed._replace(
            digests={**observed.digests, library: inspector.digest(library)}
        )
    old, new = (f" when compiling for {siblings.processor(x)}." for x in jobs)
    borrowed = Result(result.value, result.stderr.replace(old, new), observed)
    return await _retarget(lead, job, work) or borrowed


async def _retarget(lead: LeadFrontEnd, job: Cc1, work: Work) -> Declined | None:
    libllvm = work.engine.llvm.libllvm
    worker.prepare(libllvm, job.last("-triple"))
    given, wanted = (
        retargeting.Sibling(path, siblings.processor(x), siblings.version_library(x))
        for path, x in ((lead.bitcode, lead.leader), (job.output, job))
    )
    retarget = partial(retargeting.run, libllvm, given, wanted)
    done, made = await work.call("", retarget, memory.for_back_end(lead.bitcode))
    if made is not True:
        return made if isinstance(made, Declined) else Declined(Why.LLVM_ERROR, done.describe())
    work.record(f"{SHARED_FRONT_END} of {given.processor}", done)
    return None


def _distinction(jobs: tuple[Cc1, Cc1], digests: Mapping[str, str], work: Work) -> Declined | None:
    """Returns the first file that may treat the jobs differently, as the subject of a reason."""
    in_flags = scans.processor_words(os.fsencode("\n".join(jobs[0].values("-D"))))
    for path, words in {"a -D flag": in_flags, **_processor_words(digests, work)}.items():
        if words is None:
            return Declined(Why.CHANGED_MEANWHILE, path)
        if word := siblings.distinguishing_word(words, jobs):
            return Declined(Why.MENTIONS_PROCESSOR, path, word)
    return None


def _processor_words(digests: Mapping[str, str], work: Work) -> dict[str, list[str] | None]:
    """Returns each path with its words, or with None if it no longer has that digest."""
    kept = work.recall(ProcessorWords())
    known: dict[str, list[str]] = dict(json.loads(kept.value)) if kept else {}
    new = [path for path, digest in digests.items() if digest not in known]
    for path in new:
        text = manifest.read(path) or b""
        known[digest_of(text)] = scans.processor_words(text)
    for digest in known.keys() & digests.values():
        known[digest] = known.pop(digest)  # the least recently used go first
    if len(new) >= _LEAST_WORTH_SAVING:
        work.remember(ProcessorWords(), Result(json.dumps([*known.items()][-_MOST_WORDS_KEPT:])))
    return {path: known.get(digest) for path, digest in digests.items()}
