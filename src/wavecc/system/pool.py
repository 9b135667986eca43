"""Running coroutines whose steps are child processes, a limited number at a time.

asyncio would do this, but importing it takes longer than all our other start-up work together.
Threads would rule out forking workers.
"""

import contextlib
import functools
import pickle
import select
import sys
import time
import types
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from wavecc.system.process import Child, Exit, become

if TYPE_CHECKING:  # a command that starts no process does not load it
    from wavecc.system.job_slots import JobSlots

T = TypeVar("T")

USUAL_JOB = 400 << 20  # the memory of a front end with rocPRIM
_TICK_MILLISECONDS = 20
_Condition = Callable[[], bool]


@types.coroutine
def until(condition: _Condition) -> Generator[_Condition, None, None]:
    yield condition


class Task(Generic[T]):
    def __init__(self, coroutine: Coroutine[Any, Any, T], rank: tuple[int, ...]) -> None:
        self.coroutine = coroutine
        self.rank = rank  # when a slot is free, the lowest rank gets it
        self.can_resume: _Condition = lambda: True
        self.outcome: list[T] = []

    async def result(self) -> T:
        await until(lambda: bool(self.outcome))
        return self.outcome[0]


class Pool:
    def __init__(
        self, slots: int | None, environ: Mapping[str, str] = {}, shares_cpus: bool = False
    ) -> None:
        self._asked_slots = slots
        self._sharing = (environ, shares_cpus)
        self._job_slots: JobSlots | None = None
        self._cleanups = contextlib.ExitStack()
        self._needs: dict[Child, int] = {}  # the memory that each may come to take
        self._room: int | None = None  # for one more, as last worked out
        self._is_held_back = False
        self._tasks: list[Task[Any]] = []
        self._running: dict[Child, list[Exit]] = {}
        self._aside: dict[Child, list[Exit]] = {}  # they take no slot
        self._awaited: set[int] = set()  # the descriptors that have nothing to read yet
        self._current_rank: tuple[int, ...] = ()
        self._spawned = 0
        self._sleepers = 0

    @functools.cached_property
    def slots(self) -> int:
        """The default is one for each CPU. A command that starts no process never counts them."""
        from wavecc.system import cpus

        return self._asked_slots or cpus.count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanups:
            self.cancel(list(self._tasks))
        self._job_slots = None

    def complete(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine, and those that it spawns, until it returns."""
        main = self.spawn(coroutine)
        while not main.outcome:
            self._room, self._is_held_back = None, False
            ready = [task for task in self._tasks if task.can_resume()]
            if ready:
                self._resume(min(ready, key=lambda task: task.rank))
            else:
                self._wait_for_children()
        return main.outcome[0]

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> Task[T]:
        """Start a task that ranks after its parent and its elder siblings."""
        self._spawned += 1
        task = Task(coroutine, (*self._current_rank, self._spawned))
        self._tasks.append(task)
        return task

    async def all(
        self,
        coroutines: Sequence[Coroutine[Any, Any, T]],
        until: Callable[[T], bool] = lambda _: False,
    ) -> list[T]:
        """Runs them side by side. Returns the results in order, up to one that `until` accepts."""
        tasks, results = [*map(self.spawn, coroutines)], list[T]()
        try:
            for task in tasks:
                results.append(await task.result())
                if until(results[-1]):
                    break
        finally:
            self.cancel(tasks)
        return results

    def cancel(self, tasks: Sequence[Task[Any]]) -> None:
        """End the tasks that are still running, and their processes."""
        for task in tasks:
            if task in self._tasks:
                self._tasks.remove(task)
                task.coroutine.close()

    async def free_slot(self, need: int = USUAL_JOB) -> None:
        """Wait until a process may start. The slot stays free until this task next waits."""
        await until(lambda: self._may_start(need))

    async def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._sleepers += 1
        try:
            await until(lambda: time.monotonic() >= deadline)
        finally:
            self._sleepers -= 1

    async def readable(self, descriptor: int) -> None:
        self._awaited.add(descriptor)
        try:
            await until(lambda: descriptor not in self._awaited)
        finally:
            self._awaited.discard(descriptor)

    async def run(self, argv: Sequence[str], variables: Mapping[str, str]) -> Exit:
        return await self._fork(lambda: become(argv, variables), USUAL_JOB)

    async def call(self, function: Callable[[], T], need: int = 0) -> tuple[Exit, T | None]:
        """Call a function in a fresh worker. Its result is None if the worker died."""
        done = await self._fork(function, need or USUAL_JOB)
        return done, pickle.loads(done.result) if done.ok else None

    async def call_aside(self, function: Callable[[], T]) -> tuple[Exit, T | None]:
        """Does what `call` does, for a worker that mostly waits, and so needs no slot."""
        done = await self._attend(Child(function), self._aside)
        return done, pickle.loads(done.result) if done.ok else None

    def _may_start(self, need: int) -> bool:
        """One job always may, or nothing would get done."""
        if len(self._running) >= self.slots:
            return False
        if self._room is None:
            from wavecc.system import job_slots

            self._job_slots = self._job_slots or job_slots.opened(*self._sharing, self._cleanups)
            is_granted = self._job_slots.grant(len(self._running) + 1)
            self._room = self._free_memory() if is_granted and self._running else 0
        may_start = not self._running or need <= self._room
        self._is_held_back |= not may_start
        return may_start

    def _free_memory(self) -> int:
        from wavecc.system import memory

        if (available := memory.available()) is None:
            return sys.maxsize
        growth = (self._needs[child] - memory.resident(child.pid) for child in self._running)
        return available - sum(max(size, 0) for size in growth)

    async def _fork(self, body: Callable[[], object], need: int) -> Exit:
        if not self._may_start(need):
            await self.free_slot(need)
        child = Child(body)
        self._needs[child], self._room = need, None
        try:
            return await self._attend(child, self._running)
        finally:
            del self._needs[child]

    async def _attend(self, child: Child, among: dict[Child, list[Exit]]) -> Exit:
        done = among[child] = []
        try:
            await until(lambda: bool(done))
        finally:
            if among.pop(child, None) is not None:
                child.kill()
        return done[0]

    def _resume(self, task: Task[Any]) -> None:
        self._current_rank = task.rank
        try:
            task.can_resume = task.coroutine.send(None)
        except StopIteration as stop:
            task.outcome.append(stop.value)
            self._tasks.remove(task)

    def _wait_for_children(self) -> None:
        by_pipe = {child.lifeline: child for child in (*self._running, *self._aside)}
        if self._job_slots:
            self._job_slots.keep(len(self._running))
        poll = select.poll()
        for pipe in (*by_pipe, *self._awaited):
            poll.register(pipe, select.POLLIN)
        for pipe, _ in poll.poll(
            _TICK_MILLISECONDS if self._sleepers or self._is_held_back else None
        ):
            self._awaited.discard(pipe)
            if child := by_pipe.get(pipe):
                done = child.wait()
                (self._aside if child in self._aside else self._running).pop(child).append(done)
