"""The accesses by which a loop may wait for another thread. Others get their turn at these."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from wavecc.llvm import edits, values
from wavecc.llvm.types import Space
from wavecc.llvm.values import Block, Instruction, Opcode, Value
from wavecc.simulate.operations import Operation, intrinsic_of

_READING = (Opcode.LOAD, Opcode.ATOMIC_UPDATE, Opcode.COMPARE_EXCHANGE)


def sees_others(operation: Operation) -> bool:
    """Returns whether it is an atomic or volatile read whose result is used."""
    instruction = operation.instruction
    if not _reads_shared_memory(operation):
        return False
    if operation.opcode == Opcode.LOAD:
        return instruction.is_volatile or edits.is_atomic(instruction)
    return any(True for _ in instruction.users())


def polls(
    body: Mapping[Block, Sequence[Operation]], repeated: Collection[Block], fenced: set[Block]
) -> set[Instruction]:
    """In a loop with a fence, even a plain load is done anew each time."""
    candidates = {
        operation.instruction
        for block in repeated
        for operation in body[block]
        if sees_others(operation) or (block in fenced and _reads_shared_memory(operation))
    }
    return candidates & _deciding(repeated) if candidates else set()


def _reads_shared_memory(operation: Operation) -> bool:
    return operation.opcode in _READING and operation.accesses[0].space != Space.PRIVATE


def _deciding(blocks: Collection[Block]) -> set[Instruction]:
    """Returns the instructions whose results may decide whether a loop goes on."""
    pending = [value for block in blocks for value in _leaving(block)]
    deciding: set[Instruction] = set()
    while pending:
        if isinstance(value := pending.pop(), Instruction) and value not in deciding:
            deciding.add(value)
            pending += value.operands()
    return deciding


def _leaving(block: Block) -> Iterator[Value]:
    """Yields the values that the block branches on, or hands on to where we do not follow."""
    yield from block.terminator.operands()
    for instruction in block.instructions():
        if instruction.is_call and not intrinsic_of(instruction):
            yield from instruction.arguments()
        elif instruction.opcode == Opcode.STORE and not _is_global(instruction.operand(1)):
            yield instruction.operand(0)


def _is_global(pointer: Value) -> bool:
    return Space.GLOBAL in (pointer.type.address_space, values.origin(pointer).type.address_space)
