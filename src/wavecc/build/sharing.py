"""Guessing which beginning of a source other files share, so that even a first build gains."""

import json
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.cache import digest_of
from wavecc.cache.manifest import NOTHING
from wavecc.engine import Hint, Result
from wavecc.engine.core import Work
from wavecc.frontend import Cc1, pch
from wavecc.frontend.beginnings import Finder

_MOST_NEIGHBOURS, _MOST_RECENT = 16, 32
_MOST_LONE_FLAGS = 2

# A source's beginnings, from the shortest to the longest, with whether each adds little.
BeginningNames = Mapping[str, bool]


class RecentSources(NamedTuple):
    """It is the key of the sources that were compiled last for a target."""

    target: str


class Recent(NamedTuple):
    source: str
    flags: str  # a digest
    names: BeginningNames


class Shared(NamedTuple):
    name: str
    others: list[str]  # the sources that would choose it too
    compiled: list[str]  # those of them that have been compiled with the same flags


class SampleFolder(NamedTuple):
    """It gives the beginnings of some of a folder's sources, by their names, as JSON."""

    folder: str
    names: Sequence[str]
    search: tuple[Sequence[str], Sequence[str], bool]
    working_folder: str
    finder: Hint[Finder]

    async def run(self, work: Work) -> Result[str]:
        # The given one has read our own source, whose next edit would then void the sample.
        finder, sample = self.finder.value.anew(), {}
        for name in self.names:
            if os.path.isfile(path := os.path.join(self.folder, name)):
                sample[name] = _names(path, finder)
        digests = {path: work.engine.inspector.digest(path) for path in finder.files_read}
        return Result(json.dumps(sample), observed=NOTHING._replace(digests=digests))


async def of(job: Cc1, finder: Finder, work: Work) -> Shared | None:
    """Returns the source's shared beginning, if it has one, and tells later compiles of it."""
    source, names = os.path.abspath(job.source), _names(job.source, finder)
    flags = digest_of(ascii((pch.for_any_file(job).argv, pch.working_folder(job))).encode())
    recent = _exchange(Recent(source, flags, names), work)
    compiled = {other.source: other.names for other in recent if other.flags == flags}
    # Neighbours come first, as they are the same for all, whichever is compiled first.
    for peers in (await _neighbours(job.source, finder, work), compiled):
        counts = Counter(name for theirs in (names, *peers.values()) for name in theirs)
        if not (name := _most_useful(names, counts)):
            continue
        others = [path for path in peers if _most_useful(peers[path], counts) == name]
        proven = [path for path in compiled if name in compiled[path]]
        by_flags = Counter(other.flags for other in recent if name in other.names)
        # Where each file has flags of its own, a header would serve none but that file.
        are_flags_lone = sum(count == 1 for count in by_flags.values()) >= _MOST_LONE_FLAGS
        if others and (proven or not are_flags_lone):
            return Shared(name, others, proven)
    return None


def _names(source: str, finder: Finder) -> BeginningNames:
    return {beginning.name: beginning.adds_little for beginning in finder.beginnings(source)}


def _most_useful(names: BeginningNames, counts: Mapping[str, int]) -> str:
    """Returns the longest that at least half as many sources have as the most common one.

    A few small files more are not worth a second header, so for those it loses no source.
    """
    least = max(2, max(map(counts.__getitem__, names), default=0) / 2)
    chosen, adds_much = "", True
    for name, adds_little in names.items():
        adds_much = adds_much or not adds_little
        if counts[name] >= (least if adds_much else counts[chosen]):
            chosen, adds_much = name, False
    return chosen


async def _neighbours(source: str, finder: Finder, work: Work) -> dict[str, BeginningNames]:
    folder, own = os.path.split(source)
    suffix = os.path.splitext(own)[1]
    try:
        alike = sorted(x for x in os.listdir(folder or ".") if os.path.splitext(x)[1] == suffix)
    except OSError:
        return {}
    names = alike[:: math.ceil(len(alike) / _MOST_NEIGHBOURS) or 1]
    step = SampleFolder(folder, names, finder.search, os.getcwd(), Hint(finder))
    sample: dict[str, BeginningNames] = json.loads((await work.get(step)).value)
    return {os.path.abspath(os.path.join(folder, x)): sample[x] for x in sample if x != own}


def _exchange(own: Recent, work: Work) -> list[Recent]:
    """Returns the other recent sources, and adds this one. A race only loses one of them."""
    kept = work.recall(key := RecentSources(work.target))
    recent = [Recent(*row) for row in json.loads(kept.value)] if kept else []
    others = [other for other in recent if other.source != own.source]
    if own not in recent:
        work.remember(key, Result(json.dumps([*others, own][-_MOST_RECENT:])))
    return others
