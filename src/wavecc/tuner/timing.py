"""Ranking by the user's benchmark.

Each rival is first run a few times. The best of many always looks good, so one that leads must
then beat the holder in fresh runs, in which the two take turns.
"""

import math
import os
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wavecc.engine import Blob, Result
from wavecc.engine.core import Work
from wavecc.errors import WaveccError
from wavecc.tuner import Clock, findings
from wavecc.tuner.benchmark import Benchmark, RunFailed
from wavecc.tuner.builds import BuildFailed, SideBuilder
from wavecc.tuner.findings import Finding

LEAST_RUNS = 4  # with fewer, no outcome is unlikely enough

_LEAST_GAIN, _MOST_CHANCE, _DUELS = 0.01, 0.001, 2
_SLOWEST_FACTOR, _PATIENCE_SECONDS = 10, 10

Entries = Sequence[Finding]


class OutOfTime(Exception):
    pass


class Timings(NamedTuple):
    """The timings of a search that was cut short still count while all of this is the same."""

    benchmark: object
    settings: bytes
    code: object
    program: str


class Referee:
    def __init__(
        self,
        benchmark: Benchmark,
        builder: SideBuilder,
        settings: bytes,
        work: Work,
        code: object,
        clock: Clock,
    ) -> None:
        self.disqualified: list[str] = []
        self.has_built_rival = False
        self._benchmark = benchmark
        self._builder = builder
        self._settings = settings
        self._work = work
        self._clock = clock
        way = (benchmark.command, benchmark.runs, benchmark.pattern, benchmark.higher_is_better)
        self._key = Timings(way, settings, code, "")
        self._known: dict[str, list[float] | None] = {}
        self._built: str | None = None
        self._limit: float | None = None

    def warm_up(self) -> None:
        """It also recalls the timings of a search that was cut short."""
        try:
            self._run([])
        except RunFailed as error:
            message = f"the command of --measure fails before any tuning: {error.message}"
            raise WaveccError(message, *error.notes) from None
        self._key = self._key._replace(
            program=Blob.of(self._builder.asked.output or os.devnull).digest
        )
        if kept := self._work.recall(self._key):
            self._known = kept.value

    def forget(self) -> None:
        """After a whole search, the next one is to measure afresh."""
        self._work.remember(self._key, Result({}))

    def choose(self, holder: Entries, rivals: Sequence[Entries]) -> tuple[int, str] | None:
        """The winner's number and its evidence."""
        if not rivals:
            return None
        mark = statistics.median(self._screen(holder, math.inf) or self._unsteady())
        screened = ((self._screen(each, mark), number) for number, each in enumerate(rivals))
        leaders = sorted((statistics.median(costs), n) for costs, n in screened if costs)
        for cost, number in leaders[:_DUELS]:
            costs = self._duel(holder, rivals[number]) if _gains(mark, cost) else None
            if costs and is_beyond_noise(costs[::2], costs[1::2]):
                return number, self._evidence(costs[::2], costs[1::2])
        return None

    def _screen(self, entries: Entries, mark: float) -> list[float] | None:
        def more(costs: list[float]) -> list[float]:
            is_done = len(costs) >= self._benchmark.runs or (len(costs) > 1 and min(costs) >= mark)
            return self._step([] if is_done else [entries])

        return self._gathered(_name(entries), entries, more)

    def _duel(self, holder: Entries, rival: Entries) -> list[float] | None:
        """The holder's costs and the rival's, by turns."""
        name, total = f"{_name(holder)} against {_name(rival)}", 4 * self._benchmark.runs
        if len(costs := self._known.get(name) or []) == total:
            del costs[-2:]  # no winner goes untried, as the benchmark may have changed since

        def more(costs: list[float]) -> list[float]:
            order = -1 if len(costs) % 4 else 1
            turns = (holder, rival)[::order] if len(costs) < total else ()
            return self._step(turns)[::order]

        return self._gathered(name, rival, more)

    def _gathered(
        self, name: str, tried: Entries, more: Callable[[list[float]], list[float]]
    ) -> list[float] | None:
        """None if it is disqualified. Each step is saved, as one can take long."""
        costs = self._known.setdefault(name, [])
        try:
            while costs is not None and (new := more(costs)):
                costs += new
                self._work.remember(self._key, Result(self._known))
        except (RunFailed, BuildFailed) as error:
            if not tried:
                self._unsteady(error)
            self._known[name] = None
            row, settings = tried[-1].before, ", ".join(tried[-1].lines)
            self.disqualified.append(f"{settings} for {row.name} is disqualified: {error}")
        return self._known[name]

    def _step(self, turns: Sequence[Entries]) -> list[float]:
        if turns and self._clock.has_run_out():
            raise OutOfTime
        return [*map(self._run, turns)]

    def _unsteady(self, cause: WaveccError | None = None) -> list[float]:
        message = "the command of --measure fails with settings under which it passed before"
        raise WaveccError(message, *((cause.message, *cause.notes) if cause else ()))

    def _run(self, entries: Entries) -> float:
        """Its cost, of which less is better."""
        if self._built != (name := _name(entries)):
            self._built, self.has_built_rival = None, self.has_built_rival or bool(entries)
            self._builder.make_output(findings.appended(self._settings, entries))
            self._built = name
        figure, seconds = self._benchmark.run(self._limit)
        self._limit = self._limit or _SLOWEST_FACTOR * seconds + _PATIENCE_SECONDS
        return 1 / figure if self._benchmark.higher_is_better else figure

    def _evidence(self, before: Sequence[float], after: Sequence[float]) -> str:
        power = -1 if self._benchmark.higher_is_better else 1
        shown = "{:.6g}" if self._benchmark.pattern else "{:.4g} s"
        old, new = (shown.format(statistics.median(each) ** power) for each in (before, after))
        return f"measured: {old} -> {new}, as medians of {len(after)} runs each"


def is_beyond_noise(before: Sequence[float], after: Sequence[float]) -> bool:
    """By the Mann-Whitney test, which assumes nothing of how the noise is spread."""
    pairs = len(before) * len(after)
    upsets = sum((new > old) + (new == old) / 2 for old in before for new in after)
    by_chance = statistics.NormalDist(
        pairs / 2, math.sqrt(pairs * (len(before) + len(after) + 1) / 12)
    )
    is_clear = by_chance.cdf(upsets + 0.5) <= _MOST_CHANCE
    return is_clear and _gains(statistics.median(before), statistics.median(after))


def _gains(before: float, after: float) -> bool:
    return after <= before * (1 - _LEAST_GAIN)


def _name(entries: Entries) -> str:
    return repr([(each.before.symbol, each.before.target, each.settings) for each in entries])
