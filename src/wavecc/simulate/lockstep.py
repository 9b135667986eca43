"""Where the lanes of a wave must wait for each other, although the source does not say so.

On a GPU they move in step, so one lane sees what another wrote to LDS an instruction earlier.
Here each runs ahead alone. So a wave meets before each LDS access that conflicts with one since
the last barrier, at the end of each iteration of a loop in which it meets, and after a loop that
may wait for another thread.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wavecc.llvm.types import Space
from wavecc.llvm.values import Block, Function, Instruction, Opcode, Value
from wavecc.simulate import flow, polling
from wavecc.simulate.flow import Loop
from wavecc.simulate.operations import READS, UPDATES, WRITES, Operation, Role

_ALL = READS | WRITES | UPDATES
_CONFLICTS = {READS: WRITES | UPDATES, WRITES: _ALL, UPDATES: READS | WRITES}

Body = Mapping[Block, Sequence[Operation]]


class Schedule(NamedTuple):
    order: list[Block | Loop[Block]]
    meets: set[Instruction]  # the wave meets before these
    meets_if_lds: set[Instruction]  # and before these if their pointer turns out to be into LDS
    waiting_loops: set[Loop[Block]]
    polls: set[Instruction]
    exits: set[Block]  # of loops that may wait; the wave meets at their start


class Planner:
    def __init__(self, bodies: Mapping[Function, Body], generic_may_be_lds: bool) -> None:
        self._bodies = bodies
        self._spaces = (Space.LDS, Space.GENERIC) if generic_may_be_lds else (Space.LDS,)
        self._quiet = self._quiet_functions()

    def plan(self, function: Function) -> Schedule:
        body = self._bodies[function]
        successors = {block: block.successors() for block in body}
        order = flow.order(next(iter(body)), successors)
        loops = [each for each in order if isinstance(each, Loop)]
        polls, exits = self._waiting(function, loops, successors)
        schedule = Schedule(order, set(), set(), set(), polls, exits)
        meeting, ends_met = set(exits), set()
        for block, pending in self._pending_at_entry(function, successors).items():
            certain = self._plan_block(body[block], pending, schedule)
            meeting |= {block} if certain else set()
            ends_met |= {block} if certain and certain[-1] else set()
        for loop in loops:  # the inner ones come first
            latches = [each for each in loop.members if loop.head in successors[each]]
            is_nested = any(latches[0] in x.members for x in loops if x.members < loop.members)
            needs_none = len(latches) == 1 and latches[0] in ends_met and not is_nested
            if not meeting.isdisjoint(loop.members) and not needs_none:
                schedule.waiting_loops.add(loop)
        return schedule

    def _waiting(
        self,
        function: Function,
        loops: Sequence[Loop[Block]],
        successors: Mapping[Block, Sequence[Block]],
    ) -> tuple[set[Instruction], set[Block]]:
        body = self._bodies[function]
        calling = {x for x in body if any(map(self._is_loud_call, body[x]))}
        ordering = calling | {x for x, each in body.items() if _has_own_fence(each)}
        fenced = set().union(*(each.members for each in loops if each.members & ordering))
        in_loops = set().union(*(each.members for each in loops))
        polls = polling.polls(body, in_loops if function.is_kernel else body, fenced)
        waiting = calling | {each.block for each in polls}
        left = (each.members for each in loops if each.members & waiting)
        return polls, {
            x for each in left for block in each for x in successors[block] if x not in each
        }

    def _is_loud_call(self, operation: Operation) -> bool:
        return operation.role is Role.CALLS and self._may_meet(operation.callee)

    def _may_meet(self, callee: Value | None) -> bool:
        return callee not in self._quiet

    def _effects(self, operation: Operation) -> int:
        return sum({each.effect for each in operation.accesses if each.space in self._spaces})

    def _quiet_functions(self) -> set[Value]:
        """Those that never meet, poll or touch LDS, nor call one that does."""
        callers: dict[Value | None, list[Function]] = {}
        loud: list[Value | None] = []
        for function, body in self._bodies.items():
            for each in (operation for block in body.values() for operation in block):
                if each.role is Role.CALLS and each.callee in self._bodies:
                    callers.setdefault(each.callee, []).append(function)
                elif each.role is not Role.NONE or self._effects(each) or polling.sees_others(each):
                    loud.append(function)
        quiet: set[Value] = set(self._bodies)
        while loud:
            if (found := loud.pop()) in quiet:
                quiet.remove(found)
                loud += callers.get(found, ())
        return quiet

    def _pending_at_entry(
        self, function: Function, successors: Mapping[Block, Sequence[Block]]
    ) -> dict[Block, int]:
        """The kinds of LDS access since the last barrier. A meeting does not clear them beyond
        its own block, as other lanes may have gone round it."""
        body = self._bodies[function]
        entry = next(iter(body))
        transfer = {block: self._transfer(operations) for block, operations in body.items()}
        pending = {entry: 0 if function.is_kernel else _ALL}
        changed = [entry]
        while changed:
            block = changed.pop()
            after = transfer[block](pending[block])
            for each in successors[block]:
                if pending.get(each) != after | pending.get(each, 0):
                    pending[each] = after | pending.get(each, 0)
                    changed.append(each)
        return pending

    def _transfer(self, operations: Sequence[Operation]) -> Callable[[int], int]:
        kept, added = _ALL, 0
        for each in operations:
            if each.role is Role.BARRIER:
                kept = added = 0
            elif self._is_loud_call(each):
                added = _ALL
            added |= self._effects(each)
        return lambda pending: pending & kept | added

    def _plan_block(
        self, operations: Sequence[Operation], pending: int, schedule: Schedule
    ) -> list[bool]:
        """For each place where the wave may meet, whether it is sure to."""
        certain = []
        for index, each in enumerate(operations):
            effects = self._effects(each)
            conflicts = any(pending & _CONFLICTS[kind] for kind in _CONFLICTS if kind & effects)
            is_surely_lds = any(access.space == Space.LDS for access in each.accesses)
            orders = each.role is Role.ORDERS and not _is_at_barrier(operations, index)
            if orders or (conflicts and is_surely_lds):
                schedule.meets.add(each.instruction)
            if each.instruction in schedule.meets or each.role in (Role.MEETS, Role.BARRIER):
                certain.append(True)
                pending = 0
            elif conflicts:
                schedule.meets_if_lds.add(each.instruction)
                certain.append(False)
            elif self._is_loud_call(each):
                certain.append(False)
                pending = _ALL
            pending |= effects
        return certain


def _has_own_fence(operations: Sequence[Operation]) -> bool:
    fences = (index for index, each in enumerate(operations) if each.opcode == Opcode.FENCE)
    return not all(_is_at_barrier(operations, index) for index in fences)


def _is_at_barrier(operations: Sequence[Operation], index: int) -> bool:
    """As the two fences of `__syncthreads` are."""
    around = operations[max(index - 1, 0) : index + 2]
    return not operations[index].accesses and any(each.role is Role.BARRIER for each in around)
