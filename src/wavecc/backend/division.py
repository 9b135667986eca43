"""Working out each kernel's settings, and from them a module's units. This runs in a worker."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.backend import argument_survey, batching
from wavecc.backend.job import Unit
from wavecc.backend.settings import BEFORE_LINK, LINK, WHOLE, Settings
from wavecc.errors import WaveccError, listed
from wavecc.llvm import demangling
from wavecc.llvm.ir import Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import Function
from wavecc.own_warnings import UNUSED_OPTION
from wavecc.passes import launch_bounds, splitting
from wavecc.passes.decision import SETTINGS, Decision, readable
from wavecc.passes.launches import Inference
from wavecc.passes.references import References
from wavecc.passes.splitting import Cut
from wavecc.targets.processors import MAX_THREADS
from wavecc.tuning import knobs
from wavecc.tuning.entries import Matcher, TargetTuning
from wavecc.tuning.knobs import Setting, Tuning

UNSEEN = Inference(None, "the host's code does not show it")
_Key = tuple[tuple[str, Setting], ...]
_Batches = list[tuple[_Key, list[Function]]]


class Division(NamedTuple):
    units: tuple[Unit, ...]
    decisions: tuple[Decision, ...]
    listing: Listing | None  # None if only the whole bitcode says what the code will be
    roots: tuple[str, ...] = ()  # of a module that stays whole
    is_rewritten: bool = False  # that module too is to be read from `text_of`

    def key_of(self, unit: Unit) -> str | None:
        """Of its IR. It stays the same while the unit's code does."""
        roots, is_cut = unit.cut.roots if unit.cut else self.roots, self.is_rewritten or unit.cut
        return self.listing.key(roots, orders_variables=not is_cut) if self.listing else None

    def text_of(self, unit: Unit) -> bytes:
        if not self.listing:
            return b""
        if unit.cut:
            return self.listing.extract(unit.cut.roots)
        return self.listing.extract(self.roots, renames_types=True)


def of_module(
    module: Module,
    tuning: TargetTuning,
    inferences: Mapping[str, Inference],
    settings: Settings | None = None,
    apart: Collection[str] = (),
    recall: argument_survey.Recall = argument_survey.recall_nothing,
) -> Division:
    """With no settings, it is split only where the tuning demands it. A split changes it.

    Each kernel in `apart` gets a unit of its own, if it can have one.
    """
    return _Divider(module, tuning, inferences).divide(settings, apart, recall)


