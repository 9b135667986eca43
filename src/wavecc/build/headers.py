"""Getting a compilation its precompiled header. No state of the headers fails a build."""

import functools
import os
import time
from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeGuard

from wavecc import cache
from wavecc.build import Line, habits, header_policy, observer
from wavecc.build.precompile import HeaderFolder, HeaderRecord, Precompile
from wavecc.cache import sightings
from wavecc.cache.manifest import Manifest
from wavecc.engine import Result
from wavecc.engine.core import Work
from wavecc.engine.journal import HEADER, Verdict
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend import Cc1, beginnings, pch
from wavecc.frontend.beginnings import Beginning, Finder
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.pch import Choice
from wavecc.observe.log import IncludeTree
from wavecc.plan import HeaderRules

_MOST_TRIES = 3  # of ever shorter beginnings
_LEAST_LIFE_SECONDS = 3600
_MAYBE_OF_INSTANTIATING = (Why.INSTANTIATED_AHEAD, Why.SUSPECT_HEADER, Why.DEFERRED_ERROR)


class Precompiled(NamedTuple):
    """A header that is ready for use."""

    choice: Choice
    folder: HeaderFolder
    record: HeaderRecord
    manifest: Manifest  # clang checks none of this for system headers


class Unusable(NamedTuple):
    """A header cannot be used as it is, though a shorter one may do."""

    why: Declined
    way: Sequence[str]  # the file that is to blame and those that lead to it, if that is known
    is_new: bool = False  # this compile has just found out


class LastBuilt(NamedTuple):
    """It is the key of the time at which the header in a folder was built."""

    folder: str


async def obtain(rules: HeaderRules | Declined, work: Work) -> Precompiled | Declined:
    """Returns the largest header that is safe, and builds it first if that is worth it."""
    if is_certain(rules):
        return await _whatever_the_cache_holds(rules, work)
    if isinstance(rules := _usable(rules, work), Declined):
        return rules
    if await observer.library(work) is None:
        return Declined(Why.UNOBSERVED)
    base, every = _base(rules), _finder(rules.job).beginnings(rules.job.source)
    if every and (ready := await _of_beginning(rules, every, base, work)):
        return ready
    if isinstance(base, Declined):
        return base
    # A file with a library gets a header with that instead, once it is edited.
    is_doubtful = not rules.is_eager or any(beginning.has_library for beginning in every)
    outcome = await _obtain(base, is_doubtful, work)
    return outcome.why if isinstance(outcome, Unusable) else outcome


def is_certain(rules: HeaderRules | Declined) -> TypeGuard[HeaderRules]:
    """Returns whether the header must follow from the source and the flags alone."""
    if isinstance(rules, Declined):
        return False
    return not pch.objection(rules.job) and pch.must_not_vary(rules.job)


async def _whatever_the_cache_holds(rules: HeaderRules, work: Work) -> Precompiled | Declined:
    """If the cache cannot keep the base header, it is built for this command alone."""
    if isinstance(base := _base(rules), Declined):
        return base
    if await observer.library(work, is_needed=True) is None:
        return Declined(Why.UNOBSERVED)
    if every := _finder(rules.job).beginnings(rules.job.source):
        header, why = pch.of_beginning(rules.job, every[-1]), pch.objection_to_beginnings(rules.job)
        work.note(HEADER, Verdict.UNAVAILABLE, header=header.description, why=why)
    outcome = await _obtain(base, False, work) if work.engine.stores else None
    if not outcome or (isinstance(outcome, Declined) and outcome.why is not Why.SHADOWED_HEADER):
        outcome = await _obtain(base, False, work._replace(engine=work.engine.with_scratch_cache))
    return outcome.why if isinstance(outcome, Unusable) else outcome


async def note_compile(
    rules: HeaderRules | Declined, used: Precompiled | None, parsed: IncludeTree, work: Work
) -> None:
    """Keeps what a front end has shown, for the choice of the next one's header."""
    if isinstance(rules := _usable(rules, work), Declined):
        return
    if every := _finder(rules.job).beginnings(rules.job.source):
        beginning = used.choice.beginning if used else None
        precompiled = used.record.entered if used else IncludeTree([], [])
        known = await habits.of(rules.job.source, work)
        known.note_compile(every, beginning, precompiled, parsed, work)


async def note_refusal(job: Cc1, header: Precompiled, why: Declined, work: Work) -> None:
    """The source then tries a header that instantiates nothing, or else a shorter beginning."""
    if not (beginning := header.choice.beginning) or why.why is Why.CHANGED_MEANWHILE:
        return
    known = await habits.of(job.source, work)
    if header.record.unsaved.asked_for and why.why in _MAYBE_OF_INSTANTIATING:
        known.note_refusal(_instantiating(job), (), work)
    else:
        known.note_refusal(beginning.name, header.record.entered.way_to(why.detail), work)


def _instantiating(job: Cc1) -> str:
    """Returns the name under which a source's habits refuse that, for the host or the devices."""
    return f"instantiating for {job.last('-triple')}"


