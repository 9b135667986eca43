"""What happened to each job. `-v` prints it, and `wavetool compare` reads it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from wavecc.system import quoting
from wavecc.system.pool import Pool
from wavecc.system.process import Exit

if TYPE_CHECKING:  # a compile with no cluster does not import it
    from wavecc.cluster.dispatcher import Dispatcher

BACK_END = "back end"
CLUSTER = "cluster"
CACHE = "cache"
HEADER = "precompiled header"
PLAIN_CLANG = "plain clang"

Meter = Callable[[str, int, int], None]  # a target, and how many of its units are done, of how many


def no_meter(*_: object) -> None:
    pass


class Event(NamedTuple):
    source: str
    target: str
    step: str
    outcome: str
    argv: tuple[str, ...] = ()

    def render(self, program: str) -> str:
        subject = ", ".join(filter(None, (self.source, self.target)))
        parts = filter(None, (program, subject, self.step, self.outcome))
        line = quoting.one_line(": ".join(parts)) + "\n"
        return line + (quoting.quote_sparingly(self.argv) + "\n" if self.argv else "")


class Journal(NamedTuple):
    """Runs and records the steps for one source and target."""

    pool: Pool
    listener: Callable[[Event], None]
    source: str
    target: str = ""
    meter: Meter = no_meter
    dispatcher: "Dispatcher | None" = None
    scratch: str = ""  # for the programs' own temporary files, which then go with ours

    def advance(self, units_done: int, units: int) -> None:
        self.meter(self.target, units_done, units)

    def about(self, target: str) -> "Journal":
        return self._replace(target=target)

    def note(self, step: str, outcome: str, argv: tuple[str, ...] = ()) -> None:
        self.listener(Event(self.source, self.target, step, outcome, argv))

    def finished(self, step: str, done: Exit, argv: Sequence[str] = ()) -> None:
        verdict = "done" if done.ok else f"failed ({done.describe()})"
        outcome = f"{verdict}, {done.cpu_seconds:.2f} s CPU"
        self.listener(Event(self.source, self.target, step, outcome, tuple(argv)))

    async def run(
        self, step: str, argv: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> Exit:
        place = {"TMPDIR": self.scratch} if self.scratch else {}
        done = await self.pool.run(argv, {**place, **(variables or {})})
        self.finished(step, done, argv)
        return done
