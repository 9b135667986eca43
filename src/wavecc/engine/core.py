"""The way of one step: look it up, wait for an equal one, run it, and keep its result."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from wavecc.cache import HEADERS, OTHERS, PASSES, UNITS, Store, history, identity, ledger, places
from wavecc.cache.history import History
from wavecc.cache.manifest import Inspector, Manifest, read
from wavecc.cache.results import Kept, Results
from wavecc.engine import SHARED, SHELVES, Result, Shelf, keys
from wavecc.engine.journal import CACHE, REMOTE_CACHE, Event, Listener, Verdict
from wavecc.errors import Declined
from wavecc.system import files
from wavecc.system.pool import Pool, until
from wavecc.system.process import Exit
from wavecc.toolchain.llvm_install import Llvm

if TYPE_CHECKING:  # only a miss loads the remote cache
    from wavecc.engine.remote import RemoteCache

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_KINDS = {Shelf.COMPILATIONS: PASSES, Shelf.UNITS: UNITS, Shelf.HEADERS: HEADERS}
_MOST_HEAD_START_SECONDS = 10


class Step(Protocol[T_co]):
    async def run(self, work: "Work") -> T_co: ...


class Cluster(Protocol):
    def takes(self, path: str) -> bool:
        """Returns whether a step on this file of IR is worth sending."""

    async def run(self, steps: Sequence[Any], work: "Work") -> Sequence[Result[Any] | Exit | None]:
        """Returns each step's result, or how it died. None is for one that must run here."""


class Engine:
    """The engine holds what the steps of one command share."""

    def __init__(self, llvm: Llvm, environ: Mapping[str, str], pool: Pool, scratch: str) -> None:
        self.llvm, self.environ, self.pool, self.scratch = llvm, environ, pool, scratch
        self.cache = places.cache(environ)
        self.private_stores = places.notes(environ)
        self.stores = [self.cache] if isinstance(self.cache, Store) else []
        self.memos = [*self.private_stores, *self.stores]  # for the digests of programs
        self.skipped = {Shelf.NOWHERE}  # nothing is looked up or kept on these shelves
        self.cluster: Cluster | None = None
        self.remote: Callable[[], RemoteCache | None] = lambda: None  # the first call connects
        # Its results then have keys of their own, as the usual ones may hold a remote store's code.
        self.runs_its_output = False
        self.inspector = Inspector()
        self.histories: dict[str, History] = {}
        self.running: dict[str, bool] = {}  # by key: whether an equal step is waiting for it
        self.finished: dict[str, Kept] = {}  # the results that are held in memory, by key

    @functools.cached_property
    def toolchain(self) -> str:
        return identity.of(self.llvm, self.memos)

    @functools.cached_property
    def with_scratch_cache(self) -> "Engine":
        """Returns an engine whose cache lasts only as long as this command."""
        own = {"WAVECC_CACHE": "", "WAVECC_CACHE_SIZE": "", "WAVECC_CACHE_DIR": f"{self.scratch}/c"}
        return Engine(self.llvm, {**self.environ, **own}, self.pool, self.scratch)

    def stores_for(self, shelf: Shelf) -> list[Store]:
        if shelf in self.skipped:
            return []
        if shelf is Shelf.PRIVATE:
            return self.private_stores
        return [*self.stores, *self.private_stores] if shelf is Shelf.ANYWHERE else self.stores


