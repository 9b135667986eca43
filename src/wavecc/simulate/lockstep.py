"""Where the lanes of a wave must wait for each other, although the source does not say so.

On a GPU they move in step, so one lane sees what another wrote to LDS an instruction earlier.
Here each runs ahead alone. So a wave meets before each LDS access that conflicts with one since
the last barrier, at the end of each iteration of a loop in which it meets, and after a loop that
may wait for another thread.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from wavecc.llvm.types import Space
from wavecc.llvm.values import Block, Function, Instruction, Opcode, Value
from wavecc.passes import graphs
from wavecc.simulate import polling
from wavecc.simulate.operations import READS, UPDATES, WRITES, Operation, WaveEffect

_ALL = READS | WRITES | UPDATES
_CONFLICTS = {READS: WRITES | UPDATES, WRITES: _ALL, UPDATES: READS | WRITES}

Body = Mapping[Block, Sequence[Operation]]
Edges = Mapping[Block, Sequence[Block]]


class Loop(NamedTuple):
    """In the order of blocks, a loop stands for the end of an iteration."""

    head: Block
    members: frozenset[Block]


class Schedule(NamedTuple):
    order: list[Block | Loop]
    meets: set[Instruction]  # the wave meets before these
    meets_if_lds: set[Instruction]  # and before these if their pointer turns out to be into LDS
    waiting_loops: set[Loop]
    polls: set[Instruction]
    exits: set[Block]  # of loops that may wait; the wave meets at their start


def block_order(entry: Block, successors: Edges) -> list[Block | Loop]:
    """Returns what `entry` reaches, in an order in which lanes that have parted meet again.

    Every block comes after those that lead to it, except along a loop's way back, and each loop's
    blocks stand together. Loops with several entries are ordered as well as they can be.
    """
    ordered: list[Block | Loop] = []
    pending: list[list[Block] | Loop] = [*graphs.components([entry], successors, successors)]
    while pending:
        item = pending.pop()
        if isinstance(item, Loop):
            ordered.append(item)
            continue
        head, members = item[0], frozenset(item)
        ordered.append(head)
        if len(item) > 1 or head in successors[head]:
            pending.append(Loop(head, members))
            pending += graphs.components(successors[head], members - {head}, successors)
    return ordered


class Planner:
    def __init__(self, bodies: Mapping[Function, Body], generic_may_be_lds: bool) -> None:
        self._bodies = bodies
        self._spaces = (Space.LDS, Space.GENERIC) if generic_may_be_lds else (Space.LDS,)
        self._quiet = self._quiet_functions()

    def plan(self, function: Function) -> Schedule:
        body = self._bodies[function]
        successors = {block: block.successors() for block in body}
        order = block_order(next(iter(body)), successors)
        loops = [item for item in order if isinstance(item, Loop)]
        polls, exits = self._waiting(function, loops, successors)
        schedule = Schedule(order, set(), set(), set(), polls, exits)
        meeting, ends_met = set(exits), set()
        for block, pending in self._pending_at_entry(function, successors).items():
            certain = self._plan_block(body[block], pending, schedule)
            if certain:
                meeting.add(block)
                if certain[-1]:
                    ends_met.add(block)
        for loop in loops:  # the inner ones come first
            latches = [block for block in loop.members if loop.head in successors[block]]
            inner_loops = (other for other in loops if other.members < loop.members)
            is_nested = any(latches[0] in inner.members for inner in inner_loops)
            needs_none = len(latches) == 1 and latches[0] in ends_met and not is_nested
            if not meeting.isdisjoint(loop.members) and not needs_none:
                schedule.waiting_loops.add(loop)
        return schedule

    def _waiting(
        self, function: Function, loops: Sequence[Loop], successors: Edges
    ) -> tuple[set[Instruction], set[Block]]:
        body = self._bodies[function]
        calling = {block for block in body if any(map(self._is_loud_call, body[block]))}
        ordering = calling | {block for block in body if _has_own_fence(body[block])}
        fenced = set().union(*(loop.members for loop in loops if loop.members & ordering))
        in_loops = set().union(*(loop.members for loop in loops))
        polls = polling.polls(body, in_loops if function.is_kernel else body, fenced)
        waiting = calling | {poll.block for poll in polls}
        left = (loop.members for loop in loops if loop.members & waiting)
        exits = (set(successors[block]) - members for members in left for block in members)
        return polls, set().union(*exits)

    def _is_loud_call(self, operation: Operation) -> bool:
        return operation.role is WaveEffect.CALLS and operation.callee not in self._quiet

    def _effects(self, operation: Operation) -> int:
        return sum({access.effect for access in operation.accesses if access.space in self._spaces})

    def _quiet_functions(self) -> set[Value]:
        """A quiet function never meets, polls or touches LDS, nor calls one that does."""
        callers: dict[Value | None, list[Function]] = {}
        loud: list[Value | None] = []
        for function, body in self._bodies.items():
            for operation in chain.from_iterable(body.values()):
                shares = self._effects(operation) or polling.sees_others(operation)
                if operation.role is WaveEffect.CALLS and operation.callee in self._bodies:
                    callers.setdefault(operation.callee, []).append(function)
                elif operation.role is not WaveEffect.NONE or shares:
                    loud.append(function)
        return set[Value](self._bodies) - graphs.closure(loud, callers)

    def _pending_at_entry(self, function: Function, successors: Edges) -> dict[Block, int]:
        """Returns the kinds of LDS access since the last barrier. A meeting does not clear them
        beyond its own block, as other lanes may have gone round it."""
        body = self._bodies[function]
        entry = next(iter(body))
        pending = {entry: 0 if function.is_kernel else _ALL}
        changed = [entry]
        while changed:
            block = changed.pop()
            after = self._pending_after(body[block], pending[block])
            for successor in successors[block]:
                if pending.get(successor) != after | pending.get(successor, 0):
                    pending[successor] = after | pending.get(successor, 0)
                    changed.append(successor)
        return pending

    def _pending_after(self, operations: Sequence[Operation], pending: int) -> int:
        for operation in operations:
            if operation.role is WaveEffect.BARRIER:
                pending = 0
            elif self._is_loud_call(operation):
                pending = _ALL
            pending |= self._effects(operation)
        return pending

    def _plan_block(
        self, operations: Sequence[Operation], pending: int, schedule: Schedule
    ) -> list[bool]:
        """Returns, for each place where the wave may meet, whether it is sure to."""
        certain = []
        for index, operation in enumerate(operations):
            effects = self._effects(operation)
            conflicts = any(pending & _CONFLICTS[kind] for kind in _CONFLICTS if kind & effects)
            is_surely_lds = any(access.space == Space.LDS for access in operation.accesses)
            orders = operation.role is WaveEffect.ORDERS and not _is_at_barrier(operations, index)
            if orders or (conflicts and is_surely_lds):
                schedule.meets.add(operation.instruction)
            meets_by_itself = operation.role in (WaveEffect.MEETS, WaveEffect.BARRIER)
            if meets_by_itself or operation.instruction in schedule.meets:
                certain.append(True)
                pending = 0
            elif conflicts:
                schedule.meets_if_lds.add(operation.instruction)
                certain.append(False)
            elif self._is_loud_call(operation):
                certain.append(False)
                pending = _ALL
            pending |= effects
        return certain


def _has_own_fence(operations: Sequence[Operation]) -> bool:
    fences = (index for index, item in enumerate(operations) if item.opcode == Opcode.FENCE)
    return not all(_is_at_barrier(operations, index) for index in fences)


def _is_at_barrier(operations: Sequence[Operation], index: int) -> bool:
    """The two fences of `__syncthreads` are at its barrier."""
    around = operations[max(index - 1, 0) : index + 2]
    return not operations[index].accesses and any(
        near.role is WaveEffect.BARRIER for near in around
    )
