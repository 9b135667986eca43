"""Pointer replacement: keeping large variables out of the block that module lowering makes.

Functions load such a variable's address from a small pointer, which is in that block instead. The
kernels that reach the variable set the pointer, and by naming the variable they come to own it.
"""

from collections.abc import Iterator

from wavecc.llvm import builder, demangling, edits, values
from wavecc.llvm.builder import Builder
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, Variable
from wavecc.passes import Decision
from wavecc.passes.lds import frames, placing
from wavecc.passes.lds.reach import Reach, union

NAME = "lds-pointer"

_FALSIFIED = ("memory", "speculatable")  # what was inferred before the new accesses


def width_for(lds_limit: int) -> int:
    """Returns the bytes of a pointer that can reach all of LDS."""
    return 2 if lds_limit <= 1 << 16 else 4


def replaced(reach: Reach, width: int) -> int:
    return union(
        reach.bit[variable] for variable, why_not in _verdicts(reach, width) if not why_not
    )


def run(reach: Reach, width: int) -> list[Decision]:
    decisions = []
    for variable, why_not in _verdicts(reach, width):
        reason = why_not or f"is behind {width} bytes"
        decisions.append(Decision(NAME, demangling.demangle(variable.name), not why_not, reason))
    chosen = replaced(reach, width)
    builder.expand_constant_users(reach.members(chosen))
    readers: list[Function] = []
    with Builder(reach.module) as build:
        kind, pointers = build.i32.integer(8 * width), {}
        for variable in reach.members(chosen):
            name = f"{variable.name}.pointer"
            pointers[variable] = build.variable(name, kind, Space.LDS, width, values.poison(kind))
        for variable, pointer in pointers.items():
            readers += _read_through(build, variable, pointer)
        for kernel in reach.kernels:
            # Every lane stores the same value before it reads, so none has to wait. Picking one
            # lane would split the entry block, and make the allocas after the split dynamic.
            build.move_to_entry(kernel)
            for variable in reach.members(reach.through_calls(kernel) & chosen):
                address = build.as_integer(variable, kind)
                edits.make_atomic(build.store(address, pointers[variable]), width, edits.UNORDERED)
    for function in reach.callers_of(readers):
        for flag in _FALSIFIED:
            function.remove_flag(flag)
            for call, _ in reach.calls[function]:
                call.remove_flag(flag)
    return decisions


def _verdicts(reach: Reach, width: int) -> Iterator[tuple[Variable, str]]:
    """Yields each variable of the block, with any reason to leave it there."""
    block = frames.common_block(reach)
    used_by_all = block
    for kernel in reach.kernels:
        if reach.through_calls(kernel) & block:
            used_by_all &= reach.total[kernel]
    for variable in reach.members(block):
        if reach.shape[variable].size <= width:
            yield variable, "left alone, as it is no larger than a pointer"
        elif reach.bit[variable] & used_by_all:
            yield variable, "left alone, as each kernel that pays for it uses it"
        else:
            yield variable, ""


def _read_through(build: Builder, variable: Variable, pointer: Variable) -> Iterator[Function]:
    for function, users in placing.users_by_function(variable):
        if not function.is_kernel:
            build.move_to_entry(function)
            address = build.load(pointer.value_type, pointer)
            edits.make_atomic(address, pointer.alignment, edits.UNORDERED)
            unsigned = build.as_integer(address, build.i32)
            placing.substitute(users, variable, build.from_integer(unsigned, variable.type))
            yield function
