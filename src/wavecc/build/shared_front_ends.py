"""One run of the front end for all targets that a file cannot tell apart."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from wavecc.backend import BackEndJob
from wavecc.build import fast_path
from wavecc.build.fast_path import Attempt
from wavecc.build.header_cache import HeaderCache
from wavecc.build.journal import Journal
from wavecc.build.recording import Recorder
from wavecc.cache.store import OTHERS, Entry, digest_of
from wavecc.errors import Declined
from wavecc.frontend import Cc1, scans, siblings
from wavecc.plan import Device
from wavecc.system import files, memory, pool

STEP = "shared front end"


class _Lead(NamedTuple):
    """The first of a family that missed the cache."""

    job: Cc1
    bitcode: str  # a second name, as its back end removes the first
    attempt: list[Attempt]  # empty until it is done


class FrontEnds:
    """Of one file."""

    def __init__(self, devices: Sequence[Device], recorder: Recorder) -> None:
        self._devices = devices
        self.recorder = recorder
        self._leads: dict[object, _Lead] = {}

    @cached_property
    def _sizes(self) -> Counter[object]:
        return Counter(map(_family, self._devices))

    async def run(self, device: Device, journal: Journal) -> Attempt:
        alone = partial(fast_path.device_front_end, device, self.recorder, journal)
        family, job, cache = _family(device), device.back_end, self.recorder.cache
        is_shared = family is not None and self._sizes[family] > 1
        if not is_shared or isinstance(job, Declined) or isinstance(cache, Declined):
            return await alone()
        if lead := self._leads.get(family):
            found = await _follow(lead, device.front_end.clang, job, cache, journal)
            if isinstance(found, Attempt):
                return found
            journal.note(STEP, f"not used: {found.reason}")
            return await alone()
        lead = self._leads[family] = _Lead(device.front_end.clang, f"{job.bitcode}.shared", [])
        attempt = await alone()
        if attempt.ok:
            _duplicate(job.bitcode, lead.bitcode)
        lead.attempt.append(attempt)
        return attempt


def _family(device: Device) -> object | None:
    """The libraries that we precompile all ask for the processor."""
    if isinstance(device.back_end, Declined) or device.front_end.library_headers:
        return None
    return siblings.family(device.front_end.clang)


def _duplicate(path: str, copy: str) -> None:
    try:
        os.link(path, copy)
    except OSError:
        files.write(copy, files.read(path))


async def _follow(
    lead: _Lead, clang: Cc1, job: BackEndJob, cache: HeaderCache, journal: Journal
) -> Attempt | Declined:
    from wavecc.backend import retargeting, worker  # off the path of a compile that is cached

    jobs, name = (lead.job, clang), siblings.processor(lead.job)
    # What told them apart last time most likely still does, and then waiting is of no use.
    key = cache.store.key(STEP, os.path.abspath(clang.source), *map(siblings.processor, jobs))
    if entry := cache.store.get(OTHERS, key):
        suspects = {
            path: digest for path in entry.fields if (digest := cache.inspector.digest(path))
        }
        if why := _telling(jobs, suspects, cache):
            return why[1]
    ours, theirs = [await _traits(each, job.bitcode, cache, journal) for each in jobs]
    if not ours or ours != theirs:
        return Declined(f"clang does not show that it has the macros and features of {name}")
    await pool.until(lambda: bool(lead.attempt))
    if not (attempt := lead.attempt[0]).ok:
        return Declined(f"it failed for {name}")
    if isinstance(manifest := attempt.manifest, Declined):
        return manifest
    pasted = scans.processor_words(os.fsencode(" ".join(attempt.pasted)))
    if word := siblings.distinguishing_word(pasted, jobs):
        return Declined(f"a macro makes the name {word}")
    libraries = lead.job.values("-mlink-builtin-bitcode")
    texts = {path: digest for path, digest in manifest.digests.items() if path not in libraries}
    if why := _telling(jobs, texts, cache):
        cache.store.put(OTHERS, key, Entry(why[:1]))
        return why[1]
    if library := siblings.version_library(clang):
        manifest = manifest._replace(
            digests={**manifest.digests, library: cache.inspector.digest(library)}
        )
    worker.prepare(job.libllvm, job.options.triple)
    sides = (
        retargeting.Sibling(path, siblings.processor(each), siblings.version_library(each))
        for path, each in zip((lead.bitcode, job.bitcode), jobs, strict=True)
    )
    work = partial(retargeting.run, job.libllvm, *sides)
    done, made = await journal.pool.call(work, memory.for_back_end(lead.bitcode))
    if made is not True:
        return made if isinstance(made, Declined) else Declined(done.describe())
    journal.finished(f"{STEP} of {name}", done)
    old, new = (f" when compiling for {siblings.processor(each)}." for each in jobs)
    said = attempt.done.stderr.replace(old, new)
    return attempt._replace(done=attempt.done._replace(stderr=said), manifest=manifest)


def _telling(
    jobs: tuple[Cc1, Cc1], digests: Mapping[str, str], cache: HeaderCache
) -> tuple[str, Declined] | None:
    """Returns the first file that may treat the jobs differently, with the reason."""
    in_flags = scans.processor_words(os.fsencode("\n".join(jobs[0].values("-D"))))
    for path, words in (("a -D flag", in_flags), *cache.processor_words.of(digests)):
        if words is None:
            return path, Declined(f"{path} changed during the compile")
        if word := siblings.distinguishing_word(words, jobs):
            return path, Declined(f"{path} mentions {word}")
    return None


async def _traits(job: Cc1, stem: str, cache: HeaderCache, journal: Journal) -> str:
    """A digest of all that the front end knows of the processor but its name, or else empty."""
    key = cache.store.key(STEP, [each.argv for each in siblings.probes(job, "")])
    if entry := cache.store.get(OTHERS, key):
        return str(entry.fields)
    source, answers = f"{stem}.probe", []
    files.write(source, siblings.PROBE)
    for probe in siblings.probes(job, source):
        if not (await journal.pool.run(probe.argv, {})).ok:
            return ""
        answers += siblings.without_name(files.read(probe.output), job)
    digest = digest_of(b"\n".join(answers)) if siblings.shows_features(answers) else ""
    cache.store.put(OTHERS, key, Entry(digest))
    return digest
