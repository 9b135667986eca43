"""Fitting a function that stays a call to its callers in other units too.

LLVM gives a function the widest bounds of all kernels that reach it. Those limit its registers,
which count as its kernels'. It also fits it to what all its remaining calls pass. A stand-in only
adds to the unit's own callers, so a mistake here can cost a kernel clang's instructions, but never
its meaning.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from wavecc.llvm import builder, edits, values
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Argument, Function, Global, Instruction, Linkage, Opcode, Value
from wavecc.passes import Bounds, Callers, Passed, launch_bounds, waves
from wavecc.passes.graphs import closure
from wavecc.passes.references import References

NAME = "callee-bounds"

_ATTRIBUTES = (launch_bounds.ATTRIBUTE, waves.ATTRIBUTE, "amdgpu-max-num-workgroups")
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


def passed_to(function: Function) -> dict[str, tuple[Passed, ...]]:
    """Returns what the calls in each of its callers have in common."""
    by_caller: dict[str, list[list[Passed]]] = {}
    for call in function.call_sites():
        by_caller.setdefault(call.function.name, []).append([*map(_passed, call.arguments())])
    return {caller: in_common(by_caller[caller]) for caller in sorted(by_caller)}


def in_common(calls: Iterable[Sequence[Passed]]) -> tuple[Passed, ...]:
    common = []
    for column in zip(*calls, strict=False):
        constants, spaces = ({passed[field] for passed in column} for field in range(2))
        constant = column[0].constant if len(constants) == 1 else ""
        common.append(Passed(constant, column[0].space if len(spaces) == 1 else 0))
    return tuple(common)


def _passed(value: Value) -> Passed:
    is_flat = value.type.is_pointer and not value.type.address_space
    space = values.origin(value).type.address_space if is_flat else 0
    if isinstance(value, Instruction | Argument):
        return Passed("", space)
    return Passed(value.name or edits.printed(value), space)


def run(module: Module, callers: Mapping[str, Callers], run_llvm: Callable[[str], None]) -> None:
    """Fits the functions of an optimised unit to all their callers."""
    stand_ins, kernels = [], module.kernels()
    with builder.Builder(module) as build:
        for name, (every, unknown) in callers.items():
            if (callee := module.function(name)) and kernels:
                stand_ins += [_stand_in(build, kernels[0], callee, x, unknown) for x in every]
    run_llvm("amdgpu-attributor")
    for kernel in stand_ins:
        builder.erase_function(kernel)


def _stand_in(
    build: builder.Builder,
    model: Function,
    callee: Function,
    bounds: Bounds,
    unknown: Mapping[int, int],
) -> Function:
    types = [given.type for given in callee.parameters()]
    # LLVM takes a kernel's own pointers to be global, so these are made from numbers.
    kernel = build.begin_procedure(_STAND_IN, (build.i64 if x.is_pointer else x for x in types))
    kernel.relink(Linkage.EXTERNAL)
    edits.copy_convention(model, kernel)
    kernel.add_attributes(model.attributes(with_flags=()))
    for key, value in zip(_ATTRIBUTES, bounds, strict=True):
        kernel.remove_attribute(key)
        if value:
            kernel.set_attribute(key, value)
    passed = [*map(values.poison, types)]  # which lets through whatever the unit's own calls pass
    for at, given in enumerate(kernel.parameters()):
        if at in unknown and types[at].is_pointer:
            narrow = build.pointer_into(unknown[at] or types[at].address_space)
            passed[at] = build.cast(Opcode.INTEGER_TO_POINTER, given, narrow)
            if narrow != types[at]:
                passed[at] = build.cast(Opcode.ADDRESS_SPACE_CAST, passed[at], types[at])
        elif at in unknown:
            passed[at] = given
    build.call(callee, passed)
    build.finish_procedure()
    return kernel