def describe(rules: HeaderRules | Declined, work: Work) -> Generator[Line, None, str | Declined]:
    """Yields what `obtain` would do, and returns the path of the header for a new file."""
    if isinstance(rules := _usable(rules, work), Declined):
        return rules
    base, every = _base(rules), _finder(rules.job).beginnings(rules.job.source)
    if every and not (pch.objection_to_beginnings(rules.job) or rules.homes_constexpr_classes):
        description = pch.of_beginning(rules.job, every[-1]).description
        yield f"{description} may be precompiled instead, if other files begin so or after an edit"
    if isinstance(base, Declined):
        return base
    folder = (step := Precompile.of(base.header)).folder(work)
    when = "unless it is cached" + (
        "" if rules.is_eager or is_certain(rules) else " or was never asked for before"
    )
    yield f"precompile {base.description}, {when}"
    yield step.command(folder)
    return folder.header


def _usable(rules: HeaderRules | Declined, work: Work) -> HeaderRules | Declined:
    if isinstance(work.engine.cache, Declined):
        return work.engine.cache
    return rules if isinstance(rules, Declined) else pch.objection(rules.job) or rules


def _finder(job: Cc1) -> Finder:
    search = tuple(flag for flag in job.flags if flag.role is Role.SEARCH_PATH)
    return _shared_finder(Cc1("", search, "", "", ""), bool(pch.forced_headers(job)))


@functools.cache
def _shared_finder(job: Cc1, has_forced_headers: bool) -> Finder:
    return Finder(job, has_forced_headers)


def _base(rules: HeaderRules) -> Choice | Declined:
    job, finder = rules.job, _finder(rules.job)
    has_library = any(beginning.has_library for beginning in finder.beginnings(job.source))
    opening, may_instantiate = finder.opening(job.source), not rules.homes_constexpr_classes
    return pch.base(job, rules.sdk_include, opening, has_library, may_instantiate)


async def _of_beginning(
    rules: HeaderRules, every: Sequence[Beginning], base: Choice | Declined, work: Work
) -> Precompiled | None:
    job = rules.job

    def note(beginning: Beginning, why: Declined) -> None:
        description = pch.of_beginning(job, beginning).description
        work.note(HEADER, Verdict.UNAVAILABLE, header=description, why=why)

    candidates = await header_policy.worth_building(rules, _finder(job), base, work)
    if isinstance(candidates, Declined):
        note(every[-1], candidates)
        return None
    may_instantiate = _instantiating(job) not in (await habits.of(job.source, work)).refused_by_now
    for _ in range(_MOST_TRIES):
        if not candidates:
            break
        outcome = await _obtain(pch.of_beginning(job, candidates[-1], may_instantiate), False, work)
        if isinstance(outcome, Precompiled):
            return outcome
        note(candidates[-1], outcome.why if isinstance(outcome, Unusable) else outcome)
        if isinstance(outcome, Declined):
            break
        # An error is most often the user's, and no further header should hold up its message.
        if outcome.is_new and outcome.why.why is Why.HEADER_FAILS_ALONE:
            break
        candidates = header_policy.before(candidates[:-1], outcome.way)
    return None


async def _obtain(
    choice: Choice, is_doubtful: bool, work: Work
) -> Precompiled | Unusable | Declined:
    folder = (step := Precompile.of(choice.header)).folder(work)
    try:
        if not work.recall(step) and (why := _why_not_build(folder, is_doubtful, work)):
            return why
        result = await work.get(step)
    except (OSError, WaveccError) as error:
        return Declined(Why.CACHE_UNWRITABLE, str(error))
    if isinstance(result, Declined):
        return result
    if not isinstance(manifest := result.observed, Manifest):
        return Declined(Why.UNOBSERVED)
    record = result.value
    if not result.was_cached:
        work.remember(LastBuilt(folder.path), Result(time.time()))
    if why := record.problem or _sees_its_includers(choice, record):
        return Unusable(why, record.entered.way_to(why.detail), not result.was_cached)
    absent = choice.beginning.absent if choice.beginning else ()
    searched = (choice.header.job.search_path, choice.project_folders)
    whole = sightings.without_shadows(manifest, *searched, work.engine.inspector)
    if isinstance(whole, Declined):
        return whole
    return Precompiled(choice, folder, record, whole._replace(absent=[*whole.absent, *absent]))


def _sees_its_includers(choice: Choice, record: HeaderRecord) -> Declined | None:
    """The header was built without the guards of the files that lead to it."""
    guarded = [opening for opening in choice.openings if opening.kept]
    for opening in guarded:
        name, identity = os.path.basename(opening.path), beginnings.identity_of(opening.path)
        alike = (path for path in record.entered.files if path.endswith(name))
        again = next((path for path in alike if beginnings.identity_of(path) == identity), "")
        if again or (opening.guard and f" {opening.guard} " in record.capitals):
            return Declined(Why.SEES_INCLUDER, opening.path, again)
    return None


def _why_not_build(folder: HeaderFolder, is_doubtful: bool, work: Work) -> Declined | None:
    """A header's empty folder is the sign that it has been asked for before."""
    store = work.engine.stores[0]
    if store.is_read_only:
        return Declined(Why.CACHE_READ_ONLY)
    pruned = None if os.path.isdir(folder.path) else work.recall(LastBuilt(folder.path))
    if pruned and 0 <= time.time() - pruned.value < _LEAST_LIFE_SECONDS:
        return Declined(Why.NO_ROOM)  # it would soon be pruned again
    if is_new := store.make_folder(folder.path):
        store.added += cache.size_of(os.stat(folder.path))
    return Declined(Why.FIRST_REQUEST) if is_new and is_doubtful else None
