"""Working out each kernel's settings, and from them a module's units. This runs in a worker."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.backend import CodegenOptions, Ties, Unit, argument_survey, batching
from wavecc.binary.kernel_names import Matcher
from wavecc.errors import WaveccError, listed
from wavecc.frontend.llvm_options import works_across_functions
from wavecc.llvm import demangling
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import Function, Global
from wavecc.own_warnings import UNUSED_OPTION
from wavecc.passes import (
    SETTINGS,
    Cut,
    Decision,
    Inference,
    graphs,
    launch_bounds,
    splitting,
    unoptimised,
)
from wavecc.passes.references import References
from wavecc.settings import TargetTuning, combined, knobs, thresholds
from wavecc.settings.knobs import Setting, Tuning
from wavecc.targets.processors import MAX_THREADS

UNSEEN = Inference(None, "the host's code does not show it")
NO_TIES = Ties()
_INTERNALISES = "amdgpu-internalize-symbols"
_INLINE_ALL = ("amdgpu-early-inline-all", "amdgpu-function-calls")


class _Key(NamedTuple):
    """What kernels must agree in to share a unit."""

    tuning: tuple[tuple[str, Setting], ...] = ()
    overruled: tuple[str, ...] = ()

    def describe(self) -> str:
        words = [knobs.describe(dict(self.tuning)), *(f"no {word}" for word in self.overruled)]
        return ", ".join(filter(None, words)) or "the defaults"


_Batches = list[tuple[_Key, list[Function]]]


class Division(NamedTuple):
    units: tuple[Unit, ...]
    decisions: tuple[Decision, ...]
    from_file: Mapping[str, Tuning]  # what the settings file has for each kernel that it matches
    listing: Listing | None  # None if only the whole bitcode says what the code will be
    roots: tuple[str, ...] = ()  # of a module that stays whole
    is_rewritten: bool = False  # that module too is to be read from `text_of`
    spare: Sequence[bytes] = ()  # the listing's items that no root leads to, for the first unit

    @property
    def masks(self) -> Mapping[str, str]:
        """Returns what the keys and the texts have in place of each source file's checksum."""
        return self.listing.masks if self.listing else {}

    def key_of(self, unit: Unit) -> str | None:
        """Returns the key of its IR, which stays the same while the unit's code does."""
        if not self.listing:
            return None
        if unit.cut:
            return self.listing.key(unit.cut.roots, self._spare_for(unit))
        return self.listing.key(self.roots, self.spare, is_whole=not self.is_rewritten)

    def text_of(self, unit: Unit) -> bytes:
        if not self.listing:
            return b""
        if unit.cut:
            return self.listing.extract(unit.cut.roots, self._spare_for(unit))
        return self.listing.extract(self.roots, renames_types=True)

    def _spare_for(self, unit: Unit) -> Sequence[bytes]:
        return self.spare if unit is self.units[0] else ()


def of_module(
    module: Module,
    tuning: TargetTuning,
    inferences: Mapping[str, Inference],
    options: CodegenOptions | None = None,
    apart: Collection[str] = (),
    recall: argument_survey.Recall = argument_survey.recall_nothing,
    ties: Ties = NO_TIES,
    may_mask: bool = False,
) -> Division:
    """Returns the module's units. A split changes the module.

    With no options, it is split only where the tuning demands it. Each kernel in `apart` gets a
    unit of its own, if it can have one. `ties` are those that an earlier division proved to have.
    With `may_mask`, the caller puts the real checksums into the objects, by the division's `masks`.
    """
    return _Divider(module, tuning, inferences, options, may_mask).divide(apart, ties, recall)