class _Divider:
    def __init__(
        self, module: Module, tuning: TargetTuning, inferences: Mapping[str, Inference]
    ) -> None:
        self._module = module
        self._tuning = tuning
        self._inferences = inferences
        self._decisions: list[Decision] = []

    @functools.cached_property
    def _references(self) -> References:
        return References(self._module)

    @functools.cached_property
    def _home_kernels(self) -> list[Function]:
        return splitting.home_kernels(self._module, self._references)

    def divide(
        self, settings: Settings | None, apart: Collection[str], recall: argument_survey.Recall
    ) -> Division:
        module, chosen = self._module, self._match()
        if settings and not settings.level:  # nothing else makes a difference then
            chosen = {kernel: _only_at_any_level(each) for kernel, each in chosen.items()}
        bounds = self._bounds(chosen) if self._tuning.varies_bounds else None
        if bounds and settings and settings.stage == LINK:
            self._decisions += _too_late(chosen)

        def unit(key: _Key, kernels: Sequence[Function], cut: Cut | None) -> Unit:
            names = {each.name: each for each in sorted(kernels, key=lambda each: each.name)}
            own = None if bounds is None else {each: bounds[each] for each in names}
            asking = (name for name, each in names.items() if knobs.WAVES in chosen[each])
            return Unit(dict(key), own, {x: chosen[names[x]][knobs.WAVES] for x in asking}, cut)

        # Unoptimised code shows the order of the functions, and debug information every edit.
        # So does assembly, which is made in one piece.
        is_keyed = settings and settings.level and not settings.has_debug_information
        is_keyed = is_keyed and not module.platform.emits_assembly
        listing = Listing(module) if is_keyed else None
        stage = settings.stage if settings else WHOLE
        if stage == BEFORE_LINK:
            keys = set(map(_unit_key, chosen.values())) or {_unit_key(self._tuning.flags)}
            whole = unit(keys.pop() if len(keys) == 1 else (), list(chosen), None)
            whole = whole._replace(is_deferred=bool(keys))
            # Bitcode would show the order that a precompiled header gave to the module.
            roots = tuple(sorted(_roots(module)))
            return Division((whole,), tuple(self._decisions), listing, roots, bool(listing))
        groups = self._groups(chosen)
        batches = self._singly(groups, apart) if apart else self._batches(groups, listing, stage)
        if len(batches) < 2:
            whole = unit(batches[0][0] if batches else (), list(chosen), None)
            return Division((whole,), tuple(self._decisions), listing, _roots(module))
        before = [each.linkage for each in module.variables()]
        cuts = splitting.prepare(module, self._references, [kernels for _, kernels in batches])
        if listing is None or before != [each.linkage for each in module.variables()]:
            listing = Listing(module)
        cuts = argument_survey.run(cuts, module, self._references, listing, recall)
        units = (unit(*batch, cut) for batch, cut in zip(batches, cuts, strict=True))
        return Division(tuple(units), tuple(self._decisions), listing)

    def _groups(self, chosen: Mapping[Function, Tuning]) -> dict[_Key, list[Function]]:
        """The kernels that have the same settings, the home's first."""
        groups: dict[_Key, list[Function]] = {}
        for kernel, each in chosen.items():
            groups.setdefault(_unit_key(each), []).append(kernel)
        if len(groups) < 2:
            return groups
        if obstacle := splitting.obstacle(self._module):
            raise WaveccError(
                f"this file's kernels cannot be compiled apart, as {obstacle}",
                "give them all the same thresholds, profile, scheduler and lds",
            )
        home = self._home(chosen)
        return dict(sorted(groups.items(), key=lambda each: (each[0] != home, repr(each[0]))))

    def _batches(
        self, groups: Mapping[_Key, list[Function]], listing: Listing | None, stage: str
    ) -> _Batches:
        module, scale = self._module, batching.OF_LINK if stage == LINK else batching.Scale()
        is_large = listing and listing.lines * scale.weight >= batching.LEAST_TO_SPLIT
        if not listing or not is_large or module.has_constructors or splitting.obstacle(module):
            return list(groups.items())
        batcher = batching.Batcher(self._references, listing.lines_of, self._home_kernels, scale)
        found = [
            (key, each) for key, kernels in groups.items() for each in batcher.batches(kernels)
        ]
        return self._home_first(found)

    def _singly(self, groups: Mapping[_Key, list[Function]], apart: Collection[str]) -> _Batches:
        if splitting.obstacle(self._module):
            return list(groups.items())
        home, found = set(self._home_kernels), dict[tuple[_Key, object], list[Function]]()
        for key, kernels in groups.items():
            for each in kernels:
                place = each in home or (each.name in apart and each.name)
                found.setdefault((key, place), []).append(each)
        return self._home_first([(key, kernels) for (key, _), kernels in found.items()])

    def _home_first(self, batches: _Batches) -> _Batches:
        home = set(self._home_kernels)
        return sorted(batches, key=lambda each: home.isdisjoint(each[1]))

    def _match(self) -> dict[Function, Tuning]:
        entries = self._tuning.entries
        chosen: dict[Function, Tuning] = {}
        matcher, matched = Matcher(entries), set()
        for kernel in self._module.kernels():
            matching = matcher.matching(names_of(kernel.name)) if entries else []
            matched.update(matching)
            chosen[kernel] = self._tuning.of_kernel(entries[number] for number in matching)
            if matching:
                reason = knobs.describe(chosen[kernel]) or "nothing is set"
                self._decisions.append(Decision(SETTINGS, readable(kernel), True, reason))
        for number, entry in enumerate(entries):
            if number not in matched:
                reason = f"'{entry.match}' matches no kernel"
                self._decisions.append(Decision(SETTINGS, entry.place, False, reason))
        return chosen

    def _bounds(self, chosen: Mapping[Function, Tuning]) -> dict[str, int | None]:
        bounds = {}
        for kernel, tuning in chosen.items():
            bound = tuning.get(knobs.BOUND)
            bounds[kernel.name] = self._infer(kernel) if isinstance(bound, str) else bound
        return bounds

    def _infer(self, kernel: Function) -> int | None:
        threads, obstacle = self._inferences.get(kernel.name, UNSEEN)
        if launch_bounds.is_stated(kernel):
            return MAX_THREADS  # the pass leaves it alone, and says so
        if threads and any(True for _ in kernel.users()):
            threads, obstacle = None, "its address escapes in device code"
        if threads and threads >= MAX_THREADS:
            threads, obstacle = None, f"it is launched with {threads} threads"
        if not threads:
            reason = f"left alone, as {obstacle}"
            self._decisions.append(Decision(launch_bounds.NAME, readable(kernel), False, reason))
        return threads

    def _home(self, chosen: Mapping[Function, Tuning]) -> _Key:
        """The settings of the unit that keeps all that must stay single."""
        bound = self._home_kernels
        by_key = {_unit_key(chosen[kernel]): kernel for kernel in reversed(bound)}
        if len(by_key) > 1:
            one, other, *_ = (
                f"{readable(kernel)} ({knobs.describe(dict(key)) or 'the defaults'})"
                for key, kernel in by_key.items()
            )
            together = listed([*map(readable, bound)], most=8)
            raise WaveccError(
                f"the settings of {one} and {other} cannot both be honoured: kernels that use "
                "function pointers or virtual functions must be compiled together",
                f"give the same thresholds, profile, scheduler and lds to {together}",
            )
        return next(iter(by_key), _unit_key(self._tuning.flags))


