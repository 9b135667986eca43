"""Running one cc1 job with a precompiled header, if one is safe, and seeing what it reads."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from wavecc.build import (
    Attempt,
    Compiled,
    Failed,
    Line,
    Places,
    Route,
    Stage,
    headers,
    observer,
    routes,
)
from wavecc.build.headers import Precompiled
from wavecc.cache import digest_of, sightings
from wavecc.cache.manifest import NOTHING, Manifest
from wavecc.engine import Hint, Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import HEADER, Verdict
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1, depfile, header_diagnostics
from wavecc.frontend.cc1_flags import DIAGNOSTICS_FILE, Role
from wavecc.observe.log import (
    FAILURES_GROUP,
    NOTHING_MORE,
    PRAGMAS_STUB,
    STUB_NAME,
    Observation,
    Watch,
)
from wavecc.plan import HeaderRules
from wavecc.system import files

# It is told of the header with which a job has gone well, and of what that job has read beyond it.
OnHeader = Callable[[Precompiled, Observation], None]


@kept_on(Shelf.COMPILATIONS)
class FrontEnd(NamedTuple):
    """A further run of clang over a source, for the purpose that `label` names."""

    job: Cc1
    source_digest: str
    label: str
    output: Output
    headers: Hint[HeaderRules | Declined]

    async def run(self, work: Work) -> Attempt:
        return await run(self.job, self.headers.value, work)

    def describe(self, work: Work) -> Iterator[Line]:
        return describe(self.job, self.headers.value, work)


@kept_on(Shelf.COMPILATIONS)
class PlainClangJob(NamedTuple):
    """It runs a whole compilation, from the source to an object, just as clang would."""

    job: Cc1
    source_digest: str
    output: Output
    label: str = "by plain clang"

    async def run(self, work: Work) -> Attempt:
        return await without_header(self.job, work, Route.PLAIN_CLANG)


def again(job: Cc1, label: str, rules: Hint[HeaderRules | Declined], work: Work) -> FrontEnd:
    source = work.engine.inspector.digest(job.source)
    return FrontEnd(
        with_own_depfile(job.for_other_purpose()), source, label, Output(job.output), rules
    )


async def by_plain_clang(job: Cc1, work: Work, why_uncached: Declined | None = None) -> Attempt:
    source = work.engine.inspector.digest(job.source)
    return await work.get(
        PlainClangJob(job, source, Output(job.output, job.suffixes)), why_uncached
    )


def for_our_back_end(job: Cc1) -> Watch:
    """With debug information, a warning has the place of its loop, and not of its function."""
    is_named = any(FAILURES_GROUP in flag for flag in job.values("-W"))
    return Watch(foresees_warnings=not job.has("-debug-info-kind="), has_named_warnings=is_named)


async def run(
    job: Cc1,
    rules: HeaderRules | Declined,
    work: Work,
    watch: Watch = NOTHING_MORE,
    on_header: OnHeader = lambda *_: None,
) -> Attempt:
    ready = await headers.obtain(rules, work)
    if isinstance(ready, Declined):
        first = ready
    elif isinstance(tried := await _with_header(job, rules, ready, work, watch, on_header), Result):
        return tried
    elif tried.why is Why.INSTANTIATED_AHEAD:  # the header is then built without that
        work.note(HEADER, Verdict.UNUSED, why=tried)
        await headers.note_refusal(job, ready, tried, work)
        return await run(job, rules, work, watch, on_header)
    elif headers.is_certain(rules) and ready.manifest.is_restamped():  # the cache has lost it
        return await run(job, rules, work, watch, on_header)
    else:
        first = tried
    plain = partial(without_header, job, work, rules=rules, watch=watch)
    declined = Failed(Route.WITH_PCH, Stage.AS_CLANG, first)
    result = await routes.follow(declined, {Route.WITHOUT_PCH: plain}, work)
    # If the file fails without the header too, that was not to blame.
    if isinstance(ready, Precompiled) and isinstance(result, Result):
        await headers.note_refusal(job, ready, first, work)
    return result


async def unparsed(
    job: Cc1, rules: HeaderRules | Declined, places: Places, watch: Watch, work: Work
) -> Result[Compiled] | None:
    """Preprocesses the source as the run did that has given these places, or else returns None."""
    watch = watch._replace(is_unparsed=True)
    result: Attempt | Declined | None = None
    if not places.has_header:
        result = await without_header(job, work, watch=watch)
    elif isinstance(ready := await headers.obtain(rules, work), Precompiled):
        result = await _with_header(job, rules, ready, work, watch, lambda *_: None)
    if isinstance(result, Result) and result.value.places.numbering == places.numbering:
        return result._replace(value=result.value._replace(places=Places()))
    return None


async def without_header(
    job: Cc1,
    work: Work,
    route: Route = Route.WITHOUT_PCH,
    rules: HeaderRules | Declined | None = None,
    watch: Watch = NOTHING_MORE,
) -> Attempt:
    name = "compile" if route is Route.PLAIN_CLANG else "front end"
    done, seen = await observer.run(name, job.argv, watch, work)
    # clang passes over a missing #embed file while it lists its inputs, and then writes no list.
    if not done.crashed and not depfile.was_written(job) and "fatal error: " not in done.stderr:
        done, seen = await work.run(name, job.without(Role.DEPFILE).argv), None
    if not done.ok:
        return Failed(route, Stage.AS_CLANG, done, done.stderr)
    compiled = Compiled(depfile.of_job(job), route)
    if not seen:
        return Result(compiled, done.stderr, Declined(Why.UNOBSERVED))
    if rules:
        await headers.note_compile(rules, None, seen.entered, work)
    return Result(_as_seen(compiled, seen, watch), done.stderr, _manifest(job, seen, None, work))


def describe(job: Cc1, rules: HeaderRules | Declined, work: Work) -> Iterator[Line]:
    """Yields what `run` would do."""
    path = yield from headers.describe(rules, work)
    if isinstance(path, Declined):
        yield from (f"front end, with no precompiled header: {path}", job.argv)
    else:
        yield from ("front end", job.adding("-include-pch", path).argv)


def with_own_depfile(job: Cc1) -> Cc1:
    return job.without("-dependency-file").adding("-dependency-file", f"{job.output}.d")


async def _with_header(
    job: Cc1,
    rules: HeaderRules | Declined,
    ready: Precompiled,
    work: Work,
    watch: Watch,
    on_header: OnHeader,
) -> Result[Compiled] | Declined:
    """Declines if the header may have changed the verdict, the diagnostics or the program."""
    choice, folder, record, _ = ready
    work.note(HEADER, Verdict.USED, header=choice.description)
    skips = choice.beginning.skips if choice.beginning else []
    watch = watch._replace(header=folder.header, calls=choice.reorders, stubs=folder.stubs)
    watch = watch._replace(skips=skips, uses=record.unsaved.used_by_host)
    watch = watch._replace(has_named_warnings=watch.has_named_warnings or record.names_failures)
    if names := record.unsaved.asked_for:
        files.write(path := f"{job.output}.asked", os.fsencode(names))
        watch = watch._replace(asked_for=path)
    using = job.adding("-include-pch", folder.header)
    if pragmas := record.unsaved.repeated_pragmas:
        files.write(path := f"{job.output}.{PRAGMAS_STUB}", pragmas)
        using = using.beginning_with("-include", path)
    done, seen = await observer.run("front end", using.argv, watch, work)
    if PRAGMAS_STUB in done.stderr:
        return Declined(Why.DEPRECATED_MACRO)
    if seen and seen.against_ahead:
        return Declined(Why.INSTANTIATED_AHEAD, seen.against_ahead)
    if not done.ok or not seen or not depfile.was_written(job):
        return Declined(Why.SUSPECT_HEADER)
    observed = _manifest(job, seen, ready, work)
    # An unparsed run counts only if an earlier one has passed these checks with the same header.
    if not watch.is_unparsed and (why := _objection(ready, seen, observed)):
        return why
    checksums = {(path, checksum) for path, _, checksum in seen.sightings}
    if changed := [x.path for x in choice.openings if (x.path, x.checksum) not in checksums]:
        return Declined(Why.CHANGED_MEANWHILE, changed[0])
    if ready.manifest.is_restamped():  # another compile has built it anew, from other text
        return Declined(Why.CHANGED_MEANWHILE, folder.header)
    stderr = header_diagnostics.restated(record.warnings, done.stderr, job, choice.beginning)
    if stderr is None or (stderr != done.stderr and job.has(DIAGNOSTICS_FILE)):
        return Declined(Why.DIAGNOSTIC_IN_HEADER)
    await headers.note_compile(rules, ready, seen.entered, work)
    on_header(ready, seen)
    inputs = (x for x in depfile.of_job(job) if STUB_NAME not in x and x != folder.header)
    compiled = Compiled(
        inputs=tuple(dict.fromkeys((*inputs, *record.listed))),
        route=Route.WITH_PCH,
        pasted=tuple(record.pasted),
    )
    return Result(_as_seen(compiled, seen, watch), stderr, observed)


def _as_seen(compiled: Compiled, seen: Observation, watch: Watch) -> Compiled:
    if watch.foresees_warnings or watch.is_unparsed:
        numbering = digest_of(ascii((watch.header, seen.entered.files)).encode())
        compiled = compiled._replace(places=Places(numbering, bool(watch.header), (*seen.places,)))
    return compiled._replace(
        pasted=(*seen.pasted, *compiled.pasted),
        ir_digest=seen.ir_digest if seen.is_ir_known or not seen.beyond_ir else "",
        is_ir_known=seen.is_ir_known,
        warnings_worded=seen.warnings_worded,
        silenced=tuple(seen.silenced),
    )


def _objection(
    used: Precompiled, seen: Observation, observed: Manifest | Declined
) -> Declined | None:
    """Returns why this file must do without a header that others may use."""
    record, beginning = used.record, used.choice.beginning
    if why := record.unsaved.needed_by(seen):
        return why
    if not beginning:
        return None
    paths = [skip.path for skip in beginning.skips]
    entered = [path for path in seen.entered.files if path != "<built-in>"]
    if seen.skips != len(paths) or entered[: len(paths)] != paths:
        return Declined(Why.OTHER_BEGINNING)
    # clang knows a file by the name of its latest inclusion, and the header has saved the first.
    counts = Counter(record.entered.then(seen.entered).files)
    for names in observed.aliases if isinstance(observed, Manifest) else ():
        first = next((name for name in record.entered.files if name in names), None)
        if first and sum(counts[name] for name in names) > 1:
            return Declined(Why.TWO_SPELLINGS, first, first)
    return None


def _manifest(
    job: Cc1, seen: Observation, used: Precompiled | None, work: Work
) -> Manifest | Declined:
    own_folders = [os.path.dirname(job.output), work.engine.scratch]
    if used:
        own_folders.append(used.folder.path)
    if doubt := sightings.doubt_about(seen, own_folders):
        return Declined(Why.UNREPEATABLE, job.source, doubt)
    header = used.manifest if used else NOTHING
    return sightings.describe(seen, own_folders, work.engine.inspector, header)
