"""Running one cc1 job with a precompiled header, if one is safe, and seeing what it reads."""

import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from wavecc.build import Attempt, Compiled, Failed, Line, Route, Stage, headers, observer, routes
from wavecc.build.headers import Precompiled
from wavecc.cache import sightings
from wavecc.cache.manifest import NOTHING, Manifest
from wavecc.engine import Hint, Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import HEADER, Verdict
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1, depfile
from wavecc.frontend.cc1_flags import Role
from wavecc.observe.log import Observation, Watch
from wavecc.plan import HeaderRules

# A header changes the numbers of their lines, as it adds its stub to the includes.
_OWN_BUFFERS = ("<scratch space>:", "<built-in>:", "<command line>:")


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
    return FrontEnd(with_own_depfile(job), source, label, Output(job.output), rules)


async def by_plain_clang(job: Cc1, work: Work, why_uncached: Declined | None = None) -> Attempt:
    source = work.engine.inspector.digest(job.source)
    return await work.get(PlainClangJob(job, source, Output(job.output)), why_uncached)


async def run(job: Cc1, rules: HeaderRules | Declined, work: Work) -> Attempt:
    ready = await headers.obtain(rules, work)
    first = ready if isinstance(ready, Declined) else await _with_header(job, ready, work)
    if isinstance(first, Result):
        return first
    declined = Failed(Route.WITH_PCH, Stage.AS_CLANG, first)
    return await routes.follow(
        declined, {Route.WITHOUT_PCH: partial(without_header, job, work)}, work
    )


async def without_header(job: Cc1, work: Work, route: Route = Route.WITHOUT_PCH) -> Attempt:
    name = "compile" if route is Route.PLAIN_CLANG else "front end"
    done, seen = await observer.run(name, job.argv, Watch(), work)
    # clang passes over a missing #embed file while it lists its inputs, and then writes no list.
    if not done.crashed and not depfile.was_written(job) and "fatal error: " not in done.stderr:
        done, seen = await work.run(name, job.without(Role.DEPFILE).argv), None
    if not done.ok:
        return Failed(route, Stage.AS_CLANG, done, done.stderr)
    compiled = Compiled(depfile.of_job(job), route)
    if not seen:
        return Result(compiled, done.stderr, Declined(Why.UNOBSERVED))
    compiled = compiled._replace(pasted=tuple(seen.pasted), follows_from_ir=not seen.beyond_ir)
    return Result(compiled, done.stderr, _manifest(job, seen, None, work))


def describe(job: Cc1, rules: HeaderRules | Declined, work: Work) -> Iterator[Line]:
    """Yields what `run` would do."""
    path = yield from headers.describe(rules, work)
    if isinstance(path, Declined):
        yield from (f"front end, with no precompiled header: {path}", job.argv)
    else:
        yield from ("front end", job.adding("-include-pch", path).argv)


def with_own_depfile(job: Cc1) -> Cc1:
    return job.without("-dependency-file").adding("-dependency-file", f"{job.output}.d")


async def _with_header(job: Cc1, ready: Precompiled, work: Work) -> Result[Compiled] | Declined:
    """Declines if the header may have changed the verdict, the diagnostics or the program."""
    header, folder, record, _ = ready
    work.note(HEADER, Verdict.USED, header=header.description)
    argv = job.adding("-include-pch", folder.header).argv
    watch = Watch(header=folder.header, calls=header.reorders)
    done, seen = await observer.run("front end", argv, watch, work)
    if not seen or not depfile.was_written(job):
        return Declined(Why.SUSPECT_HEADER)
    stub = folder.stub.removeprefix(work.engine.stores[0].root)  # clang may follow links above it
    if any(place in done.stderr for place in (stub, *_OWN_BUFFERS)):
        return Declined(Why.DIAGNOSTIC_IN_HEADER)
    if why := record.unsaved.needed_by(seen):
        return why
    if header.libraries and seen.defines_declared:  # clang may then find a private field unused
        return Declined(Why.DEFINES_DECLARED)
    if not header.still_suits(job.source):
        return Declined(Why.CHANGED_MEANWHILE, job.source)
    inputs = (path for path in depfile.of_job(job) if not path.startswith(folder.path))
    compiled = Compiled(
        inputs=tuple(dict.fromkeys((*inputs, *record.listed))),
        route=Route.WITH_PCH,
        has_libraries=bool(header.libraries),
        pasted=(*seen.pasted, *record.pasted),
        follows_from_ir=not seen.beyond_ir,
    )
    return Result(compiled, done.stderr, _manifest(job, seen, ready, work))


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