def _too_late(chosen: Mapping[Function, Tuning]) -> Iterator[Decision]:
    """In an object, a kernel that states the default bound looks like one that states none."""
    for kernel, tuning in chosen.items():
        bound = tuning.get(knobs.BOUND)
        if isinstance(bound, int) and bound < launch_bounds.bound_of(kernel) == MAX_THREADS:
            reason = f"{knobs.BOUND} has no effect, as only its compile can set a bound"
            yield Decision(launch_bounds.NAME, readable(kernel), False, reason, UNUSED_OPTION)


def _roots(module: Module) -> tuple[str, ...]:
    """All that can reach the object by itself, in the order that it will have there."""
    variables = (each for each in module.variables() if each.is_defined and not each.is_local)
    ordered = (each.name for each in (*module.kernels(), *variables, *module.aliases()))
    # A precompiled header moves these, and the code generator puts a callee by its caller anyway.
    kept = (each.name for each in module.definitions() if splitting.outlives_its_callers(each))
    return (*ordered, *sorted(kept))


def _unit_key(tuning: Tuning) -> _Key:
    found = knobs.effective(tuning).items()
    return tuple(sorted(each for each in found if not knobs.BY_NAME[each[0]].is_attribute))


def _only_at_any_level(tuning: Tuning) -> Tuning:
    return {k: v for k, v in tuning.items() if k == knobs.LDS or knobs.BY_NAME[k].is_attribute}


def names_of(symbol: str) -> list[str]:
    """The symbol, its whole name, and that name less its result, parameters and arguments."""
    whole, short = demangling.demangle(symbol), readable(symbol)
    names = [symbol, whole, whole.removeprefix("void "), short, _without_arguments(short)]
    return [*names, *(name.replace("(anonymous namespace)::", "") for name in names)]


def _without_arguments(name: str) -> str:
    return name.partition("<")[0]
