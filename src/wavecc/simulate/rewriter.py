"""Rewriting the functions of a lowered module, so that they run as work-items on the CPU."""

from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.llvm import edits, values
from wavecc.llvm.builder import EQUAL, Builder
from wavecc.llvm.demangling import readable
from wavecc.llvm.types import Space, Type
from wavecc.llvm.values import Alias, Block, Function, InlineAssembly, Instruction, Integer, Opcode
from wavecc.simulate import definedness, intrinsics, lds, operations, retargeting
from wavecc.simulate.accesses import Accesses
from wavecc.simulate.intrinsics import Site
from wavecc.simulate.lockstep import Body, Loop, Planner, Schedule
from wavecc.simulate.operations import Operation, WaveEffect

# At -O0 these keep their code for other processors, which never runs.
_DEVICE_LIBRARIES = ("__ockl_", "__ocml_")
_FAMILIES = {
    "textures": (".image.", ".buffer.load.format", ".buffer.store.format", ".cube"),
    "matrix instructions": (".mfma.", ".smfmac.", ".wmma.", ".swmmac."),
}
_YIELDING = (intrinsics.SLEEP, intrinsics.GRID_BARRIER)
_MOST_REFUSALS = 5
_SPILL_BYTES = 16  # that one instruction may add to its function's frame


class Rewritten(NamedTuple):
    places: list[str]  # by site
    frames: dict[Function, int]  # the most bytes of stack that each takes
    signatures: dict[Type, int]
    polls: bool


def rewrite(build: Builder, accesses: Accesses, wave_size: int) -> Rewritten:
    module = build.module
    functions = module.definitions()
    for function in functions:
        for call in list(function.calls()):
            if isinstance(callee := call.callee, InlineAssembly):
                intrinsics.replace_assembly(build, call, callee)
    bodies = {
        function: {block: operations.of_block(module, block) for block in function.blocks()}
        for function in functions
    }
    planner = Planner(bodies, generic_may_be_lds=any(map(_makes_lds_generic, bodies.values())))
    schedules = {function: planner.plan(function) for function in functions}
    frames = {function: _frame_bytes(build, function, bodies[function]) for function in functions}
    rewriter = _Rewriter(build, accesses, wave_size)
    for function in functions:
        rewriter.function(function, bodies[function], schedules[function])
    if refusals := list(rewriter.refusals)[:_MOST_REFUSALS]:
        raise WaveccError(refusals[0], *(f"also, {other}" for other in refusals[1:]))
    return Rewritten(rewriter.places, frames, rewriter.signatures, rewriter.polls)


def _instructions(body: Body, opcode: Opcode) -> list[Instruction]:
    every = chain.from_iterable(body.values())
    return [operation.instruction for operation in every if operation.opcode == opcode]


def _makes_lds_generic(body: Body) -> bool:
    casts = _instructions(body, Opcode.ADDRESS_SPACE_CAST)
    return any(cast.operand(0).type.address_space == Space.LDS for cast in casts)


def _frame_bytes(build: Builder, function: Function, body: Body) -> int:
    total = _SPILL_BYTES * sum(1 for _ in function.instructions())
    for alloca in _instructions(body, Opcode.ALLOCA):
        if isinstance(count := alloca.operand(0), Integer):
            size = build.module.size_of(alloca.allocated_type) * count.value
            total += size + edits.alignment_of(alloca)
    return total


