"""Finding the units whose kernels would get other code if they were compiled together.

That can happen only through functions that stay calls, and which do is known only once a unit is
optimised. So each unit reports what it has, and those that prove tied are compiled again: as one
unit, or with the launch bounds that the others really have.
"""

from collections.abc import Iterable, Sequence

from wavecc.backend.job import Calls, Ties, Unit
from wavecc.llvm.ir import Module
from wavecc.passes import callee_bounds
from wavecc.passes.callee_bounds import Bounds
from wavecc.passes.lds.reach import Uses
from wavecc.passes.references import References
from wavecc.passes.splitting import Cut
from wavecc.tuning import knobs


def calls_of(unit: Module) -> Calls:
    """Returns what an optimised unit has to report."""
    functions = [function for function in unit.definitions() if not function.is_kernel]
    if not functions:
        return Calls()
    references = References(unit)
    return Calls(
        bounds=callee_bounds.of_callers(functions, unit.kernels(), references),
        use_lds=bool(Uses(unit).in_functions),
        are_indirect=any(True for _ in references.indirect_callers()),
    )


def between(units: Iterable[tuple[Unit, Calls]]) -> Ties:
    """Returns the ties of units that have the same settings, and so were parted only for speed."""
    by_settings: dict[object, list[tuple[Cut, Calls]]] = {}
    for unit, calls in units:
        if unit.cut and calls.bounds:
            settings = (*unit.tuning.items(), unit.overruled)
            # Our own lowering of LDS is not meant to give clang's code.
            use_lds = calls.use_lds and knobs.LDS not in unit.tuning
            by_settings.setdefault(settings, []).append((unit.cut, calls._replace(use_lds=use_lds)))
    together = []
    bounds: dict[str, callee_bounds.ByFunction] = {}
    for alike in by_settings.values():
        joined = _joined(alike)
        if joined:
            together.append(joined)
        real = _real_bounds(calls for _, calls in alike)
        for cut, calls in alike:
            if cut.kernels[0] in joined or not _was_fitted(cut, calls, real):
                bounds |= dict.fromkeys(cut.kernels, real)
    return Ties(together, bounds)


def _joined(units: Sequence[tuple[Cut, Calls]]) -> frozenset[str]:
    """Returns the kernels that must be one unit, if they are several."""
    if any(calls.are_indirect for _, calls in units):
        # A call through a pointer gets as many registers as any function has.
        cuts = [cut for cut, _ in units]
    else:
        # LLVM lays out the LDS of functions for all of their kernels at once.
        cuts = [cut for cut, calls in units if calls.use_lds]
    if len(cuts) < 2:
        return frozenset()
    return frozenset(kernel for cut in cuts for kernel in cut.kernels)


def _real_bounds(units: Iterable[Calls]) -> dict[str, tuple[Bounds, ...]]:
    every: dict[str, list[Bounds]] = {}
    for calls in units:
        for function, bounds in calls.bounds.items():
            every.setdefault(function, []).extend(bounds)
    return {function: callee_bounds.outermost(every[function]) for function in sorted(every)}


def _was_fitted(cut: Cut, calls: Calls, real: callee_bounds.ByFunction) -> bool:
    return all(
        callee_bounds.have_same_effect([*own, *cut.callee_bounds.get(name, ())], real[name])
        for name, own in calls.bounds.items()
    )
