"""Whether a precompiled header's text treats two siblings alike, though it names processors."""

import os
from typing import NamedTuple

from wavecc.build import observer
from wavecc.build.headers import Precompiled
from wavecc.build.precompile import HeaderFolder, Precompile
from wavecc.cache import digest_of, sightings
from wavecc.cache.manifest import Manifest
from wavecc.engine import Hint, Result
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1, scans, siblings
from wavecc.observe.log import Observation, Watch
from wavecc.system import files


class Preprocessed(NamedTuple):
    digest: str  # of its tokens, macros, pragmas and warnings
    words: list[str]  # that may still ask for the processor, as in a macro that the file uses


class PreprocessHeader(NamedTuple):
    header: Precompile  # which need never be built
    stubs: Hint[HeaderFolder]

    async def run(self, work: Work) -> Result[Preprocessed] | None:
        # The first leaves out what `pop_macro` does, which the second then shows.
        runs = await work.engine.pool.all([self._preprocess(flag, work) for flag in ("-dD", "-dM")])
        if not (with_text := runs[0]) or not (macros := runs[1]):
            return None
        text, seen = with_text
        own = [self.stubs.value.path, work.engine.scratch]
        observed = sightings.describe(seen, own, work.engine.inspector)
        preprocessed = Preprocessed(digest_of(text + macros[0]), scans.in_preprocessed(text))
        return Result(preprocessed, observed=observed)

    async def _preprocess(self, flag: str, work: Work) -> tuple[bytes, Observation] | None:
        folder, output = self.stubs.value, f"{work.engine.scratch}/{os.urandom(6).hex()}.i"
        job = self.header.header.job.doing("-E", flag, output=output)
        # A condition may have counted this up, which the output would not show.
        stub = files.read(folder.stubs[folder.first_stub]) + b"\n__COUNTER__\n"
        files.write(longer := f"{output}.hip", stub)
        watch = Watch(stubs={**folder.stubs, folder.first_stub: longer})
        argv = job._replace(source=folder.first_stub).argv
        done, seen = await observer.run("preprocess", argv, watch, work)
        if not done.ok or not seen:
            return None
        text = siblings.without_name_macros(files.read(output), job)
        files.discard(output)
        # The preprocessor leaves out those pragmas that it carries out itself.
        stderr = done.stderr.replace(job.processor, "")
        told = repr((seen.pragmas, seen.pragma_files, stderr))
        return (text + os.fsencode(told)).replace(os.fsencode(folder.path), b""), seen


async def for_both(
    used: Precompiled, jobs: tuple[Cc1, Cc1], observed: Manifest, work: Work
) -> Manifest | Declined:
    """Returns what the first job has `observed`, with all else that the second would look for."""
    header, differs = used.choice.header, Declined(Why.OTHER_PREPROCESSING, used.choice.description)
    headers = (header._replace(job=header.job.for_processor(job.processor)) for job in jobs)
    steps = (PreprocessHeader(Precompile.of(x), Hint(used.folder)) for x in headers)
    theirs, ours = await work.engine.pool.all([*map(work.get, steps)])
    if not theirs or not ours or theirs.value.digest != ours.value.digest:
        return differs
    if word := siblings.distinguishing_word(ours.value.words, jobs):
        return Declined(Why.MENTIONS_PROCESSOR, used.choice.description, word)
    for result in (theirs, ours):
        if not isinstance(result.observed, Manifest) or not observed.covers(result.observed):
            return differs
        observed = observed._replace(
            absent=sorted({*observed.absent, *result.observed.absent}),
            folders=sorted({*observed.folders, *result.observed.folders}),
        )
    return observed
