"""Each command leaves a short record of its journal in the cache, for `wavetool timings`."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wavecc.cache import TIMINGS, Entry, Store, digest_of
from wavecc.engine.journal import CACHE, HEADERS_READ, KERNELS, Event, Verdict
from wavecc.errors import Declined
from wavecc.system import process, supervisor

FORMAT = 2

# With these, a record grows only with the number of sources and targets.
_MOST_JOBS, _MOST_NAMES, _MOST_PASSES, _MOST_CHARACTERS = 200, 16, 200, 1000
_OF_PASSES = (Verdict.HIT, Verdict.MISSED, Verdict.BYPASSED)


# A unit's source, first kernel and target, the number of its other kernels, and its CPU seconds.
_Unit = tuple[str, str, str, int, float]


class Job(NamedTuple):
    source: str
    target: str
    step: str
    start: float  # in seconds after the command's own
    seconds: float
    cpu_seconds: float


class Pass(NamedTuple):
    source: str
    verdict: str
    cause: str


class Loss(NamedTuple):
    source: str
    step: str  # the one that was left out or fell back. It is empty if that was all of the command
    why: str  # its name in `Why`
    subject: str
    detail: str
    header: str


class Record(NamedTuple):
    folder: str
    sources: Sequence[str]
    builder: str  # the run of make or its like that has started the command, if one has
    start: float
    seconds: float
    own_cpu_seconds: float
    other_cpu_seconds: float  # of the processes that are no job
    units: Sequence[int]  # how many were reused, and of how many
    remote: Mapping[str, int]  # what was done with the remote cache
    jobs: Sequence[Job]
    passes: Sequence[Pass]
    losses: Sequence[Loss]
    headers: Sequence[tuple[str, float]]
    kernels: Sequence[_Unit]

    @staticmethod
    def of(entry: Entry | None) -> "Record | None":
        if (
            not entry
            or entry.fields[:1] != [FORMAT]
            or len(entry.fields) != len(Record._fields) + 1
        ):
            return None
        record = Record(*entry.fields[1:])
        return record._replace(
            jobs=[*map(Job._make, record.jobs)],
            passes=[*map(Pass._make, record.passes)],
            losses=[*map(Loss._make, record.losses)],
        )


class Recorder:
    def __init__(self) -> None:
        self._start = time.time()
        self._events: list[tuple[float, Event]] = []

    def listen(self, event: Event) -> None:
        self._events.append((time.time() - self._start, event))

    def save(self, store: Store, sources: Sequence[str], purpose: object) -> None:
        """The record replaces the last one of these sources with an equal `purpose`."""
        folder, events = os.getcwd(), [event for _, event in self._events]
        jobs, used = self._jobs(), os.times()
        of_children = used.children_user + used.children_system
        counts = [event.facts for event in events if event.verdict is Verdict.UNITS_REUSED]
        passes = [_pass(x) for x in events if x.step == CACHE and x.verdict in _OF_PASSES]
        record = Record(
            folder=folder,
            sources=sources[:_MOST_PASSES],
            builder=process.outermost_builder(),
            start=self._start,
            seconds=time.time() - self._start,
            own_cpu_seconds=supervisor.cpu_seconds(),
            other_cpu_seconds=max(of_children - sum(job.cpu_seconds for job in jobs), 0),
            units=[sum(facts[name] for facts in counts) for name in ("reused", "units")],
            remote=next((x.facts for x in events if x.verdict is Verdict.TRANSFERRED), {}),
            jobs=jobs,
            passes=passes[:_MOST_PASSES],
            losses=[*dict.fromkeys(_losses(events))][:_MOST_PASSES],
            headers=_headers(events),
            kernels=_kernels(events),
        )
        key = digest_of(repr((folder, sources, purpose)).encode())
        store.put(TIMINGS, key, Entry([FORMAT, *record]))

    def _jobs(self) -> list[Job]:
        """Past the limit, the jobs of one step are summed."""
        jobs: dict[object, Job] = {}
        for end, (source, target, step, verdict, facts, _) in self._events:
            if verdict in (Verdict.DONE, Verdict.FAILED) and (cpu := facts["cpu_seconds"]):
                seconds = facts.get("wall_seconds", cpu)
                key = len(jobs) if len(jobs) < _MOST_JOBS else (source, target, step)
                job = Job(source, target, step, end - seconds, seconds, cpu)
                if first := jobs.get(key):
                    job = first._replace(cpu_seconds=first.cpu_seconds + cpu)
                jobs[key] = job
        return [*jobs.values()]


def _pass(event: Event) -> Pass:
    cause = str(event.facts.get("cause") or event.facts.get("why", ""))
    return Pass(event.source, event.verdict.name.lower(), cause[:_MOST_CHARACTERS])


def _losses(events: Iterable[Event]) -> Iterable[Loss]:
    for event in events:
        if isinstance(why := event.facts.get("why"), Declined):
            texts = (why.subject, why.detail, event.facts.get("header", ""))
            step = event.step if event.target else ""
            yield Loss(event.source, step, why.why.name, *(x[:_MOST_CHARACTERS] for x in texts))


def _headers(events: Iterable[Event]) -> list[tuple[str, float]]:
    seconds: Counter[str] = Counter()
    for event in events:
        if event.step == HEADERS_READ:
            seconds.update(event.facts["seconds"])
    return [*seconds.most_common(_MOST_NAMES)]


def _kernels(events: Iterable[Event]) -> list[_Unit]:
    units = (
        (event.source, symbol[:_MOST_CHARACTERS], event.target, others, seconds)
        for event in events
        if event.step == KERNELS
        for symbol, others, seconds in event.facts["seconds"]
    )
    return sorted(units, key=lambda unit: -unit[-1])[:_MOST_NAMES]
