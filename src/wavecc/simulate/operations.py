"""What each instruction means to the simulator: the memory it touches, and who it waits for."""

from enum import Enum, auto
from typing import NamedTuple

from wavecc.llvm import edits, values
from wavecc.llvm.ir import Module
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, InlineAssembly, Instruction, Opcode, Value
from wavecc.simulate import intrinsics

COPIES = ("llvm.memcpy", "llvm.memcpy.inline", "llvm.memmove")
_WRITING = (*COPIES, "llvm.memset", "llvm.memset.inline")
READS, WRITES, UPDATES = 1, 2, 4  # updates give the same result in any order
# The GPU takes any operands of these in its stride, and x86-64 does not.
DIVISIONS = (
    Opcode.UNSIGNED_DIVIDE,
    Opcode.UNSIGNED_REMAINDER,
    Opcode.SIGNED_DIVIDE,
    Opcode.SIGNED_REMAINDER,
)
CONVERSIONS = (Opcode.FLOAT_TO_SIGNED, Opcode.FLOAT_TO_UNSIGNED)

_ADJUSTED = (
    *(Opcode.ALLOCA, Opcode.ADDRESS_SPACE_CAST, Opcode.ELEMENT_POINTER, Opcode.FREEZE),
    *(Opcode.UNREACHABLE, Opcode.VARIABLE_ARGUMENT, *DIVISIONS, *CONVERSIONS),
)
_ACCESSING = (Opcode.LOAD, Opcode.STORE, Opcode.ATOMIC_UPDATE, Opcode.COMPARE_EXCHANGE)
_OF_INTEREST = frozenset(map(int, (*_ADJUSTED, *_ACCESSING, Opcode.CALL, Opcode.FENCE)))


class WaveEffect(Enum):
    NONE = auto()
    MEETS = auto()  # it waits for its wave by itself
    ORDERS = auto()  # a fence or a volatile access, before which the wave must meet
    BARRIER = auto()
    CALLS = auto()


class Access(NamedTuple):
    operand: int
    size: int | None  # None if the third operand holds it
    effect: int
    origin: Value
    space: int  # of the origin; GENERIC if it is not known


class Operation(NamedTuple):
    instruction: Instruction
    opcode: int
    role: WaveEffect = WaveEffect.NONE
    accesses: tuple[Access, ...] = ()
    intrinsic: str = ""
    callee: Value | None = None


def of_block(module: Module, block: values.Block) -> list[Operation]:
    operations = []
    for instruction in block.instructions():
        opcode = instruction.opcode
        if opcode not in _OF_INTEREST:
            continue
        if opcode == Opcode.CALL:
            operations.append(_call(instruction))
        elif opcode in _ACCESSING:
            operations.append(_load_or_store(module, instruction, opcode))
        else:
            role = WaveEffect.ORDERS if opcode == Opcode.FENCE else WaveEffect.NONE
            operations.append(Operation(instruction, opcode, role))
    return operations


def intrinsic_of(value: Value) -> str:
    """Returns the name of the intrinsic that `value` is a call of, or "" if it is none."""
    callee = value.callee if isinstance(value, Instruction) and value.is_call else None
    return callee.intrinsic if isinstance(callee, Function) else ""


def space_of(pointer: Value) -> int:
    """Returns the pointer's address space or, if it is generic, that of what it is made from."""
    return pointer.type.address_space or values.origin(pointer).type.address_space


def destination_of(instruction: Instruction) -> Value | None:
    """Returns the pointer through which the instruction writes."""
    if instruction.opcode == Opcode.STORE:
        return instruction.operand(1)
    is_update = instruction.opcode in (Opcode.ATOMIC_UPDATE, Opcode.COMPARE_EXCHANGE)
    return instruction.operand(0) if is_update or intrinsic_of(instruction) in _WRITING else None


def _call(call: Instruction) -> Operation:
    callee = call.callee
    name = callee.intrinsic if isinstance(callee, Function) else ""
    accesses = [_access(call, 0, None, WRITES)] if name in _WRITING else []
    if name in COPIES:
        accesses.append(_access(call, 1, None, READS))
    if name == intrinsics.BARRIER:
        role = WaveEffect.BARRIER
    elif name in intrinsics.ORDERING:
        role = WaveEffect.ORDERS
    elif name in intrinsics.ACROSS_LANES:
        role = WaveEffect.MEETS
    else:
        role = WaveEffect.NONE if name or isinstance(callee, InlineAssembly) else WaveEffect.CALLS
    return Operation(call, Opcode.CALL, role, tuple(accesses), name, callee)


def _load_or_store(module: Module, instruction: Instruction, opcode: int) -> Operation:
    if opcode == Opcode.LOAD:
        operand, kind, effect = 0, instruction.type, READS
    elif opcode == Opcode.STORE:
        operand, kind, effect = 1, instruction.operand(0).type, WRITES
    else:
        operand, kind = 0, instruction.operand(1).type
        is_sum = opcode == Opcode.ATOMIC_UPDATE and edits.adds_integers(instruction)
        effect = UPDATES if is_sum and not any(True for _ in instruction.users()) else WRITES
    access = _access(instruction, operand, module.stored_size_of(kind), effect)
    orders = instruction.is_volatile and access.space != Space.PRIVATE
    return Operation(
        instruction, opcode, WaveEffect.ORDERS if orders else WaveEffect.NONE, (access,)
    )


def _access(instruction: Instruction, operand: int, size: int | None, effect: int) -> Access:
    pointer = instruction.operand(operand)
    return Access(operand, size, effect, values.origin(pointer), space_of(pointer))