class _Divider:
    def __init__(
        self,
        module: Module,
        tuning: TargetTuning,
        inferences: Mapping[str, Inference],
        options: CodegenOptions | None,
        may_mask: bool,
    ) -> None:
        self._module = module
        self._tuning = tuning
        self._inferences = inferences
        self._options = options
        self._is_link = bool(options and options.is_device_link)
        self._is_before_link = bool(options and options.leaves_code_to_link)
        self._is_optimised = not options or options.level > 0
        self._masks_checksums = may_mask and bool(options and options.shows_checksums)
        self._masks_checksums &= not module.has_constructors
        self._llvm_options = options.llvm_options if options else ()
        self._decisions: list[Decision] = []
        self._from_file = self._match()
        self._chosen = {
            kernel: self._with_flags(self._from_file.get(kernel.name, knobs.UNTUNED))
            for kernel in module.kernels()
        }
        self._bounds = self._choose_bounds() if tuning.varies_bounds else None

    @property
    def _must_stay_one_module(self) -> bool:
        """Before a link it must, unless we join its units again. We cannot if they have aliases."""
        is_ours = self._options and self._options.is_linked_by_us
        return self._is_before_link and not (is_ours and not any(self._module.aliases()))

    @functools.cached_property
    def _references(self) -> References:
        return References(self._module)

    @functools.cached_property
    def _primary_kernels(self) -> list[Function]:
        return splitting.primary_kernels(self._module, self._references)

    @functools.cached_property
    def _primary_roots(self) -> list[Global]:
        roots = splitting.primary_roots(self._module)
        if self._is_link and not any(_INTERNALISES in option for option in self._llvm_options):
            functions = (
                function for function in self._module.definitions() if not function.is_kernel
            )
            roots += [*filter(splitting.outlives_its_callers, functions)]  # they are exported
        if self._is_optimised and not self._is_before_link:
            return roots
        unreached = unoptimised.unreached(self._module, self._references, roots)
        if self._is_optimised:  # until the link drops them, they count among the callers of others
            unused = (symbol for symbol in unreached if isinstance(symbol, Function))
            return [*roots, *filter(splitting.outlives_its_callers, unused)]
        return [*roots, *(x for x in unreached if not self._listing.is_static_local(x.name))]

    @functools.cached_property
    def _listing(self) -> Listing:
        """Returns the listing of the module as it is before a split."""
        return self._new_listing()

    def _new_listing(self) -> Listing:
        names = (option.lstrip("-") for option in self._llvm_options)
        inlines_all = any(name.startswith(_INLINE_ALL) for name in names)
        return Listing(self._module, inlines_all, self._masks_checksums)

    @functools.cached_property
    def _obstacle(self) -> str | None:
        # That would lose a unit's own settings, and with no optimiser the units would save nothing.
        is_joined = self._options and self._options.splits_dwarf
        if is_joined and (self._tuning.is_set or not self._is_optimised):
            return "-gsplit-dwarf has their code generated in one piece"
        return splitting.obstacle(self._module, self._listing)

    def divide(
        self, apart: Collection[str], ties: Ties, recall: argument_survey.Recall
    ) -> Division:
        module, kernels = self._module, list(self._chosen)
        if self._bounds and self._is_link:
            self._decisions += _too_late(self._chosen)
        listing = self._listing if self._is_keyed_by_listing() else None
        if self._must_stay_one_module:
            keys = set(map(self._key_of, kernels)) or {self._key_of(None)}
            is_deferred = len(keys) > 1
            whole = self._unit(_Key() if is_deferred else keys.pop(), kernels, None)
            division = self._division([whole._replace(is_deferred=is_deferred)], listing)
            # Bitcode would show the order that a precompiled header gave to the module.
            roots = tuple(sorted(_roots(module)))
            return division._replace(roots=roots, is_rewritten=bool(listing))
        groups = self._groups()
        batches = self._singly(groups, apart) if apart else self._batches(groups, listing)
        if len(batches) > len(groups) and not apart and not self._is_before_link:
            batches = _merged(batches, self._tied_by_lds(groups))
        batches = _merged(batches, ties.together)
        if len(batches) < 2:
            whole = self._unit(batches[0][0] if batches else self._key_of(None), kernels, None)
            roots = _roots(module) if listing else ()
            spare = listing.symbols() if listing and not self._is_optimised else ()
            return self._division([whole], listing)._replace(roots=roots, spare=spare)
        return self._split(batches, ties, recall)

    def _split(self, batches: _Batches, ties: Ties, recall: argument_survey.Recall) -> Division:
        module, kernels = self._module, [members for _, members in batches]
        before = [(variable.name, variable.linkage) for variable in module.variables()]
        has_unnamed = self._listing.has_unnamed_functions
        cuts = splitting.prepare(module, self._references, kernels, self._primary_roots)
        cuts = [cut._replace(is_before_link=self._is_before_link) for cut in cuts]
        is_changed = has_unnamed or before != [
            (var.name, var.linkage) for var in module.variables()
        ]
        listing = self._new_listing() if is_changed else self._listing
        if self._is_optimised:
            cuts = argument_survey.run(cuts, module, self._references, listing, recall)
        else:  # nothing is inlined by its cost or fitted to its callers
            cuts = [cut._replace(called_elsewhere={}, is_optimised=False) for cut in cuts]
        cuts = [_with_escapes(cut, ties) for cut in cuts]
        units = [self._unit(*batch, cut) for batch, cut in zip(batches, cuts, strict=True)]
        spare = listing.spare((cut.roots for cut in cuts), not self._is_optimised)
        return self._division(units, listing)._replace(spare=spare)

    def _tied_by_lds(self, groups: Mapping[_Key, list[Function]]) -> list[set[str]]:
        """Foresees the tie through functions with LDS that must stay calls, to save a round."""
        users = self._references.users
        functions = (
            user for lds in self._module.variables() if lds.is_in_lds for user in users[lds]
        )
        staying = (f for f in functions if isinstance(f, Function) and f.has_flag("noinline"))
        reaching = graphs.closure((f for f in staying if not f.is_kernel), users)
        by_llvm = (kernels for key, kernels in groups.items() if knobs.LDS not in dict(key.tuning))
        return [{kernel.name for kernel in kernels if kernel in reaching} for kernels in by_llvm]

    def _division(self, units: Sequence[Unit], listing: Listing | None) -> Division:
        return Division(tuple(units), tuple(self._decisions), self._from_file, listing)

    def _is_keyed_by_listing(self) -> bool:
        options = self._options
        # The order of remarks, and what such an option does, depend on all of the module.
        if not options or options.remarks or any(map(works_across_functions, options.llvm_options)):
            return False
        # A rewritten module would lose its unused functions and its spare debug entries.
        must_stay = options.has_debug_information or not options.level or options.keeps_names
        if self._must_stay_one_module and must_stay:
            return False
        # PTX is made in one piece, and shows the order of the functions.
        if options.platform.joins_units or batching.is_mostly_data(self._module):
            return False
        # Neither a listing's keys nor its extracts keep the order of all definitions.
        return not splitting.obstacle_to_reordering(self._module, self._listing)

    def _unit(self, key: _Key, kernels: Sequence[Function], cut: Cut | None) -> Unit:
        in_order = sorted(kernels, key=lambda kernel: kernel.name)
        bounds = None
        if self._bounds is not None:
            bounds = {kernel.name: self._bounds[kernel.name] for kernel in in_order}
        asking = (kernel for kernel in in_order if knobs.WAVES in self._chosen[kernel])
        waves = {kernel.name: self._chosen[kernel][knobs.WAVES] for kernel in asking}
        return Unit(dict(key.tuning), bounds, waves, cut, overruled=key.overruled)

    def _with_flags(self, from_file: Tuning) -> Tuning:
        return self._at_this_level(knobs.outranked(self._tuning.flags, from_file))

    def _at_this_level(self, tuning: Tuning) -> Tuning:
        """Returns what has an effect. Under -O0, only the attributes of kernels and LDS do."""
        if self._is_optimised:
            return tuning
        return {k: v for k, v in tuning.items() if k == knobs.LDS or knobs.BY_NAME[k].is_attribute}

    def _key_of(self, kernel: Function | None) -> _Key:
        """Returns the kernel's key, or with no kernel what the flags alone give."""
        from_file = self._from_file.get(kernel.name, knobs.UNTUNED) if kernel else knobs.UNTUNED
        effective = knobs.effective(self._with_flags(from_file)).items()
        tuning = sorted(pair for pair in effective if not knobs.BY_NAME[pair[0]].is_attribute)
        options = self._llvm_options if from_file else ()
        return _Key(tuple(tuning), thresholds.overruled(options, self._at_this_level(from_file)))

    def _groups(self) -> dict[_Key, list[Function]]:
        """Returns the kernels that have the same settings, with the primary unit's first."""
        groups: dict[_Key, list[Function]] = {}
        for kernel in self._chosen:
            groups.setdefault(self._key_of(kernel), []).append(kernel)
        if len(groups) < 2:
            return groups
        if self._obstacle:
            raise WaveccError(
                f"this file's kernels cannot be compiled apart, as {self._obstacle}",
                "give them all the same thresholds, profile, scheduler and lds",
            )
        primary = self._primary_key()
        in_order = sorted(groups, key=lambda key: (key != primary, repr(key)))
        return {key: groups[key] for key in in_order}

    def _batches(self, groups: Mapping[_Key, list[Function]], listing: Listing | None) -> _Batches:
        module, unsplit = self._module, list(groups.items())
        scale = batching.OF_LINK if self._is_link else batching.Scale()
        is_large = listing and listing.lines * scale.weight >= batching.LEAST_TO_SPLIT
        if not listing or not is_large or module.has_constructors or self._obstacle:
            return unsplit
        if not self._is_optimised and unoptimised.has_ties(module, self._references):
            return unsplit
        primary = (self._primary_kernels, self._primary_roots)
        batcher = batching.Batcher(module, self._references, listing, *primary, scale)
        batches = [
            (key, batch) for key, kernels in groups.items() for batch in batcher.batches(kernels)
        ]
        clusters = [batch for _, batch in batches]
        if len(batches) > len(groups) and not batcher.may_repeat_variables(clusters):
            return unsplit
        return self._primary_first(batches, batcher.primary)

    def _singly(self, groups: Mapping[_Key, list[Function]], apart: Collection[str]) -> _Batches:
        if self._obstacle:
            return list(groups.items())
        primary = set(self._primary_kernels)
        by_group: dict[tuple[_Key, bool, str | None], list[Function]] = {}
        for key, kernels in groups.items():
            for kernel in kernels:
                alone = kernel.name if kernel.name in apart and kernel not in primary else None
                by_group.setdefault((key, kernel in primary, alone), []).append(kernel)
        return self._primary_first([(key, kernels) for (key, *_), kernels in by_group.items()])

    def _primary_first(self, batches: _Batches, wished: Collection[Function] = ()) -> _Batches:
        """Puts the primary unit first. If no batch must be that, it is one of `wished`."""
        needed, wanted = set(self._primary_kernels), set(wished)
        return sorted(batches, key=lambda b: (needed.isdisjoint(b[1]), wanted.isdisjoint(b[1])))

    def _match(self) -> dict[str, Tuning]:
        given = self._tuning.entries
        if not given:
            return {}
        from_file: dict[str, Tuning] = {}
        matcher, matched = Matcher([entry.match for entry in given]), set()
        for kernel in self._module.kernels():
            if numbers := matcher.matching(kernel.name, demangling.demangle(kernel.name)):
                matched.update(numbers)
                matching = [given[number] for number in numbers]
                from_file[kernel.name] = combined(matching)
                reason = knobs.describe(self._tuning.of_kernel(matching)) or "nothing is set"
                self._decisions.append(Decision(SETTINGS, readable(kernel), True, reason))
        for number, entry in enumerate(given):
            if number not in matched:
                reason = f"'{entry.match}' matches no kernel"
                self._decisions.append(Decision(SETTINGS, entry.place, False, reason))
        return from_file

    def _choose_bounds(self) -> dict[str, int | None]:
        bounds = {}
        for kernel, tuning in self._chosen.items():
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

    def _primary_key(self) -> _Key:
        """Returns the settings of the unit that keeps all that must stay single."""
        bound = self._primary_kernels
        by_key = {self._key_of(kernel): kernel for kernel in reversed(bound)}
        if len(by_key) > 1:
            one, other, *_ = (
                f"{readable(kernel)} ({key.describe()})" for key, kernel in by_key.items()
            )
            together = listed([*map(readable, bound)], most=8)
            raise WaveccError(
                f"the settings of {one} and {other} cannot both be honoured: kernels that use "
                "function pointers or virtual functions must be compiled together",
                f"give the same thresholds, profile, scheduler and lds to {together}",
            )
        return next(iter(by_key), self._key_of(None))


