"""Finding the units whose kernels would get other code if they were compiled together.

That can happen through functions that stay calls, and through constants whose address escapes. Both
are known only once a unit is optimised. So each unit reports what it has, and those that prove tied
are compiled again: as one unit, or with what the others have reported.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from wavecc.backend import Calls, Ties, Unit
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function
from wavecc.passes import Bounds, BoundsByFunction, Cut, callee_bounds, variable_copies
from wavecc.passes.lds.reach import Uses
from wavecc.passes.references import References
from wavecc.settings import knobs


def calls_of(unit: Module, cut: Cut) -> Calls:
    """Returns what a unit has to report, once the optimiser is done with it."""
    if not cut.is_optimised:  # its other ties were known before the split
        return Calls(use_lds=bool(Uses(unit).in_functions))
    escapes = variable_copies.escapes(unit)
    functions = [function for function in unit.definitions() if not function.is_kernel]
    if not functions:  # so a call through a pointer has nothing to reach either
        return Calls(escapes=escapes)
    references = References(unit)
    return Calls(
        bounds=callee_bounds.of_callers(functions, unit.kernels(), references),
        called_once=sorted(callee.name for callee in functions if _is_called_once(callee)),
        use_lds=bool(Uses(unit).in_functions),
        are_indirect=any(True for _ in references.indirect_callers()),
        escapes=escapes,
    )


def _is_called_once(function: Function) -> bool:
    calls = list(itertools.islice(function.call_sites(), 2))
    return len(calls) == 1 and calls[0].function != function and not function.has_flag("noinline")


def between(units: Iterable[tuple[Unit, Calls]]) -> Ties:
    """Returns the ties of units that have the same settings, and so were parted only for speed."""
    by_settings: dict[object, list[tuple[Cut, Calls]]] = {}
    for unit, calls in units:
        if unit.cut:
            settings = (*unit.tuning.items(), unit.overruled)
            # Our own lowering of LDS is not meant to give clang's code.
            use_lds = calls.use_lds and knobs.LDS not in unit.tuning
            by_settings.setdefault(settings, []).append((unit.cut, calls._replace(use_lds=use_lds)))
    together = []
    bounds: dict[str, BoundsByFunction] = {}
    escaping: dict[str, Sequence[str]] = {}
    for alike in by_settings.values():
        escaping |= _escaping_elsewhere(alike)
        joined: frozenset[str] = frozenset()
        for cuts in _tied(alike):
            if len(cuts) > 1:
                joined = joined.union(*(cut.kernels for cut in cuts))
        if joined:
            together.append(joined)
        real = _real_bounds(calls for _, calls in alike)
        for cut, calls in alike:
            if cut.kernels[0] in joined or not _was_fitted(cut, calls, real):
                bounds |= dict.fromkeys(cut.kernels, real)
    return Ties(together, bounds, escaping)


def _escaping_elsewhere(units: Sequence[tuple[Cut, Calls]]) -> dict[str, Sequence[str]]:
    escaped = {name for _, calls in units for name, escapes in calls.escapes.items() if escapes}
    by_kernel: dict[str, Sequence[str]] = {}
    for cut, calls in units:
        if names := [name for name in calls.escapes if name in escaped and not calls.escapes[name]]:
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


def _real_bounds(units: Iterable[Calls]) -> dict[str, tuple[Bounds, ...]]:
    every: dict[str, list[Bounds]] = {}
    for calls in units:
        for function, bounds in calls.bounds.items():
            every.setdefault(function, []).extend(bounds)
    return {function: callee_bounds.outermost(every[function]) for function in sorted(every)}


def _was_fitted(cut: Cut, calls: Calls, real: BoundsByFunction) -> bool:
    return all(
        callee_bounds.have_same_effect([*own, *cut.callee_bounds.get(name, ())], real[name])
        for name, own in calls.bounds.items()
    )
