"""The device libraries ask which processor they are on, but rarely tell one stepping from the next.

So the number that they ask for is lowered to the least that gives all the same answers. The modules
of similar processors then come out equal, and the optimiser folds the number away in any case.
"""

import operator
from collections.abc import Iterator

from wavecc.llvm import edits, values
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Instruction, Integer, Opcode, Value

_VARIABLE = "__oclc_ISA_version"
_STEPPINGS, _BITS = 100, 32
_ARITHMETIC = {Opcode.ADD: operator.add, Opcode.SUBTRACT: operator.sub, Opcode.AND: operator.and_}
# By LLVMIntPredicate. From 38 on they are signed.
_ORDERS = (operator.gt, operator.ge, operator.lt, operator.le)
_COMPARISONS = dict(enumerate((operator.eq, operator.ne, *_ORDERS, *_ORDERS), start=32))
_FIRST_SIGNED = 38


class _Unfolded(Exception):
    """The number itself may reach the code."""


def lower(module: Module) -> None:
    variable = module.variable(_VARIABLE)
    if not variable or not variable.is_local or not variable.is_constant:
        return
    if not isinstance(version := variable.initialiser, Integer):
        return
    loads = [*variable.users()]
    if not all(_is_plain_load(load) and load.type == version.type for load in loads):
        return

    def answers(number: int) -> list[int]:
        return [answer for load in loads for answer in _answers(load, number)]

    try:
        own = answers(version.value)
    except _Unfolded:
        return
    series = range(version.value - version.value % _STEPPINGS, version.value + 1)
    least = next(number for number in series if answers(number) == own)
    variable.initialise(values.constant(version.type, least))


def _is_plain_load(user: Value) -> bool:
    if not isinstance(user, Instruction) or user.opcode != Opcode.LOAD or user.is_volatile:
        return False
    return user.type == user.type.integer(_BITS) and not user.function.has_flag("optnone")


def _answers(value: Value, number: int) -> Iterator[int]:
    """Yields the outcome of each comparison and switch that follows from this value."""
    for user in map(Instruction, value.users()):
        if user.opcode == Opcode.FREEZE:
            yield from _answers(user, number)
        elif user.opcode == Opcode.SWITCH:
            yield edits.destination(user, number)
        elif user.opcode == Opcode.COMPARE_INTEGERS:
            yield _compared(edits.predicate(user), number, _second_operand(user))
        elif user.opcode in _ARITHMETIC:
            result = _ARITHMETIC[Opcode(user.opcode)](number, _second_operand(user))
            yield from _answers(user, result % 2**_BITS)
        else:
            raise _Unfolded


def _second_operand(user: Instruction) -> int:
    if not isinstance(other := user.operand(1), Integer):
        raise _Unfolded
    return other.value


def _compared(predicate: int, left: int, right: int) -> bool:
    sign = 2 ** (_BITS - 1) if predicate >= _FIRST_SIGNED else 0
    return bool(_COMPARISONS[predicate](left ^ sign, right ^ sign))
