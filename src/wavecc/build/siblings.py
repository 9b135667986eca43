"""One run of the front end serves all targets that a file cannot tell apart."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import BackEndJob, CodegenOptions, retargeting, worker
from wavecc.backend.retargeting import KEEPS_USE_LISTS
from wavecc.build import (
    Attempt,
    Compiled,
    Failed,
    Route,
    Stage,
    front_end,
    header_comparison,
    heap,
    kinship,
    routes,
    split,
)
from wavecc.build.headers import Precompiled
from wavecc.cache import digest_of, manifest
from wavecc.cache.manifest import Manifest
from wavecc.engine import Hint, Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import SHARED_FRONT_END, Verdict
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1, scans, siblings
from wavecc.observe.log import Observation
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
    siblings: Hint[tuple[Device, ...]]  # those that may prove to be alike, if there are several
    label: str = "front end"

    async def run(self, work: Work, may_keep_name: bool = False) -> Attempt:
        """With `may_keep_name`, the bitcode can be a sibling's just as that has made it."""
        watch, members = front_end.for_our_back_end(self.job), self.siblings.value
        alone = partial(front_end.run, self.job, self.headers.value, work, watch)
        if not members:
            return await alone()
        borrowed = await shared(self.job, members, work, may_keep_name)
        if not isinstance(borrowed, Declined):
            return borrowed
        declined = Failed(Route.SIBLING, Stage.AS_CLANG, borrowed)
        return await routes.follow(declined, {Route.WITH_PCH: alone}, work)


async def shared(
    job: Cc1, members: tuple[Device, ...], work: Work, may_keep_name: bool = False
) -> Attempt | Declined:
    """The first target to miss the cache leads the others."""
    device = next(member for member in members if member.bitcode == job.output)
    candidate = Hint(LeadFrontEnd(job, Hint(device), Hint(members)))
    lead = (await work.get(ChooseLead(members[0].bitcode, candidate))).value
    if lead.leader != job:
        return await _borrow(lead, device, job, may_keep_name, work)
    result = (await work.get(lead)).value.attempt
    if isinstance(result, Result):  # a second name, as our back end removes the first
        files.duplicate(lead.bitcode, job.output)
    return result


class Lent(NamedTuple):
    attempt: Attempt
    header: Precompiled | None = None
    precompiled: Collection[str] = ()  # the files that only the header's build has read
    pasted: Sequence[str] = ()  # as in `Compiled`, but beyond the header
    alike_libraries: Sequence[str | None] = ()  # as in `Fingerprint`


@kept_on(Shelf.NOWHERE)
class LeadFrontEnd(NamedTuple):
    leader: Cc1
    device: Hint[Device]
    siblings: Hint[tuple[Device, ...]]

    @property
    def bitcode(self) -> str:
        return f"{self.leader.output}.shared"

    async def run(self, work: Work) -> Result[Lent]:
        """A failure is a result too, so that no follower repeats it."""
        job = front_end.with_own_depfile(self.leader._replace(output=self.bitcode))
        device, uses = self.device.value, list[tuple[Precompiled, Observation]]()
        watch = front_end.for_our_back_end(job)
        parsed = await front_end.run(
            job, device.headers.value, work, watch, lambda *x: uses.append(x)
        )
        lent = Lent(parsed)
        for header, seen in uses:
            precompiled = set(header.record.entered.files).difference(seen.entered.files)
            lent = Lent(parsed, header, precompiled, seen.pasted)
        names, options = await kinship.names_of(device, work), device.codegen_options
        if isinstance(parsed, Result) and names and isinstance(options, CodegenOptions):
            whole = BackEndJob(work.engine.llvm.libllvm, options, self.bitcode, "")
            libraries = [siblings.version_library(member.job) for member in self.siblings.value]
            digest, alike = await split.fingerprint(whole, names.naming, work, libraries)
            parsed = parsed._replace(value=parsed.value._replace(ir_digest=digest))
            lent = lent._replace(attempt=parsed, alike_libraries=alike)
        return Result(lent)


@kept_on(Shelf.NOWHERE)
class ChooseLead(NamedTuple):
    """All siblings ask for this step, so the engine gives each the candidate of the first."""

    siblings: str
    candidate: Hint[LeadFrontEnd]

    async def run(self, work: Work) -> Result[LeadFrontEnd]:
        return Result(self.candidate.value)


class Traits(NamedTuple):
    digest: str  # of a processor's macros and features
    has_features: bool  # which not every clang shows


class ProbeTraits(NamedTuple):
    probes: tuple[Cc1, ...]

    async def run(self, work: Work) -> Result[Traits] | None:
        answers = []
        files.write(source := f"{work.engine.scratch}/{os.urandom(6).hex()}", siblings.PROBE)
        for probe in self.probes:
            job = probe._replace(source=source, output=source + probe.output)
            if not (await work.run("", job.argv)).ok:
                return None
            answers += siblings.without_name(files.read(job.output), job)
        return Result(Traits(digest_of(b"\n".join(answers)), siblings.shows_features(answers)))


class LastDistinction(NamedTuple):
    """What told two processors apart last time still does, while its file stays the same."""

    path: str  # of the source
    processors: tuple[str, ...]


class ProcessorWords(NamedTuple):
    """The names of processors in each header are kept by its digest, as compiles read the same."""


def of(device: Device, devices: Sequence[Device], work: Work) -> tuple[Device, ...]:
    """Returns the device and its possible siblings, unless it has none."""
    if not work.engine.stores or len(devices) < 2:  # without a cache nothing is observed
        return ()
    family = siblings.family(device.job)
    is_ours = isinstance(device.codegen_options, CodegenOptions)
    ours = (
        other for other in devices if isinstance(other.codegen_options, CodegenOptions) == is_ours
    )
    members = tuple(other for other in ours if siblings.family(other.job) == family)
    return members if family is not None and len(members) > 1 and device in members else ()


