"""Finding the units whose kernels would get other code if they were compiled together.

That can happen through functions that stay calls, and through constants whose address escapes. Both
are known only once a unit is optimised. So each unit reports what it has, and those that prove tied
are optimised again: as one unit, or with what the others have reported. No code is generated until
then, and each unit is first told who else calls its functions.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from wavecc.backend import Calls, Ties, Unit
from wavecc.llvm import edits
from wavecc.llvm.ir import Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import Function
from wavecc.passes import Bounds, Callers, Cut, Passed, callee_bounds, results, variable_copies
from wavecc.passes.lds.reach import Uses
from wavecc.passes.references import References
from wavecc.settings import knobs


def calls_of(unit: Module, cut: Cut) -> Calls:
    """Returns what a unit has to report, once the optimiser is done with it."""
    if not cut.is_optimised:  # its other ties were known before the split
        return Calls(use_lds=bool(Uses(unit).in_functions))
    calls = Calls(escapes=variable_copies.escapes(unit), lds_parts=_lds_parts(unit, cut))
    if edits.describes_variables(unit):
        calls = calls._replace(flat=variable_copies.used_as_flat(unit, calls.escapes))
    functions = [function for function in unit.definitions() if not function.is_kernel]
    if not functions:  # so a call through a pointer has nothing to reach either
        return calls
    local = [function for function in functions if function.is_local]  # LLVM fits only these
    calls = calls._replace(
        called_once=sorted(callee.name for callee in local if _is_called_once(callee)),
        unused_fields={function.name: results.unused_fields(function) for function in local},
    )
    if cut.is_before_link:  # LLVM is yet to work out any bounds, and to place any LDS
        listing = Listing(unit)
        copies = {function.name: listing.key([function.name]) for function in functions}
        return calls._replace(bounds={function.name: () for function in local}, copies=copies)
    references = References(unit)
    return calls._replace(
        bounds=callee_bounds.of_callers(functions, unit.kernels(), references),
        passed={function.name: callee_bounds.passed_to(function) for function in functions},
        use_lds=bool(Uses(unit).in_functions),
        are_indirect=references.has_calls_outside_graph(),
    )


def _lds_parts(unit: Module, cut: Cut) -> dict[str, Sequence[str]]:
    """An array of which nothing is left has mostly gone with dead code, and so says nothing."""
    names = sorted(x.name for x in unit.variables() if x.is_in_lds) if cut.shared_lds else []
    left = {name: [x for x in names if f"{x}.".startswith(f"{name}.")] for name in cut.shared_lds}
    return {name: parts for name, parts in left.items() if parts or cut.shared_lds[name]}


def _is_called_once(function: Function) -> bool:
    calls = list(itertools.islice(function.call_sites(), 2))
    return len(calls) == 1 and calls[0].function != function and not function.has_flag("noinline")


def between(units: Sequence[tuple[Unit, Calls]]) -> Ties:
    """Returns the ties of units that have the same settings, and so were parted only for speed."""
    together = []
    escaping: dict[str, Sequence[str]] = {}
    for alike in _by_settings(units):
        escaping |= _escaping_elsewhere(alike)
        joined: frozenset[str] = frozenset()
        for cuts in _tied(alike):
            if len(cuts) > 1:
                joined = joined.union(*(cut.kernels for cut in cuts))
        if joined:
            together.append(joined)
    flat = {name for _, calls in units for name in calls.flat}
    return Ties(together, escaping, sorted(flat & set().union(*escaping.values())))


def have_unequal_copies(units: Sequence[tuple[Unit, Calls]]) -> bool:
    return any(map(_with_unequal_copies, _by_settings(units)))


def callers_of(units: Sequence[tuple[Unit, Calls]]) -> list[dict[str, Callers] | None]:
    """Returns `Unit.callers` for each."""
    by_kernels: dict[tuple[str, ...], dict[str, Callers]] = {}
    for alike in _by_settings(units):
        bounds: dict[str, list[Bounds]] = {}
        passed: dict[str, dict[str, Sequence[Passed]]] = {}
        for _, calls in alike:
            for name, own in calls.bounds.items():
                bounds.setdefault(name, []).extend(own)
                passed.setdefault(name, {}).update(calls.passed[name])
        outermost = {name: callee_bounds.outermost(every) for name, every in bounds.items()}
        for cut, calls in alike:
            # With no stand-in among its callers, the optimiser has fitted each function already.
            names = calls.bounds if cut.called_elsewhere else ()
            by_kernels[cut.kernels] = {
                name: Callers(outermost[name], _unknown(calls.passed[name], passed[name]))
                for name in names
            }
    return [by_kernels[unit.cut.kernels] if unit.cut else None for unit, _ in units]


def _unknown(
    own: Mapping[str, Sequence[Passed]], every: Mapping[str, Sequence[Passed]]
) -> dict[int, int]:
    """A caller of which this unit has a copy passes nothing new."""
    others = callee_bounds.in_common(every[caller] for caller in every if caller not in own)
    overall = callee_bounds.in_common(every.values())
    return {at: passed.space for at, passed in enumerate(others) if not overall[at].constant}


def _by_settings(units: Iterable[tuple[Unit, Calls]]) -> Iterable[list[tuple[Cut, Calls]]]:
    by_settings: dict[object, list[tuple[Cut, Calls]]] = {}
    for unit, calls in units:
        if unit.cut:
            settings = (*unit.tuning.items(), unit.overruled)
            # Our own lowering of LDS is not meant to give clang's code.
            use_lds = calls.use_lds and knobs.LDS not in unit.tuning
            by_settings.setdefault(settings, []).append((unit.cut, calls._replace(use_lds=use_lds)))
    return by_settings.values()


def _escaped(units: Sequence[tuple[Cut, Calls]]) -> set[str]:
    return {name for _, calls in units for name, escapes in calls.escapes.items() if escapes}


def _used_as_flat(units: Sequence[tuple[Cut, Calls]]) -> set[str]:
    return {name for _, calls in units for name in calls.flat}


def _escaping_elsewhere(units: Sequence[tuple[Cut, Calls]]) -> dict[str, Sequence[str]]:
    escaped, flat = _escaped(units), _used_as_flat(units)
    by_kernel: dict[str, Sequence[str]] = {}
    for cut, calls in units:
        names = [
            name
            for name, escapes in calls.escapes.items()
            if name in escaped and (not escapes or (name in flat and name not in calls.flat))
        ]
        if names:
            by_kernel |= dict.fromkeys(cut.kernels, names)
    return by_kernel


def _tied(units: Sequence[tuple[Cut, Calls]]) -> Iterator[list[Cut]]:
    # LLVM lays out the LDS of functions for all of their kernels at once.
    yield [cut for cut, calls in units if calls.use_lds]
    # A call through a pointer gets as many registers as any function has.
    if any(calls.are_indirect for _, calls in units):
        yield [cut for cut, calls in units if calls.bounds or calls.are_indirect]
    # The last call of a function is inlined at any cost, and it may be last once the others are.
    keepers = Counter(function for _, calls in units for function in calls.bounds)
    for function in (name for _, calls in units for name in calls.called_once):
        if keepers[function] == 1:
            yield [cut for cut, _ in units if function in cut.called_elsewhere]
    # LLVM cuts a local variable into parts, or folds its value, only if all of its uses allow that.
    fates = {(name, *parts) for _, calls in units for name, parts in calls.lds_parts.items()}
    for variable, count in Counter(name for name, *_ in fates).items():
        if count > 1:
            yield [cut for cut, _ in units if variable in cut.shared_lds]
    # A volatile load keeps a constant's flat address in every debug record of the file. Pinning the
    # constant in other units would do so too, but would let the address out and change their code.
    for constant in sorted(_used_as_flat(units) - _escaped(units)):
        sharers = [(cut, calls) for cut, calls in units if constant in calls.escapes]
        if any(constant not in calls.flat for _, calls in sharers):
            yield [cut for cut, _ in sharers]
    # Units that are to be joined can keep only one copy of a function.
    for function in _with_unequal_copies(units):
        yield [cut for cut, calls in units if function in calls.copies]
    # Any stand-in may have kept code that needs a result, where the whole file has lost that code.
    unused = _with_unused_results(calls for _, calls in units)
    if any(cut.called_elsewhere and unused & calls.bounds.keys() for cut, calls in units):
        yield [cut for cut, _ in units if cut.called_elsewhere]


def _with_unequal_copies(units: Sequence[tuple[Cut, Calls]]) -> list[str]:
    versions = Counter(name for name, _ in {pair for _, x in units for pair in x.copies.items()})
    return [name for name, count in versions.items() if count > 1]


def _with_unused_results(units: Iterable[Calls]) -> set[str]:
    unused: dict[str, set[int]] = {}
    for calls in units:
        for function, fields in calls.unused_fields.items():
            unused.setdefault(function, set(fields)).intersection_update(fields)
    return {function for function, fields in unused.items() if fields}
