"""Checking each access to memory, and sending it to where the CPU keeps that memory."""

from collections.abc import Mapping, Sequence

from wavecc.llvm import edits
from wavecc.llvm.builder import Builder
from wavecc.llvm.types import Space
from wavecc.llvm.values import Instruction, Integer, Opcode, Value, Variable
from wavecc.simulate import intrinsics, lds, operations
from wavecc.simulate.intrinsics import Site
from wavecc.simulate.lds import Declared
from wavecc.simulate.operations import Access, Operation

# The bits of `how` in runtime/races.h.
_WRITES, _MEETS_IF_LDS, _IS_ATOMIC, _ACQUIRES, _KEEPS_UNWRITTEN, _MAY_BE_SPECULATED = (
    1,
    2,
    4,
    8,
    16,
    32,
)
_BASE_FIELDS: Mapping[int, int] = {Space.LDS: 0, Space.PRIVATE: 1}  # as prelude.ll takes them
_SPACES = frozenset(Space)
_CASTS = range(Opcode.TRUNCATE, Opcode.BIT_CAST + 1)


def _bits_for_races(instruction: Instruction) -> int:
    opcode = instruction.opcode
    if _may_be_speculated(instruction):
        return _MAY_BE_SPECULATED
    if opcode in (Opcode.LOAD, Opcode.STORE):
        if not edits.is_atomic(instruction):
            return 0
        return _IS_ATOMIC | _ACQUIRES if opcode == Opcode.LOAD else _IS_ATOMIC
    if opcode not in (Opcode.ATOMIC_UPDATE, Opcode.COMPARE_EXCHANGE):
        return 0
    bits = _IS_ATOMIC | _ACQUIRES if any(True for _ in instruction.users()) else _IS_ATOMIC
    replaces = opcode == Opcode.ATOMIC_UPDATE and edits.exchanges(instruction)
    return bits if replaces else bits | _KEEPS_UNWRITTEN


def _may_be_speculated(operation: Instruction) -> bool:
    """The optimiser turns `if (c) x += total` into a load for all lanes.

    Such a load has a fixed address, has lost its alias type, and is not sure to be used.
    """
    if operation.opcode != Opcode.LOAD or isinstance(operation.operand(0), Instruction):
        return False
    if edits.is_atomic(operation) or operation.is_volatile or operation.has_metadata("tbaa"):
        return False
    for value in (pending := [operation]):
        for user in map(Instruction, value.users()):
            is_selected = user.opcode == Opcode.SELECT and user.operand(0) != value
            if is_selected or user.opcode == Opcode.PHI or user.block != operation.block:
                continue
            if not Opcode.ADD <= user.opcode <= Opcode.XOR and user.opcode not in _CASTS:
                return False
            if user not in pending:
                pending.append(user)
    return True