def _with_escapes(cut: Cut, ties: Ties) -> Cut:
    escaping = {name for kernel in cut.kernels for name in ties.escaping.get(kernel, ())}
    flat = escaping.intersection(ties.flat).union(cut.flat)
    return cut._replace(escaping=sorted(escaping), flat=sorted(flat))


def _merged(batches: _Batches, together: Sequence[Collection[str]]) -> _Batches:
    group_of = {kernel: number for number, kernels in enumerate(together) for kernel in kernels}
    merged: dict[tuple[_Key, int | str], list[Function]] = {}
    for key, kernels in batches:
        merged.setdefault((key, group_of.get(kernels[0].name, kernels[0].name)), []).extend(kernels)
    return [(key, kernels) for (key, _), kernels in merged.items()]


def _too_late(chosen: Mapping[Function, Tuning]) -> Iterator[Decision]:
    """Warns of bounds at a link. In an object, a stated default looks like no bound at all."""
    for kernel, tuning in chosen.items():
        bound = tuning.get(knobs.BOUND)
        if isinstance(bound, int) and bound < launch_bounds.bound_of(kernel) == MAX_THREADS:
            reason = f"{knobs.BOUND} has no effect, as only its compile can set a bound"
            yield Decision(launch_bounds.NAME, readable(kernel), False, reason, UNUSED_OPTION)


def _roots(module: Module) -> tuple[str, ...]:
    """Returns all that can reach the object by itself, in the order that it will have there."""
    variables = (var for var in module.variables() if var.is_defined and not var.is_local)
    ordered = (symbol.name for symbol in (*module.kernels(), *variables, *module.aliases()))
    # A precompiled header moves these, and the code generator puts a callee by its caller anyway.
    kept = filter(splitting.outlives_its_callers, module.definitions())
    return (*ordered, *sorted(function.name for function in kept))