class Work(NamedTuple):
    """A step's means to ask for other steps and to run processes, for one source and target."""

    engine: Engine
    listener: Listener
    chance_failures: list[Exit]  # the running step's processes that were killed, or lacked room
    source: str = ""
    target: str = ""

    async def get(self, step: Step[T], why_uncached: Declined | None = None) -> T:
        """Returns a step's result. Given `why_uncached`, it always runs, and is not kept."""
        with contextlib.closing(Ticket(step, self, why_uncached)) as ticket:
            result: Any = ticket.look_up() or (await self.fetch([ticket]))[0]
            result = result or await ticket.wait_then_look_up()
            if not result:
                own = self._replace(chance_failures=[])
                result = await step.run(own)
                self.chance_failures.extend(own.chance_failures)
                if not own.chance_failures:
                    ticket.keep(result)
        return result  # type: ignore[no-any-return]

    def now(self, step: Step[T]) -> T:
        """Does what `get` does, for a caller that is no coroutine."""
        return self.engine.pool.complete(self.get(step))

    def recall(self, record: tuple[object, ...]) -> Result[Any] | None:
        """Returns what is kept for a step or for any other record, and runs nothing."""
        ticket = Ticket(record, self)
        if (result := ticket.look_up()) or not (remote := ticket.remote()):
            return result
        # We may be in a worker, which must neither resume the command's tasks nor take notes.
        return ticket.take((pool := Pool(1)).complete(ticket.find_in(remote, pool)))

    async def fetch(self, tickets: Sequence["Ticket"]) -> list[Result[Any] | None]:
        """Asks the remote cache for one step, or for many of one kind that are no passes."""
        if not tickets or not (remote := tickets[0].remote()):
            return [None] * len(tickets)
        if tickets[0].is_pass:
            answers = [await tickets[0].find_in(remote, self.engine.pool)]
        else:
            answers = await remote.find_units([x.remote_key for x in tickets], self.engine.pool)
            count = sum(isinstance(answer, Kept) for answer in answers)
            self.note(REMOTE_CACHE, Verdict.FETCHED, found=count, asked=len(tickets))
        return [ticket.take(answer) for ticket, answer in zip(tickets, answers, strict=True)]

    def remember(self, record: tuple[object, ...], result: Result[Any]) -> None:
        Ticket(record, self).keep(result)

    def folder_of(self, step: Step[object]) -> str:
        """Returns the folder of a step that is kept on the shelf of headers."""
        return os.path.dirname(self.engine.stores[0].path(HEADERS, Ticket(step, self).key.digest))

    async def run(self, name: str, argv: Sequence[str], variables: Mapping[str, str] = {}) -> Exit:
        """Runs a program, whose temporary files go with ours. With no name it goes unrecorded."""
        done = await self.engine.pool.run(argv, {"TMPDIR": self.engine.scratch, **variables})
        self.record(name, done, tuple(argv))
        return done

    async def call(
        self, name: str, function: Callable[[], T], memory: int = 0
    ) -> tuple[Exit, T | None]:
        """Calls a function in a worker. Its value is None if the worker died."""
        stores = self.engine.stores

        def counting_growth() -> tuple[T, int]:
            for store in stores:
                store.added = 0
            return function(), sum(store.added for store in stores)

        done, returned = await self.engine.pool.call(counting_growth, memory)
        self.record(name, done)
        value, growth = returned or (None, 0)
        for store in stores:
            store.added += growth
        return done, value

    def record(self, name: str, done: Exit, argv: tuple[str, ...] = ()) -> None:
        if done.failed_by_chance:
            self.chance_failures.append(done)
        times = {"cpu_seconds": done.cpu_seconds, "wall_seconds": done.wall_seconds}
        if name and done.ok:
            self.note(name, Verdict.DONE, argv, **times)
        elif name:
            self.note(name, Verdict.FAILED, argv, **times, how=done.describe())

    def note(self, step: str, verdict: Verdict, argv: tuple[str, ...] = (), **facts: Any) -> None:
        """Adds an event to the journal. One about the cache also counts in its statistics."""
        event = Event(self.source, self.target, step, verdict, facts, argv)
        if step.startswith(CACHE):
            if not self.history:
                return
            self.history.add_verdict(self.target + step.removeprefix(CACHE), event.outcome)
            self.engine.stores[0].counts.update(event.counts)
        self.listener(event)

    @property
    def history(self) -> History | None:
        """Returns the source's history, if compilations are kept."""
        histories, stores = self.engine.histories, self.engine.stores_for(Shelf.COMPILATIONS)
        if stores and self.source not in histories:
            histories[self.source] = history.load(stores[0], self.source)
            histories[self.source].verdicts = {}
        return histories.get(self.source)


@contextlib.contextmanager
def opened(
    llvm: Llvm, environ: Mapping[str, str], jobs: int | None, listener: Listener = lambda _: None
) -> Iterator[Work]:
    """Yields the work of one command. Without a number of `jobs`, it shares out the CPUs."""
    pool = Pool(jobs, environ, shares_cpus=jobs is None)
    with files.scratch_folder(environ) as scratch:
        engine = Engine(llvm, environ, pool, scratch)
        try:
            with pool:
                yield Work(engine, listener, [])
        finally:
            for store in engine.stores:
                for source_history in engine.histories.values():
                    source_history.save(store)
                ledger.settle(store)


