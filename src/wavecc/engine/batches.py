"""Running many steps of the back end: several to a worker on this machine, or on the cluster."""

import contextlib
import os
import time
from collections.abc import Callable, Coroutine, Hashable, Sequence
from functools import partial
from typing import Any, Generic, Protocol, TypeVar, cast

from wavecc.engine import Blob, Output, Result
from wavecc.engine.core import Ticket, Work
from wavecc.engine.journal import BACK_END
from wavecc.errors import Declined
from wavecc.system import memory
from wavecc.system.process import Exit

T = TypeVar("T")
F = TypeVar("F")
T_co = TypeVar("T_co", covariant=True)

_SHARES_PER_SLOT = 3  # a worker takes as long to start as a small unit takes to compile
_SMALLEST_SHARE = 64 << 10  # bytes of IR
_LARGEST_SHARE = 4 << 20  # its results reach the cache only when all are done


class BackEndStep(Protocol[T_co]):
    """Such a step is a pure function of one file of IR, so any machine can run it."""

    @property
    def ir(self) -> Blob: ...

    @property
    def output(self) -> Output: ...

    @property
    def is_self_contained(self) -> bool:
        """Returns False if it also reads a file that only this machine may have."""

    def process_state(self) -> Hashable:
        """Returns what it sets for a whole process. Steps can share a worker if that is equal."""

    def compute(self, libllvm: str) -> T_co: ...

    def died(self, libllvm: str, done: Exit) -> T_co: ...


def is_sent(path: str, work: Work) -> bool:
    """Returns whether a step on this file of IR would go to the cluster."""
    return work.engine.cluster is not None and work.engine.cluster.takes(path)


class Batch(Generic[T]):
    """A batch adds the results of steps to `results`, by their numbers, as they come."""

    def __init__(
        self, results: dict[int, Result[T]], work: Work, progress: Callable[[], None] = lambda: None
    ) -> None:
        self._results, self._work, self._progress = results, work, progress
        self._libllvm = work.engine.llvm.libllvm
        self._numbers: dict[Ticket, int] = {}

    async def run(
        self, steps: Sequence[BackEndStep[Result[T] | F]], why_uncached: Declined | None = None
    ) -> F | None:
        """Runs those steps that have no result yet. Returns the first failure, if there is one."""
        missing, far, near = list[Ticket](), list[Ticket](), list[Ticket]()
        for number, step in enumerate(steps):
            if number not in self._results:
                self._numbers[ticket := Ticket(step, self._work, why_uncached)] = number
                if not self._take(ticket, ticket.look_up()):
                    missing.append(ticket)
        for ticket, fetched in zip(missing, await self._work.fetch(missing), strict=True):
            if not self._take(ticket, fetched):
                is_far = not why_uncached and is_sent(ticket.step.ir.path, self._work)
                (far if is_far and ticket.step.is_self_contained else near).append(ticket)
        failure: F | None = await self._all(near, self._remotely(far))
        return failure

    async def _remotely(self, tickets: Sequence[Ticket]) -> Any:
        """The cluster's scheduler joins equal steps itself. What it cannot do is done here."""
        cluster, left = self._work.engine.cluster, []
        answers = await cluster.run([x.step for x in tickets], self._work) if cluster else []
        for ticket, answer in zip(tickets, answers, strict=True):
            result = ticket.step.died(self._libllvm, answer) if isinstance(answer, Exit) else answer
            ticket.keep(result)
            if not self._take(ticket, result):
                left.append(ticket)
        return await self._all(left)

    async def _locally(self, share: list[Ticket]) -> Any:
        await self._work.engine.pool.free_slot()
        while share:
            with contextlib.ExitStack() as turns:
                ours = [x for x in share if turns.enter_context(contextlib.closing(x)).try_turn()]
                if not ours:
                    await share[0].wait_then_look_up()
                    ours = share[:1]
                # Another process may have finished one while we waited.
                missing = [ticket for ticket in ours if not self._take(ticket, ticket.look_up())]
                if missing and (failure := await self._compute(missing)):
                    return failure
            share = [ticket for ticket in share if ticket not in ours]
        return None

    async def _compute(self, tickets: Sequence[Ticket]) -> Any:
        in_turn = partial(_compute_in_turn, [ticket.step for ticket in tickets], self._libllvm)
        need = memory.for_back_end(tickets[0].step.ir.path)
        done, results = await self._work.call(BACK_END, in_turn, need)
        if results is None:  # the first that has written nothing was at work
            idle = (x for x in tickets if not any(map(os.path.exists, x.key.outputs)))
            tickets = [next(idle, tickets[-1])]
            results = [tickets[0].step.died(self._libllvm, done)]
        elif done.stderr and isinstance(results[0], Result):
            results[0] = results[0]._replace(stderr=done.stderr)
        for ticket, result in zip(tickets, results, strict=False):
            # We cannot tell which of them has printed something, for a hit to say it again.
            if not done.stderr and not done.failed_by_chance:
                ticket.keep(result)
            if not self._take(ticket, result):
                return result
        return None

    def _take(self, ticket: Ticket, result: object) -> bool:
        if isinstance(result, Result):
            self._results[self._numbers[ticket]] = result
            self._progress()
        return isinstance(result, Result)

    async def _all(self, tickets: Sequence[Ticket], *first: Coroutine[Any, Any, Any]) -> Any:
        pool = self._work.engine.pool
        shares = map(self._locally, _shares(tickets, pool.slots))
        return next(filter(None, await pool.all([*first, *shares], until=bool)), None)


def _shares(tickets: Sequence[Ticket], slots: int) -> list[list[Ticket]]:
    """Returns what each worker does, with the largest steps first."""
    sizes = {ticket: os.path.getsize(ticket.step.ir.path) for ticket in tickets}
    even = sum(sizes.values()) / (_SHARES_PER_SLOT * slots)
    enough = min(max(even, _SMALLEST_SHARE), _LARGEST_SHARE)
    shares: list[list[Ticket]] = []
    with_room: dict[Hashable, tuple[list[Ticket], int]] = {}
    for ticket in sorted(tickets, key=sizes.__getitem__, reverse=True):
        state = ticket.step.process_state()
        share, size = with_room.pop(state, ([], 0))
        if not share:
            shares.append(share)
        share.append(ticket)
        if (size := size + sizes[ticket]) < enough:
            with_room[state] = (share, size)
    return shares


def timed(compute: Callable[[], F]) -> F:
    """Returns what a step gives, with its time if that is a result."""
    before, result = time.process_time(), compute()
    if isinstance(result, Result):
        return cast(F, result._replace(cpu_seconds=time.process_time() - before))
    return result


def _compute_in_turn(steps: Sequence[BackEndStep[Any]], libllvm: str) -> list[Any]:
    results: list[Any] = []
    for step in steps:
        results.append(timed(partial(step.compute, libllvm)))
        if not isinstance(results[-1], Result):
            break
    return results
