"""Following the bits that come from unwritten LDS, to where they are used.

Code often reads such bits and then drops them, so the read itself is no fault. Each value that may
hold some gets a shadow, an integer of its size in which they are set. All shadows are zero unless
the program runs with its checks for races. A value that we cannot follow counts as written.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain

from wavecc.llvm import edits
from wavecc.llvm.builder import UNEQUAL, Builder
from wavecc.llvm.types import Space, Type
from wavecc.llvm.values import Block, Function, Instruction, Integer, Opcode, Value
from wavecc.simulate import intrinsics
from wavecc.simulate.lockstep import Body

_DISTANCE = 1 << 19  # kShadowDistance in runtime/abi.h
_BRANCH, _ADDRESS, _STORED = range(3)  # the uses that runtime/checks.cpp names
_LOCATING = ("sim.lds", "sim.global", "sim.private")  # each takes an address first
_ARITHMETIC = frozenset(f"wavesim_{name}" for name in intrinsics.ARITHMETIC)
_SHIFTS = (Opcode.SHIFT_LEFT, Opcode.SHIFT_RIGHT, Opcode.SIGNED_SHIFT_RIGHT)
_RESIZING = (Opcode.TRUNCATE, Opcode.ZERO_EXTEND, Opcode.SIGN_EXTEND)
_NOT_FOLLOWED = {Opcode.LOAD, Opcode.ATOMIC_UPDATE, Opcode.SHUFFLE, Opcode.EXTRACT_VALUE}
_WIDEST = 512  # bits

NewSite = Callable[[Instruction], Value]


def track(build: Builder, blocks: Sequence[Block], body: Body, new_site: NewSite) -> None:
    """The function has been rewritten, so its accesses have the CPU's pointers. Each of `blocks`
    stands after those that dominate it."""
    spaces = {
        operation.instruction: operation.accesses[0].space
        for operation in chain.from_iterable(body[block] for block in blocks)
        if operation.opcode in (Opcode.LOAD, Opcode.STORE, Opcode.ATOMIC_UPDATE)
    }
    loads = [x for x in spaces if spaces[x] == Space.LDS and x.opcode == Opcode.LOAD]
    tracker = _Tracker(build, spaces, new_site)
    if reached := tracker.reached([load for load in loads if tracker.can_shadow(load.type)]):
        tracker.run([x for block in blocks for x in block.instructions() if x in reached])


class _Tracker:
    def __init__(self, build: Builder, spaces: dict[Instruction, int], new_site: NewSite) -> None:
        self._build, self._spaces, self._new_site = build, spaces, new_site
        self._bits = build.module.bits_of
        self._followed: set[Instruction] = set()
        self._shadows: dict[Value, Value] = {}

    def can_shadow(self, kind: Type) -> bool:
        is_plain = kind.is_integer or kind.is_float or kind.is_pointer or kind.is_vector
        return is_plain and self._bits(kind) <= _WIDEST

    def reached(self, loads: list[Instruction]) -> set[Instruction]:
        """Returns the instructions that get a shadow, and all that use those."""
        self._followed, users = {*loads}, set[Instruction]()
        for value in (pending := [*loads]):
            for user in map(Instruction, value.users()):
                users.add(user)
                if user not in self._followed and self._passes_bits_on(user):
                    self._followed.add(user)
                    pending.append(user)
        return self._followed | users

    def run(self, instructions: Sequence[Instruction]) -> None:
        phis = [x for x in instructions if x.opcode == Opcode.PHI and x in self._followed]
        for phi in phis:
            self._build.move_before(phi)
            none = self._shadow(phi)
            self._shadows[phi] = self._build.phi([(none, way) for way in edits.ways_into(phi)])
        for instruction in instructions:
            if instruction.opcode != Opcode.PHI:
                self._build.move_before(instruction)
                if instruction in self._followed:
                    self._shadows[instruction] = self._derived(instruction)
                else:
                    self._use(instruction)
        for phi in phis:
            for index, incoming in enumerate(phi.operands()):
                Instruction(self._shadows[phi]).set_operand(index, self._shadow(incoming))

    def _passes_bits_on(self, user: Instruction) -> bool:
        if user.opcode in _NOT_FOLLOWED or not self.can_shadow(user.type):
            return False
        if user.opcode in (Opcode.EXTRACT_ELEMENT, Opcode.INSERT_ELEMENT):
            return isinstance(user.operands()[-1], Integer)
        if user.is_call:
            callee = user.callee
            return isinstance(callee, Function) and bool(
                callee.intrinsic or callee.name in _ARITHMETIC
            )
        return True

    def _use(self, user: Instruction) -> None:
        operands = user.operands()
        if user.opcode == Opcode.STORE and operands[0] in self._shadows:
            self._store(user, *operands)
        elif user.opcode == Opcode.ATOMIC_UPDATE and operands[1] in self._shadows:
            if self._spaces.get(user) == Space.GLOBAL:
                self._require(self._is_any(self._shadows[operands[1]]), _STORED, user)
        elif user == user.block.terminator and user.opcode != Opcode.RETURN:
            for condition in filter(self._shadows.__contains__, operands):
                self._require(self._is_any(self._shadows[condition]), _BRANCH, user)
        elif user.is_call and user.callee.name in _LOCATING and operands[0] in self._shadows:
            self._require(self._is_any(self._shadows[operands[0]]), _ADDRESS, user)

    def _store(self, store: Instruction, value: Value, pointer: Value) -> None:
        """An integer with no type for alias analysis may be a structure's padding."""
        build, shadow, space = self._build, self._shadows[value], self._spaces.get(store)
        if space == Space.LDS:
            edits.set_alignment(build.store(shadow, self._shadow_of(pointer)), 1)
        elif space == Space.GLOBAL and (value.type.is_float or store.has_metadata("tbaa")):
            self._require(self._is_any(shadow), _STORED, store)

    def _require(self, is_unwritten: Value, use: int, user: Instruction) -> None:
        build = self._build
        build.call_named(
            "sim.written", build.void, is_unwritten, build.word(use), self._new_site(user)
        )

    def _derived(self, made: Instruction) -> Value:
        build, opcode, flat = self._build, made.opcode, self._flat(made.type)
        operands = made.arguments() if made.is_call else made.operands()
        if opcode == Opcode.LOAD:
            load = build.load(flat, self._shadow_of(operands[0]))
            edits.set_alignment(load, 1)
            return load
        if opcode in (Opcode.BIT_CAST, Opcode.FREEZE):
            return self._shadow(operands[0])
        if opcode in (Opcode.AND, Opcode.OR):
            return self._of_logic(made, *operands)
        if opcode == Opcode.SELECT:
            return self._of_select(made, *operands)
        if opcode in (Opcode.EXTRACT_ELEMENT, Opcode.INSERT_ELEMENT):
            return self._of_element(operands)
        if opcode in _RESIZING:
            return build.cast(
                Opcode.BIT_CAST,
                build.cast(Opcode(opcode), self._shaped(operands[0]), made.type),
                flat,
            )
        if opcode in _SHIFTS and not made.type.is_vector:
            moved = build.combine(Opcode(opcode), self._shadow(operands[0]), operands[1])
            # A shift that is too wide gives poison, also where the program drops its result.
            return build.combine(
                Opcode.OR, build.freeze(moved), self._spread(operands[1], made.type)
            )
        spread = (self._spread(x, made.type) for x in operands if x in self._shadows)
        return reduce(lambda a, b: build.combine(Opcode.OR, a, b), spread, edits.zero(flat))

    def _of_logic(self, made: Instruction, left: Value, right: Value) -> Value:
        """A written 0 decides an AND, and a written 1 an OR."""
        build, flat = self._build, self._flat(made.type)

        def is_open(value: Value) -> Value:
            bits = build.freeze(build.cast(Opcode.BIT_CAST, value, flat))
            flip = edits.all_ones(flat) if made.opcode == Opcode.OR else edits.zero(flat)
            return build.combine(
                Opcode.OR, build.combine(Opcode.XOR, bits, flip), self._shadow(value)
            )

        either = build.combine(Opcode.OR, self._shadow(left), self._shadow(right))
        return build.combine(
            Opcode.AND, either, build.combine(Opcode.AND, is_open(left), is_open(right))
        )

    def _of_select(self, made: Instruction, condition: Value, one: Value, other: Value) -> Value:
        build, flat = self._build, self._flat(made.type)
        chosen = build.select(build.freeze(condition), self._shaped(one), self._shaped(other))
        shadow = build.cast(Opcode.BIT_CAST, chosen, flat)
        if condition in self._shadows:
            return build.combine(Opcode.OR, shadow, self._spread(condition, made.type))
        return shadow

    def _of_element(self, operands: Sequence[Value]) -> Value:
        build, vector, index = self._build, operands[0], Integer(operands[-1]).value
        width = self._bits(vector.type) // vector.type.length
        whole, element = self._shadow(vector), build.i1.integer(width)
        shift = build.as_integer(build.word(index % vector.type.length * width), whole.type)
        if len(operands) == 2:
            return build.as_integer(build.combine(Opcode.SHIFT_RIGHT, whole, shift), element)

        def in_place(bits: Value) -> Value:
            return build.combine(Opcode.SHIFT_LEFT, build.as_integer(bits, whole.type), shift)

        others = build.combine(
            Opcode.XOR, in_place(edits.all_ones(element)), edits.all_ones(whole.type)
        )
        return build.combine(
            Opcode.OR, build.combine(Opcode.AND, whole, others), in_place(self._shadow(operands[1]))
        )

    def _spread(self, source: Value, kind: Type) -> Value:
        """Returns a shadow for `kind` whose elements are all unwritten if any bit of theirs is."""
        build = self._build
        if source.type.is_vector and kind.is_vector and source.type.length == kind.length:
            spread = build.cast(
                Opcode.SIGN_EXTEND, self._is_any(self._shaped(source)), self._like(kind)
            )
            return build.cast(Opcode.BIT_CAST, spread, self._flat(kind))
        return build.cast(Opcode.SIGN_EXTEND, self._is_any(self._shadow(source)), self._flat(kind))

    def _is_any(self, shadow: Value) -> Value:
        return self._build.compare(UNEQUAL, shadow, edits.zero(shadow.type))

    def _shadow(self, value: Value) -> Value:
        return self._shadows.get(value) or edits.zero(self._flat(value.type))

    def _shaped(self, value: Value) -> Value:
        return self._build.cast(Opcode.BIT_CAST, self._shadow(value), self._like(value.type))

    def _flat(self, kind: Type) -> Type:
        return kind.integer(self._bits(kind))

    def _like(self, kind: Type) -> Type:
        return kind.integer(self._bits(kind) // kind.length).shaped_like(kind)

    def _shadow_of(self, pointer: Value) -> Value:
        build = self._build
        return build.element(build.i1.integer(8), pointer, build.long(_DISTANCE))