class _Rewriter:
    """A site is the number of an instruction at which a work-item can wait or go wrong."""

    def __init__(self, build: Builder, accesses: Accesses, wave_size: int) -> None:
        self.places = ["an unknown place"]  # by site
        self.refusals: dict[str, None] = {}
        self.signatures: dict[Type, int] = {}
        self.polls = False
        self._build = build
        self._accesses = accesses
        self._wave_size = wave_size
        self._known_places: dict[tuple[Function, int | None], str] = {}
        self._has_same_size = cache(partial(retargeting.keeps_size, build.module))

    def function(self, function: Function, body: Body, schedule: Schedule) -> None:
        for index in range(len(function.parameters())):
            edits.remove_parameter_flag(function, index, "sret")
            if function.parameter_type(index, "byval"):
                self._refuse(next(function.instructions()), "a byval parameter")
        for item in schedule.order:
            if not isinstance(item, Loop):
                if item in schedule.exits:
                    self._meet_at_start(item)
                for operation in body[item]:
                    self._touch(operation, schedule)
            elif item in schedule.waiting_loops:
                self._end_iteration(item)
        # Accesses were judged by what their pointers are made from, so that changes last.
        every = chain.from_iterable(body.values())
        for operation in sorted(every, key=lambda item: item.opcode != Opcode.ALLOCA):
            if not operation.accesses and not _is_call_at_site(operation):
                self._adjust(operation)
        blocks = [item for item in schedule.order if not isinstance(item, Loop)]
        definedness.track(self._build, blocks, body, self._new_site)

    def _site_of(self, instruction: Instruction) -> Site:
        return cache(lambda: self._new_site(instruction))

    def _new_site(self, instruction: Instruction, remark: str = "") -> values.Value:
        """Sites rise in the order in which they are asked for, which decides who waits for whom."""
        self.places.append(self._place_of(instruction) + remark)
        return self._build.word(len(self.places) - 1)

    def _place_of(self, instruction: Instruction) -> str:
        key = (instruction.function, edits.location_of(instruction))
        if key not in self._known_places:
            lines = [f"{place.file}:{place.line}" for place in instruction.places()]
            name = readable(instruction.function)
            self._known_places[key] = f"{', inlined at '.join(lines)}, in {name}" if lines else name
        return self._known_places[key]

    def _touch(self, operation: Operation, schedule: Schedule) -> None:
        """Whatever may wait is rewritten here, so that it gets its site in the schedule's order."""
        build, instruction = self._build, operation.instruction
        site = self._site_of(instruction)
        build.move_before(instruction)
        if instruction in schedule.meets:
            build.call_named("wavesim_meet", build.void, site())
        if operation.accesses:
            polls = instruction in schedule.polls
            self.polls |= polls
            meets_if_lds = instruction in schedule.meets_if_lds
            if not self._accesses.redirect(operation, meets_if_lds, polls, site):
                self._refuse(instruction, "an access through a buffer resource or to GDS")
        elif operation.role is WaveEffect.CALLS:
            self._call(operation, site)
        elif _is_call_at_site(operation):
            self._intrinsic(operation, site)
        elif operation.opcode == Opcode.FREEZE and (number := instruction.tag(lds.TAG)) is not None:
            self._accesses.claim(instruction, number, site)

    def _adjust(self, operation: Operation) -> None:
        build, instruction, opcode = self._build, operation.instruction, operation.opcode
        build.move_before(instruction)
        if opcode == Opcode.CALL:
            self._intrinsic(operation, self._site_of(instruction))
        elif opcode == Opcode.ALLOCA and isinstance(instruction.operand(0), Integer):
            self._accesses.move_to_stack(instruction)
        elif opcode in (Opcode.ALLOCA, Opcode.VARIABLE_ARGUMENT):
            self._refuse(instruction, "an array or an argument list of variable length")
        elif opcode == Opcode.ADDRESS_SPACE_CAST and not self._accesses.cast(instruction):
            self._refuse(instruction, f"a cast to {instruction.type.text}")
        elif opcode in operations.DIVISIONS:
            _guard_division(build, instruction)
        elif opcode in operations.CONVERSIONS:
            _saturate(build, instruction)
        elif opcode == Opcode.UNREACHABLE:
            build.call_named("wavesim_unreachable", build.void, self._new_site(instruction))
        elif opcode == Opcode.ELEMENT_POINTER:
            self._check_layout(instruction)

    def _check_layout(self, element_pointer: Instruction) -> None:
        if not self._has_same_size(kind := edits.indexed_type(element_pointer)):
            self._refuse(element_pointer, f"the type {kind.text}, which the CPU lays out otherwise")

    def _intrinsic(self, operation: Operation, site: Site) -> None:
        call, name = operation.instruction, operation.intrinsic
        if isinstance(operation.callee, InlineAssembly):
            self._refuse(call, f"the inline assembly {' '.join(operation.callee.text.split())!r}")
        elif not intrinsics.replace(self._build, call, name, self._wave_size, site):
            kinds = (kind for kind, signs in _FAMILIES.items() if any(s in name for s in signs))
            family = next(kinds, None)
            self._refuse(call, f"{family} ({name})" if family else f"the intrinsic {name}")

    def _call(self, operation: Operation, site: Site) -> None:
        build, call, callee = self._build, operation.instruction, operation.callee
        if isinstance(callee, Function) and not callee.is_defined:
            self._refuse(call, f"a call of {callee.name}, which this file does not define")
            return
        if not isinstance(callee, Function | Alias):
            kind = build.long(self.signatures.setdefault(call.signature, len(self.signatures)))
            address = build.as_integer(call.callee, build.i64)
            build.call_named("wavesim_check_callee", build.void, address, kind, site())
        for index in range(len(call.arguments())):
            edits.remove_parameter_flag(call, index, "sret")
        build.call_named("wavesim_enter", build.void, site())
        build.move_before(call.following)
        build.call_named("wavesim_leave", build.void)

    def _meet_at_start(self, block: Block) -> None:
        build, first = self._build, _after_phis(block)
        build.move_before(first)
        build.call_named("wavesim_meet", build.void, self._new_site(first))

    def _end_iteration(self, loop: Loop) -> None:
        build, head = self._build, loop.head
        site = self._new_site(head.terminator)
        build.move_before(next(head.instructions()))
        sites = dict.fromkeys(loop.members, site)
        chosen = build.phi([(sites.get(way, build.word(0)), way) for way in head.predecessors()])
        build.move_before(_after_phis(head))
        build.call_named("sim.end_iteration", build.void, chosen)

    def _refuse(self, instruction: Instruction, what: str) -> None:
        build = self._build
        if not instruction.function.name.startswith(_DEVICE_LIBRARIES):
            place = self._place_of(instruction)
            self.refusals[f"the simulator cannot run {what}, at {place}"] = None
            return
        build.move_before(instruction)
        build.call_named("wavesim_refuse", build.void, self._new_site(instruction, f": {what}"))
        instruction.replace(None if instruction.type.is_void else values.poison(instruction.type))


