"""Fitting a function that stays a call to the launch bounds of its kernels in other units too.

LLVM gives a function the widest bounds of all kernels that reach it. Those limit its registers,
which count as its kernels'. Wider bounds are always safe, so no mistake here can make code wrong.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

from wavecc.llvm import builder, edits, values
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function, Global, Linkage, Value
from wavecc.passes import Bounds, BoundsByFunction, launch_bounds, waves
from wavecc.passes.graphs import closure
from wavecc.passes.references import References

_ATTRIBUTES = (launch_bounds.ATTRIBUTE, waves.ATTRIBUTE, "amdgpu-max-num-workgroups")
_MOST_INLINED = 200  # instructions
_STAND_IN = "wavecc.other.kernel"


def of_callers(
    functions: Collection[Function], kernels: Iterable[Function], references: References
) -> dict[str, tuple[Bounds, ...]]:
    """Returns the outermost bounds of the kernels that reach each function."""
    if not functions:
        return {}
    alike: dict[Bounds, list[Global]] = {}
    for kernel in kernels:
        bounds = tuple(kernel.attribute(key) or "" for key in _ATTRIBUTES)
        alike.setdefault(bounds, []).append(kernel)
    reached = {bounds: closure(group, references.uses) for bounds, group in alike.items()}
    return {
        function.name: outermost(bounds for bounds in reached if function in reached[bounds])
        for function in sorted(functions, key=lambda function: function.name)
    }


def outermost(every: Iterable[Sequence[str]]) -> tuple[Bounds, ...]:
    """Returns those that have the least or the greatest of some number. No other can matter."""
    ordered = sorted(set(map(tuple, every)))
    kept = set()
    for numbers in _columns(ordered):
        kept |= {ordered[numbers.index(extreme)] for extreme in _extremes(numbers)}
    return tuple(sorted(kept))


def have_same_effect(one: Sequence[Bounds], other: Sequence[Bounds]) -> bool:
    return [*map(_extremes, _columns(one))] == [*map(_extremes, _columns(other))]


def _columns(every: Sequence[Bounds]) -> list[list[int | None]]:
    """Returns each number of each attribute, for all of the bounds."""
    columns = []
    for attribute in range(len(_ATTRIBUTES)):
        rows = [[*bounds[attribute].split(","), "", ""] for bounds in every]
        for at in range(3):
            columns.append([int(row[at]) if row[at].isdecimal() else None for row in rows])
    return columns


def _extremes(numbers: Sequence[int | None]) -> set[int | None]:
    stated = [number for number in numbers if number is not None]
    extremes: set[int | None] = {min(stated), max(stated)} if stated else set()
    if None in numbers:
        extremes.add(None)
    return extremes


def run(
    module: Module,
    others: BoundsByFunction,
    called_elsewhere: Iterable[str],
    run_llvm: Callable[[str], None],
) -> None:
    """Fits the functions of an optimised unit to its own kernels, and to the bounds in `others`."""
    stand_ins, kernels = [], module.kernels()
    # One whose other callers' bounds are not known still needs a stand-in for their arguments.
    shared = [*filter(_is_called_elsewhere, filter(None, map(module.function, called_elsewhere)))]
    bounds_by_name = {**of_callers(shared, kernels, References(module)), **others}
    with builder.Builder(module) as build:
        for name, every in bounds_by_name.items():
            callee = module.function(name)
            if callee and kernels:
                stand_ins += [_stand_in(build, kernels[0], callee, bounds) for bounds in every]
    run_llvm("amdgpu-attributor")
    for kernel in stand_ins:
        builder.erase_function(kernel)


def _is_called_elsewhere(callee: Function) -> bool:
    """Returns a guess. The other units have most likely inlined a small one wherever they could."""
    return callee.has_flag("noinline") or sum(1 for _ in callee.instructions()) > _MOST_INLINED


def _stand_in(
    build: builder.Builder, model: Function, callee: Function, bounds: Bounds
) -> Function:
    kernel = build.begin_procedure(_STAND_IN, (given.type for given in callee.parameters()))
    kernel.relink(Linkage.EXTERNAL)
    edits.copy_convention(model, kernel)
    kernel.add_attributes(model.attributes(with_flags=()))
    for key, value in zip(_ATTRIBUTES, bounds, strict=True):
        kernel.remove_attribute(key)
        if value:
            kernel.set_attribute(key, value)
    # Unknown values keep LLVM from fitting the callee to the constants of this unit's calls.
    passed: list[Value] = [*kernel.parameters()]
    if not _is_called_elsewhere(callee):
        passed = [values.poison(given.type) for given in passed]
    build.call(callee, passed)
    build.finish_procedure()
    return kernel
