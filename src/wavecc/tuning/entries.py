"""What a target is tuned by, and which of that applies to a kernel."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wavecc.targets import target_id
from wavecc.targets.platforms import HIP, Platform
from wavecc.targets.target_id import TargetId
from wavecc.tuning import knobs, thresholds
from wavecc.tuning.knobs import Setting, Tuning

_WILDCARDS = frozenset("*?[")


class Entry(NamedTuple):
    """One `[[kernel]]` of a settings file."""

    place: str  # its file and line
    match: str
    target: str
    tuning: Tuning

    def is_for(self, target: TargetId) -> bool:
        if is_glob(self.target):
            names = (str(target), target.processor.name)
            return any(fnmatch.fnmatchcase(name, self.target) for name in names)
        named = target_id.of_nvidia(self.target) or target_id.parse(self.target, self.place)
        return named.covers(target)


class Matcher:
    """A file may have an entry for each of thousands of kernels, so names are looked up."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._exact: dict[str, list[int]] = {}
        self._by_start: dict[str, list[int]] = {}  # what comes before the first wildcard
        for number, entry in enumerate(entries):
            # A name that was copied from a report may hold * and [], which are then no wildcards.
            self._exact.setdefault(entry.match, []).append(number)
            if is_glob(entry.match):
                self._by_start.setdefault(re.split(r"[*?[]", entry.match)[0], []).append(number)
        self._lengths = set(map(len, self._by_start))
        self._patterns = [entry.match for entry in entries]

    def matching(self, names: Iterable[str]) -> list[int]:
        """The numbers of the entries that match any of a kernel's names, in order."""
        found: set[int] = set()
        for name in set(names):
            found.update(self._exact.get(name, ()))
            starts = {name[:length] for length in self._lengths}
            likely = (number for start in starts for number in self._by_start.get(start, ()))
            found.update(n for n in likely if fnmatch.fnmatchcase(name, self._patterns[n]))
        return sorted(found)


class TargetTuning(NamedTuple):
    flags: Tuning = knobs.UNTUNED
    entries: tuple[Entry, ...] = ()
    is_simulated: bool = False
    platform: Platform = HIP

    @property
    def is_set(self) -> bool:
        return bool(self.flags or self.entries or self.is_simulated)

    def of_kernel(self, matching: Iterable[Entry]) -> dict[str, Setting]:
        from_file = {name: value for entry in matching for name, value in entry.tuning.items()}
        return knobs.outranked(self.flags, from_file)

    def bounds(self) -> list[Setting]:
        layers = (self.flags, *(entry.tuning for entry in self.entries))
        return [each[knobs.BOUND] for each in layers if knobs.BOUND in each]

    @property
    def infers_bounds(self) -> bool:
        return knobs.AUTO in self.bounds()

    @property
    def flags_need_our_bounds(self) -> bool:
        """Without our pass, kernels keep the default, with which any launch works."""
        bound = self.flags.get(knobs.BOUND)
        return bound == knobs.AUTO or (bound is not None and not self.platform.clang_sets_bounds)

    @property
    def varies_bounds(self) -> bool:
        """Our pass bounds the kernels that state no bound, and the front end does not."""
        return self.flags_need_our_bounds or any(
            knobs.BOUND in each.tuning for each in self.entries
        )

    @property
    def needs_our_passes(self) -> bool:
        return self.varies_bounds or self.beyond_clang is not None

    def before_link(self) -> "TargetTuning":
        """Less what only the device link of `-fgpu-rdc` can do."""

        def early(tuning: Tuning) -> Tuning:
            return {name: value for name, value in tuning.items() if name != knobs.LDS}

        entries = tuple(each._replace(tuning=early(each.tuning)) for each in self.entries)
        return TargetTuning(early(self.flags), entries)

    def without_our_bounds(self) -> "TargetTuning":
        kept = {name: value for name, value in self.flags.items() if name != knobs.BOUND}
        return self._replace(flags=kept) if self.flags_need_our_bounds else self

    @property
    def beyond_clang(self) -> str | None:
        """An option that plain clang would break. It may leave `auto` with nothing to go on."""
        if self.is_simulated:
            return "--gpu-simulate"
        if self.entries:
            return "--gpu-settings"
        if strategy := knobs.effective(self.flags).get(knobs.LDS):
            return f"--gpu-{knobs.LDS}={strategy}"
        if not thresholds.needs_policy(self.flags, self.platform):
            return None
        for name in (knobs.ALLOCA_CUTOFF, knobs.VECTOR_BONUS):
            alone = {name: self.flags[name]} if name in self.flags else {}
            if thresholds.needs_policy(alone, self.platform):
                return f"--gpu-threshold={name}={self.flags[name]}"
        return f"--gpu-{knobs.PROFILE}={self.flags[knobs.PROFILE]}"


def is_glob(text: str) -> bool:
    return not _WILDCARDS.isdisjoint(text)
