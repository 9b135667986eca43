"""Which beginning of a source is worth precompiling, if any.

A header costs a little more than the parse that it replaces, so there must be a sign that it will
be used again: other files share it, or the file is being edited.
"""

import os
from collections.abc import Sequence

from wavecc.build import habits, sharing
from wavecc.build.habits import Habits
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.frontend import pch
from wavecc.frontend.beginnings import Beginning, Finder
from wavecc.frontend.pch import Choice
from wavecc.plan import HeaderRules

_MOST_REFUSALS = 3  # of ever shorter beginnings, after which a file does without
_MANY_OTHERS = 3  # with so many to share it, a header is built again however often it changes
_EDITS_OF_A_LOOP = 2  # in a row, after which a file leaves a shared header for a longer one
_LEAST_CACHE_BYTES = 100 << 20  # for a beginning, whose header takes 25 MB or more for each target


async def worth_building(
    rules: HeaderRules, finder: Finder, base: Choice | Declined, work: Work
) -> Sequence[Beginning] | Declined:
    """Returns the beginning that is wanted, after those that could take its place."""
    job, every = rules.job, finder.beginnings(rules.job.source)
    if why := pch.objection_to_beginnings(job):
        return why
    if work.engine.stores[0].size_limit < _LEAST_CACHE_BYTES:
        return Declined(Why.NO_ROOM)
    known = await habits.of(job.source, work)
    allowed = [x for x in _not_refused(every, known) if pch.keeps_warnings(job, x)]
    steady: Sequence[Beginning] = allowed
    for header in known.restless.values():
        steady = before(steady, header.way)
    wanted = _for_edits(steady, known)
    if shared := await sharing.of(job, finder, work):
        common = _up_to(shared.name, allowed if len(shared.others) >= _MANY_OTHERS else steady)
        has_own = len(wanted) > len(common) and _deserves_own(wanted[-1], known)
        if common and not has_own and await _pays(shared, common[-1], base, work):
            wanted = common
    if not wanted and rules.is_checked and every[-1].has_library:
        wanted = steady
    # This comes last, so that its cure is offered only where a header would pay.
    if wanted and rules.homes_constexpr_classes:
        return Declined(Why.CONSTRUCTOR_HOMING)
    if wanted:
        return wanted
    if not steady:
        return Declined(Why.RESTLESS_HEADER if allowed else Why.REFUSED_BEFORE)
    return Declined(Why.LIGHT_BEGINNING if known.is_edited else Why.NOT_EDITED_YET)


def _for_edits(steady: Sequence[Beginning], known: Habits) -> Sequence[Beginning]:
    """Returns what the source would want if it were alone. It keeps the last, if that does."""
    if not known.is_edited:
        return ()
    last = _up_to(known.precompiled, steady)
    return steady if known.is_heavy or (known.precompiled and not last) else last


def _deserves_own(beginning: Beginning, known: Habits) -> bool:
    """An update of the whole project must not leave each file with a header of its own."""
    is_built = beginning.name == known.precompiled and known.is_header_sound
    return is_built or known.edits >= _EDITS_OF_A_LOOP


def _not_refused(every: Sequence[Beginning], known: Habits) -> Sequence[Beginning]:
    if sum(beginning.name in known.refused for beginning in every) >= _MOST_REFUSALS:
        return ()
    allowed = every
    for position, beginning in enumerate(every):
        if refusal := known.refused.get(beginning.name):
            allowed = before(allowed[:position], refusal.way)
    return allowed


def _up_to(name: str, candidates: Sequence[Beginning]) -> Sequence[Beginning]:
    names = [beginning.name for beginning in candidates]
    return candidates[: names.index(name) + 1] if name in names else ()


async def _pays(
    shared: sharing.Shared, beginning: Beginning, base: Choice | Declined, work: Work
) -> bool:
    """A small project does better with the base header, which it shares with all other projects."""
    if beginning.has_library:
        return True
    if len(shared.others) < 2:
        return False
    if isinstance(base, Declined) or not base.has_runtime:
        return True
    peers = [await habits.of(source, work) for source in shared.compiled[-1:]]
    return any(peer.is_heavy or peer.precompiled == shared.name for peer in peers)


def before(candidates: Sequence[Beginning], way: Sequence[str]) -> Sequence[Beginning]:
    """Returns the beginnings that end ahead of the file to which this way leads."""
    if "<built-in>" in map(os.path.basename, way):  # an `-include` leads there
        return ()
    ends = (n for n, beginning in enumerate(candidates) if beginning.ends_with_any(way))
    return candidates[: next(ends, len(candidates))]