async def may_share(device: Device, members: Sequence[Device], work: Work) -> bool:
    """Returns whether some sibling proves alike, by what clang alone shows."""
    others = (other.job for other in members if other != device)
    return any([await _have_same_traits((device.job, job), [None], work) for job in others])


def describe(lead: Cc1) -> str:
    name = lead.processor
    return f"the front end of {name} serves; the next runs only if something tells them apart"


async def _borrow(
    lead: LeadFrontEnd, device: Device, job: Cc1, may_keep_name: bool, work: Work
) -> Result[Compiled] | Declined:
    jobs, name = (lead.leader, job), lead.leader.processor
    inspector = work.engine.inspector
    last = LastDistinction(os.path.abspath(job.source), (name, job.processor))
    if known := work.recall(last):
        path, digest, distinction = known.value
        if path == job.source and (digest := inspector.digest(path)):
            distinction = _distinction(jobs, {path: digest}, work)
        if distinction and inspector.digest(path) == digest:
            return Declined(*distinction)  # so waiting for the lead is of no use
    names = [await kinship.names_of(x, work) for x in (lead.device.value, device)]
    if not await _have_same_traits(jobs, names, work):
        return Declined(Why.OTHER_TRAITS, name)
    lent = (await work.get(lead)).value
    if isinstance(result := lent.attempt, Failed):
        return Declined(Why.SIBLING_FAILED, name)
    if isinstance(observed := await _for_both(lent, result, jobs, last, work), Declined):
        return observed
    if library := siblings.version_library(job):
        digests = {**observed.digests, library: inspector.digest(library)}
        observed = observed._replace(digests=digests)
    compiled = result.value._replace(parsed_for=name)
    is_alike = library in lent.alike_libraries and len({x and x.naming.neutral for x in names}) == 1
    if is_alike and may_keep_name:
        files.duplicate(lead.bitcode, job.output)
        compiled = compiled._replace(named_for=name)
        work.note(f"{SHARED_FRONT_END} of {name}", Verdict.DONE, cpu_seconds=0)
    elif why := await _retarget(lead, job, work):
        return why
    compiled = compiled if is_alike else compiled._replace(ir_digest="")
    return Result(compiled, siblings.restated(result.stderr, *jobs), observed)


async def _have_same_traits(
    jobs: tuple[Cc1, Cc1], names: Sequence[kinship.KinNames | None], work: Work
) -> bool:
    """Where clang does not show the features, the back end's must be the same."""
    theirs, ours = [await work.get(ProbeTraits(siblings.probes(job, ""))) for job in jobs]
    if not theirs or not ours or ours.value != theirs.value:
        return False
    return ours.value.has_features or (all(names) and len({x and x.optimiser for x in names}) == 1)


async def _for_both(
    lent: Lent, result: Result[Compiled], jobs: tuple[Cc1, Cc1], last: LastDistinction, work: Work
) -> Manifest | Declined:
    """Returns what the lead's front end depends on for both jobs, unless it can tell them apart."""
    if isinstance(observed := result.observed, Declined):
        return observed
    libraries = jobs[0].values("-mlink-builtin-bitcode")
    texts = {path: digest for path, digest in observed.digests.items() if path not in libraries}
    if not (why := _in_pasted(result.value.pasted, jobs) or _distinction(jobs, texts, work)):
        return observed
    verdict: Manifest | Declined = why
    if lent.header:  # the preprocessor can say what such a mention comes to
        texts = {path: digest for path, digest in texts.items() if path not in lent.precompiled}
        beyond = _in_pasted(lent.pasted, jobs) or _distinction(jobs, texts, work)
        verdict = beyond or await header_comparison.for_both(lent.header, jobs, observed, work)
        why = beyond or why
    # A file that is not precompiled this time may be so the next.
    is_lasting = why.subject == jobs[0].source or why.subject in lent.precompiled
    if isinstance(verdict, Declined) and is_lasting and not work.chance_failures:
        work.remember(last, Result((why.subject, observed.digests.get(why.subject), verdict)))
    return verdict


def _in_pasted(names: Sequence[str], jobs: tuple[Cc1, Cc1]) -> Declined | None:
    word = siblings.distinguishing_word(scans.processor_words(os.fsencode(" ".join(names))), jobs)
    return Declined(Why.PASTED_PROCESSOR, word) if word else None


async def _retarget(lead: LeadFrontEnd, job: Cc1, work: Work) -> Declined | None:
    libllvm = work.engine.llvm.libllvm
    given, wanted = lead.leader.processor, job.processor
    if not libllvm:
        if not (text := siblings.retargeted(files.read(lead.bitcode), lead.leader, job)):
            return Declined(Why.DEFINES_VERSION, "another __oclc_ISA_version")
        files.write(job.output, text)
        work.note(f"{SHARED_FRONT_END} of {given}", Verdict.DONE, cpu_seconds=0)
        return None
    await heap.prepare_workers(work, job.last("-triple"))
    retarget = partial(
        retargeting.to_sibling, given, wanted, siblings.version_library(job), job.output
    )
    in_worker = partial(worker.on_module, libllvm, lead.bitcode, retarget, (KEEPS_USE_LISTS,))
    done, made = await work.call("", in_worker, memory.for_back_end(lead.bitcode))
    if made is not True:
        return made if isinstance(made, Declined) else Declined(Why.LLVM_ERROR, done.describe())
    work.record(f"{SHARED_FRONT_END} of {given}", done)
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