class Accesses:
    def __init__(
        self, build: Builder, declared: Sequence[Declared], numbers: Mapping[Variable, int]
    ) -> None:
        """The numbers of the variables in memory follow those of the ones `declared` in LDS."""
        self._build = build
        self._declared = declared
        self._numbers = numbers
        self._lds_starts: dict[int, Value] = {}  # of the function at hand

    def claim(self, mark: Instruction, number: int, site: Site) -> None:
        build = self._build
        self._lds_starts[number] = start = mark.operand(0)
        alignment = build.word(self._declared[number].alignment)
        arguments = (build.word(number), build.as_integer(start, build.i32), alignment, site())
        build.call_named("wavesim_claim", build.void, *arguments)

    def redirect(
        self, operation: Operation, meets_if_lds: bool, may_wait: bool, site: Site
    ) -> bool:
        """Returns False for an address space that only the GPU has."""
        build, instruction = self._build, operation.instruction
        if any(access.space not in _SPACES for access in operation.accesses):
            return False
        size = operation.accesses[0].size
        length = build.long(size) if size is not None else instruction.operand(2)
        length = build.as_integer(length, build.i64)
        pointers = [
            self._checked(instruction, access, length, meets_if_lds, site)
            for access in operation.accesses
        ]
        if operation.intrinsic in operations.COPIES:
            build.move_bytes(pointers[0], pointers[1], length)
            instruction.erase()
        elif operation.intrinsic:
            build.set_bytes(pointers[0], instruction.operand(1), length)
            instruction.erase()
        else:
            instruction.set_operand(operation.accesses[0].operand, pointers[0])
            if operation.opcode in (Opcode.LOAD, Opcode.STORE) and not edits.is_atomic(instruction):
                edits.set_alignment(instruction, 1)  # the GPU forgives what the CPU would not
            if may_wait:
                self._poll(operation, pointers[0], site())
        return True

    def cast(self, cast: Instruction) -> bool:
        build, source = self._build, cast.operand(0)
        before, after = source.type.address_space, cast.type.address_space
        if before not in _BASE_FIELDS and after not in _BASE_FIELDS:
            return {before, after} <= _SPACES
        if cast.type.is_vector or (before in _BASE_FIELDS) == (after in _BASE_FIELDS):
            return False
        if before in _BASE_FIELDS:
            offset, field = build.as_integer(source, build.i32), build.word(_BASE_FIELDS[before])
            result = build.call_named("sim.to_generic", build.i64, offset, field)
        else:
            result = self._offset_of(source, after)
        cast.replace(build.from_integer(result, cast.type))
        return True

    def move_to_stack(self, alloca: Instruction) -> None:
        build = self._build
        on_stack = build.allocate(alloca.allocated_type, alloca.operand(0))
        edits.set_alignment(on_stack, edits.alignment_of(alloca))
        for user in set(alloca.users()):
            is_cast = isinstance(user, Instruction) and user.opcode == Opcode.ADDRESS_SPACE_CAST
            if is_cast and user.type == on_stack.type:
                user.replace_uses(on_stack)
        alloca.replace(build.from_integer(self._offset_of(on_stack, Space.PRIVATE), alloca.type))

    def _offset_of(self, pointer: Value, space: int) -> Instruction:
        build = self._build
        address, field = build.as_integer(pointer, build.i64), build.word(_BASE_FIELDS[space])
        return build.call_named("sim.from_generic", build.i32, address, field)

    def _checked(
        self, instruction: Instruction, access: Access, size: Value, meets_if_lds: bool, site: Site
    ) -> Value:
        build, pointer = self._build, instruction.operand(access.operand)
        space, origin = pointer.type.address_space, access.origin
        writes = access.effect != operations.READS
        bits = (_WRITES if writes else 0) | (_MEETS_IF_LDS if meets_if_lds else 0)
        how = build.word(bits | _bits_for_races(instruction))

        def within_variable(at: Value, start: Value, limit: int, number: int) -> None:
            if offset := self._offset_unless_safe(at, start, size, limit):
                arguments = (offset, size, build.long(limit), how, build.word(number), site())
                build.call_named("sim.within_variable", build.void, *arguments)

        if access.space == Space.PRIVATE and writes:
            self._within_array(pointer, origin, size, site)
        if space == Space.PRIVATE:
            offset = build.as_integer(pointer, build.i32)
            return build.call_named("sim.private", build.pointer, offset)
        if writes and (number := instruction.tag(lds.TAG)) is not None:
            start = self._lds_starts[number]
            local = pointer
            if space != Space.LDS:
                local = build.from_integer(self._offset_of(pointer, Space.LDS), start.type)
            within_variable(local, start, self._declared[number].size, number)
        if space == Space.LDS:
            offset = build.as_integer(pointer, build.i32)
            return build.call_named("sim.lds", build.pointer, offset, size, how, site())
        is_hidden_argument = operations.intrinsic_of(origin) in intrinsics.POINTER_FIELDS
        if isinstance(origin, Variable) and origin in self._numbers:
            limit = build.module.size_of(origin.value_type)
            within_variable(pointer, origin, limit, self._numbers[origin])
        elif access.space != Space.PRIVATE and not is_hidden_argument:
            address = build.as_integer(pointer, build.i64)
            return build.call_named("sim.global", build.pointer, address, size, how, site())
        return pointer

    def _within_array(self, pointer: Value, origin: Value, size: Value, site: Site) -> None:
        """A stray write would hit the simulator's own stack."""
        build = self._build
        if not isinstance(origin, Instruction) or origin.opcode != Opcode.ALLOCA:
            return
        start = pointer
        while isinstance(start, Instruction) and start.opcode == Opcode.ELEMENT_POINTER:
            start = start.operand(0)
        is_whole = start == origin or (start.operands() == [origin])  # it, or a cast of it
        if is_whole and isinstance(count := origin.operand(0), Integer):
            limit = build.module.size_of(origin.allocated_type) * count.value
            if offset := self._offset_unless_safe(pointer, start, size, limit):
                arguments = (offset, size, build.long(limit), site())
                build.call_named("sim.within_array", build.void, *arguments)

    def _offset_unless_safe(
        self, pointer: Value, start: Value, size: Value, limit: int
    ) -> Value | None:
        if pointer == start and isinstance(size, Integer) and size.value <= limit:
            return None
        build = self._build
        kind = build.i32 if pointer.type.address_space in _BASE_FIELDS else build.i64
        address, base = build.as_integer(pointer, kind), build.as_integer(start, kind)
        offset = build.combine(Opcode.SUBTRACT, address, base)
        return build.cast(Opcode.SIGN_EXTEND, offset, build.i64)

    def _poll(self, operation: Operation, pointer: Value, site: Value) -> None:
        build, read = self._build, Value(operation.instruction)
        build.move_before(operation.instruction.following)
        if operation.opcode == Opcode.COMPARE_EXCHANGE:
            read = build.extract(read, 0)
        size = 0 if read.type.is_aggregate else min(operation.accesses[0].size or 0, 8)
        word = build.as_integer(read, build.i64) if size else build.long(0)
        address = build.as_integer(pointer, build.i64)
        build.call_named("wavesim_poll", build.void, address, word, build.word(size), site)