class Ticket:
    """A ticket is one request for a step. It must be closed once it has had its turn."""

    def __init__(self, step: Any, work: Work, why_uncached: Declined | None = None) -> None:
        self.step, self._work, self._engine = step, work, work.engine
        self._shelf = shelf = SHELVES.get(type(step), Shelf.OTHERS)
        self._stores = stores = work.engine.stores_for(shelf)
        toolchain = work.engine.toolchain if stores else ""
        if toolchain and shelf in SHARED and work.engine.runs_its_output:
            toolchain += ", made here"
        self.key = keys.of(step, shelf, toolchain, work.engine.memos)
        self.why_uncached = why_uncached or self.key.why_uncached
        self._results = Results(stores, _KINDS.get(shelf, OTHERS), self.key.digest, self.key.roots)
        self._turn = contextlib.ExitStack()
        self.close = self._turn.close
        self._remote_cause = ""  # of its miss there
        self.is_pass = shelf is Shelf.COMPILATIONS

    def look_up(self) -> Result[Any] | None:
        """Returns the result if there is one, with its outputs written."""
        kept, inspector = self._engine.finished.get(self.key.digest), self._engine.inspector
        # Another process may have replaced the files that it names by their stamps.
        if kept and isinstance(kept.observed, Manifest) and kept.observed.is_restamped():
            kept = None
        if self.why_uncached or not (kept := kept or self._results.find(inspector)):
            return None
        return self._restore(kept)

    def remote(self) -> "RemoteCache | None":
        """Returns the remote cache, if there is one and it has such results."""
        is_shared = self._shelf in SHARED and self._stores and not self.why_uncached
        return self._engine.remote() if is_shared else None

    @functools.cached_property
    def remote_key(self) -> keys.Key:
        if not self.key.job:
            return self.key
        engine = self._engine
        return keys.of(self.step, self._shelf, engine.toolchain, engine.memos, is_remote=True)

    async def find_in(self, remote: "RemoteCache", pool: Pool) -> Kept | str:
        if self.is_pass:
            return await remote.find_pass(self.remote_key, pool)
        return (await remote.find_units([self.remote_key], pool))[0]

    def take(self, fetched: Kept | str) -> Result[Any] | None:
        """Keeps what the remote cache has given, and returns it as `look_up` would."""
        if isinstance(fetched, str):
            self._remote_cause = fetched
            return None
        if isinstance(fetched.observed, Manifest):
            self._results.keep(fetched, fetched.observed, self.key.parts.get(history.JOB, ()))
        return self._restore(fetched, origin=f" in the {REMOTE_CACHE}")

    def _restore(self, kept: Kept, origin: str = "") -> Result[Any]:
        if not kept.files:
            self._engine.finished[self.key.digest] = kept
        for path, data in zip(self.key.outputs, kept.files, strict=True):
            if data is not None:
                files.write(path, data)
        self._account(Verdict.HIT, origin=origin)
        return Result(kept.value, kept.stderr, kept.observed, was_cached=True)

    async def wait_then_look_up(self) -> Result[Any] | None:
        """Waits for any equal step, here or in another process. Returns the result that it left."""
        running, digest = self._engine.running, self.key.digest
        if self.why_uncached:
            self._account(Verdict.BYPASSED, why=self.why_uncached)
            return None
        while digest in running:
            running[digest] = True
            await until(lambda: digest not in running)
        self._begin()
        if self._claim:
            await self._engine.pool.free_slot()  # a claim is of use only to one who can start
            if holder := await self._turn.enter_context(self._claim).wait(self._engine.pool):
                self._work.note(type(self.step).__name__, Verdict.WAITED, holder=holder)
        if not (result := self.look_up()):
            self._account(Verdict.MISSED)
        return result

    def try_turn(self) -> bool:
        """Takes the turn, unless that would mean waiting."""
        if self.why_uncached:
            return True
        if self.key.digest in self._engine.running:
            return False
        self._begin()
        if self._claim and self._turn.enter_context(self._claim).take():
            self.close()
            return False
        return True

    def keep(self, result: object) -> None:
        if self.why_uncached or not isinstance(result, Result):
            return
        is_wanted_here = not self.key.outputs or self._engine.running.get(self.key.digest)
        if is_wanted_here or self._stores:
            kept = Kept(
                result.value, result.stderr, result.observed, [*map(read, self.key.outputs)]
            )
            if is_wanted_here:
                self._engine.finished[self.key.digest] = kept
            if not isinstance(result.observed, Manifest):
                self._account(Verdict.NOT_KEPT, why=result.observed)
            elif self._stores:
                self._results.keep(kept, result.observed, self.key.parts.get(history.JOB, ()))
                if (remote := self.remote()) and remote.courier.takes_entries:
                    remote.send(self.remote_key, self.is_pass, kept, result.observed)

    def _begin(self) -> None:
        self._engine.running[self.key.digest] = False
        self._turn.callback(self._engine.running.pop, self.key.digest)
        for path in self.key.outputs:  # or a file from an earlier try could pass for ours
            files.discard(path)

    @functools.cached_property
    def _claim(self) -> Any:
        """Returns the lock on this step among processes, if they could take our result."""
        from wavecc.system.claims import Claim

        stores = (store for store in self._stores if store.may_be_written())
        if not (store := next(stores, None)) or not self._engine.private_stores:
            return None
        name = f"{store.root} {self.key.digest}"
        if not self.is_pass:
            return Claim(self._engine.private_stores[0].root, name)
        # The key lacks the headers. They are likely the same only for one source at one time.
        source = os.path.abspath(self._work.source)
        return Claim(
            self._engine.private_stores[0].root, f"{name} {source}", _MOST_HEAD_START_SECONDS
        )

    def _account(self, verdict: Verdict, **facts: Any) -> None:
        """Says how a compilation has fared in the cache, and why."""
        work, label = self._work, getattr(self.step, "label", "")
        if not self.is_pass or not work.history:
            return
        name = f"{work.target} {label}".strip()
        if verdict is Verdict.MISSED:
            facts["cause"] = work.history.explain_miss(name, self.key.parts, self._results.change)
            if self._remote_cause:
                facts["cause"] += f"; in the {REMOTE_CACHE}, {self._remote_cause}"
        if not self.why_uncached:
            work.history.keys[name] = self.key.parts
        # CMake reads the target from the command that -v shows.
        is_shown = verdict is Verdict.HIT and history.SOURCE in self.key.parts
        argv = self.key.job.argv if self.key.job and is_shown else ()
        work.note(f"{CACHE} {label}".strip(), verdict, argv, **facts)
