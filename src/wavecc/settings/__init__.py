"""Settings steer code generation. `knobs.py` lists them, and these types hold their values."""

import fnmatch
from collections.abc import Iterable
from typing import NamedTuple

from wavecc.settings import knobs
from wavecc.settings.knobs import Setting, Tuning, without
from wavecc.targets import HIP, Platform, target_id
from wavecc.targets.target_id import TargetId

_WILDCARDS = frozenset("*?[")


class KernelEntry(NamedTuple):
    """An entry is one `[[kernel]]` of a settings file."""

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


class TargetTuning(NamedTuple):
    flags: Tuning = knobs.UNTUNED  # the values from the command line
    entries: tuple[KernelEntry, ...] = ()
    is_simulated: bool = False
    platform: Platform = HIP

    @property
    def is_set(self) -> bool:
        return bool(self.flags or self.entries or self.is_simulated)

    def of_kernel(self, matching: Iterable[KernelEntry]) -> dict[str, Setting]:
        return knobs.outranked(self.flags, combined(matching))

    @property
    def infers_bounds(self) -> bool:
        layers = (self.flags, *(entry.tuning for entry in self.entries))
        return any(layer.get(knobs.BOUND) == knobs.AUTO for layer in layers)

    @property
    def flags_need_our_bounds(self) -> bool:
        """Without our pass, kernels keep the default, with which any launch works."""
        bound = self.flags.get(knobs.BOUND)
        return bound == knobs.AUTO or (bound is not None and not self.platform.clang_sets_bounds)

    @property
    def varies_bounds(self) -> bool:
        """Our pass bounds the kernels that state no bound, and the front end does not."""
        is_in_file = any(knobs.BOUND in entry.tuning for entry in self.entries)
        return self.flags_need_our_bounds or is_in_file

    @property
    def needs_our_passes(self) -> bool:
        return self.option_for_our_passes is not None

    @property
    def option_for_our_passes(self) -> str | None:
        if self.flags_need_our_bounds and not self.beyond_clang:
            return f"--gpu-{knobs.BOUND}={self.flags[knobs.BOUND]}"
        return self.beyond_clang

    def before_link(self) -> "TargetTuning":
        """Returns the tuning without what only the device link of `-fgpu-rdc` can do."""
        early = (entry._replace(tuning=without(entry.tuning, knobs.LDS)) for entry in self.entries)
        return TargetTuning(without(self.flags, knobs.LDS), tuple(early))

    def without_our_bounds(self) -> "TargetTuning":
        kept = without(self.flags, knobs.BOUND)
        return self._replace(flags=kept) if self.flags_need_our_bounds else self

    @property
    def beyond_clang(self) -> str | None:
        """Returns an option that plain clang cannot honour. An automatic bound may be dropped."""
        if self.is_simulated:
            return "--gpu-simulate"
        if self.entries:
            return "--gpu-settings"
        if strategy := knobs.effective(self.flags).get(knobs.LDS):
            return f"--gpu-{knobs.LDS}={strategy}"
        if not knobs.needs_policy(self.flags, self.platform):
            return None
        for name in (knobs.ALLOCA_CUTOFF, knobs.VECTOR_BONUS):
            alone = {name: self.flags[name]} if name in self.flags else {}
            if knobs.needs_policy(alone, self.platform):
                return f"--gpu-threshold={name}={self.flags[name]}"
        return f"--gpu-{knobs.PROFILE}={self.flags[knobs.PROFILE]}"


def combined(entries: Iterable[KernelEntry]) -> dict[str, Setting]:
    """Returns what they set together. A later one outranks an earlier one."""
    return {name: value for entry in entries for name, value in entry.tuning.items()}


def is_glob(text: str) -> bool:
    return not _WILDCARDS.isdisjoint(text)
