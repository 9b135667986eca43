"""Summing up the records of a build."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc import remote
from wavecc.engine.journal import CACHE, HEADER, PLAIN_CLANG, SHARED_FRONT_END
from wavecc.engine.recording import Job, Loss, Record
from wavecc.errors import Declined, Why
from wavecc.timings import cures
from wavecc.timings.builds import whole_path

OURSELVES, OTHER, BY_CLANG = "wavecc itself", "other programs", "whole commands by clang"

_LOST = {
    "": "everything",
    CACHE: "cache",
    HEADER: "precompiled header",
    SHARED_FRONT_END: "shared front end",
    PLAIN_CLANG: "back end",
    "lld alone": "back end",
    "waits for the bundle": "parallel host",
}


class Stage(NamedTuple):
    stage: str
    target: str
    cpu_seconds: float


class File(NamedTuple):
    file: str
    cpu_seconds: float


class Header(NamedTuple):
    header: str
    cpu_seconds: float  # with all that it includes
    files: int


class Kernel(NamedTuple):
    symbol: str
    target: str
    file: str
    others: int  # in its unit, whose time this is
    cpu_seconds: float


class Miss(NamedTuple):
    cause: str
    passes: int
    files: int


class Cost(NamedTuple):
    cause: str  # a flag, or a sentence
    files: int
    lost: list[str]
    cure: str


class Summary(NamedTuple):
    """Each list has the largest first."""

    commands: int
    start: float
    seconds: float
    cpu_seconds: float
    passes: Mapping[str, int]
    units: Mapping[str, int]
    remote: Mapping[str, int]
    stages: list[Stage]
    files: list[File]
    headers: list[Header]
    kernels: list[Kernel]
    misses: list[Miss]
    costs: list[Cost]


def of(records: Sequence[Record]) -> Summary:
    by_stage: dict[tuple[str, str], float] = defaultdict(float)
    by_file: dict[str, float] = defaultdict(float)
    for record in records:
        for job in _all_work(record):
            by_stage[job.step, job.target] += job.cpu_seconds
            by_file[whole_path(record, job.source)] += job.cpu_seconds
    verdicts = Counter(x.verdict for record in records for x in record.passes)
    reused, units = (sum(record.units[n] for record in records) for n in (0, 1))
    stages = (Stage(*key, seconds) for key, seconds in by_stage.items() if seconds)
    return Summary(
        commands=len(records),
        start=records[0].start,
        seconds=max(record.start + record.seconds for record in records) - records[0].start,
        cpu_seconds=sum(by_stage.values()),
        passes={verdict: verdicts[verdict] for verdict in ("hit", "missed", "bypassed")},
        units={"hit": reused, "missed": units - reused},
        remote={x: sum(record.remote.get(x, 0) for record in records) for x in remote.COUNTS},
        stages=sorted(stages, key=lambda stage: -stage.cpu_seconds),
        files=sorted(map(File._make, by_file.items()), key=lambda file: -file.cpu_seconds),
        headers=sorted(_headers(records), key=lambda header: -header.cpu_seconds),
        kernels=sorted(_kernels(records), key=lambda kernel: -kernel.cpu_seconds),
        misses=sorted(_misses(records), key=lambda miss: (-miss.passes, miss.cause)),
        costs=sorted(_costs(records), key=lambda cost: (-cost.files, cost)),
    )


def _all_work(record: Record) -> Iterator[Job]:
    """The sources of a command share what belongs to none of them."""
    yield from record.jobs
    other = BY_CLANG if any(not loss.step for loss in record.losses) else OTHER
    for step, seconds in ((OURSELVES, record.own_cpu_seconds), (other, record.other_cpu_seconds)):
        for source in record.sources:
            yield Job(source, "", step, 0, 0, seconds / len(record.sources))


def _headers(records: Sequence[Record]) -> Iterator[Header]:
    times: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for number, record in enumerate(records):
        for path, seconds in record.headers:
            times[whole_path(record, path)].append((number, seconds))
    for path, pairs in times.items():
        yield Header(path, sum(seconds for _, seconds in pairs), len(dict(pairs)))


def _kernels(records: Sequence[Record]) -> Iterator[Kernel]:
    for record in records:
        for source, symbol, target, others, seconds in record.kernels:
            yield Kernel(symbol, target, whole_path(record, source), others, seconds)


def _misses(records: Sequence[Record]) -> Iterator[Miss]:
    sources: dict[str, list[str]] = defaultdict(list)
    for record in records:
        for source, verdict, cause in record.passes:
            if verdict != "hit":
                sources[cause].append(whole_path(record, source))
    return (Miss(cause, len(paths), len(set(paths))) for cause, paths in sources.items())


def _costs(records: Sequence[Record]) -> Iterator[Cost]:
    sources: dict[tuple[str, str], set[str]] = defaultdict(set)
    losses: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record in records:
        for loss in record.losses:
            if described := _described(loss):
                named = [loss.source] if loss.source else record.sources
                sources[described].update(whole_path(record, source) for source in named)
                losses[described].add(_LOST.get(loss.step, _LOST[CACHE]))
    for (cause, cure), paths in sources.items():
        yield Cost(cause, len(paths), sorted(losses[cause, cure]), cure)


def _described(loss: Loss) -> tuple[str, str] | None:
    """Returns the cause and the cure. Another wavecc may have other reasons."""
    if loss.why not in Why.__members__:
        return None
    subject = "the file" if loss.subject and loss.subject == loss.source else loss.subject
    why = Declined(Why[loss.why], subject.partition("\n")[0], loss.detail)
    if not (cure := cures.of(why)):
        return None
    if loss.why in cures.OF_FLAGS.split():
        return why.subject, cure
    cause = f"{loss.header}: {why}" if loss.header else why.reason
    if why.detail and why.detail not in cause:
        cause += f" (in {why.detail})"
    return cause, cure