def _guard_division(build: Builder, division: Instruction) -> None:
    """By zero, and of the least number by -1, it would trap. Those divide by 1 instead."""
    dividend, divisor = division.operands()
    zero, minus_one = edits.zero(divisor.type), edits.all_ones(divisor.type)
    if isinstance(divisor, Integer) and divisor not in (zero, minus_one):
        return
    traps = build.compare(EQUAL, divisor, zero)
    if division.opcode in (Opcode.SIGNED_DIVIDE, Opcode.SIGNED_REMAINDER):
        is_least = build.compare(EQUAL, dividend, build.combine(Opcode.SUBTRACT, zero, dividend))
        overflows = build.combine(Opcode.AND, is_least, build.compare(EQUAL, divisor, minus_one))
        traps = build.combine(Opcode.OR, traps, overflows)
    one = build.cast(Opcode.ZERO_EXTEND, traps, divisor.type)
    division.set_operand(1, build.select(traps, one, divisor))


def _saturate(build: Builder, conversion: Instruction) -> None:
    """A float out of range gives the nearest integer. Small integers are cut from 32 bits."""
    source, kind = conversion.operand(0), conversion.type
    is_small = build.module.bits_of(kind) < 32 * kind.length
    wide = build.i32.shaped_like(kind) if is_small else kind
    is_signed = is_small or conversion.opcode == Opcode.FLOAT_TO_SIGNED
    name = "llvm.fptosi.sat" if is_signed else "llvm.fptoui.sat"
    result = build.call(build.intrinsic(name, wide, source.type), [source])
    conversion.replace(build.cast(Opcode.TRUNCATE, result, kind))


def _after_phis(block: Block) -> Instruction:
    return next(first for first in block.instructions() if first.opcode != Opcode.PHI)


def _is_call_at_site(operation: Operation) -> bool:
    """Returns whether it is a call whose site has a part in the order of waiting."""
    return operation.opcode == Opcode.CALL and (
        operation.role is not WaveEffect.NONE or operation.intrinsic in _YIELDING
    )
