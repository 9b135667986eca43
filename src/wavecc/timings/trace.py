"""A build's time line, in the trace format of Chrome that Perfetto opens."""

from collections.abc import Iterator, Sequence

from wavecc.engine.recording import Record

_MICROSECONDS = 1_000_000


def of(records: Sequence[Record]) -> dict[str, object]:
    """Each command is a process, with a thread for itself and as few as its jobs fit into."""
    events = [
        x for n, record in enumerate(records, 1) for x in _events(record, n, records[0].start)
    ]
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _events(record: Record, number: int, origin: float) -> Iterator[dict[str, object]]:
    def span(name: str, row: int, start: float, seconds: float, cpu: float) -> dict[str, object]:
        times = {"ts": record.start - origin + start, "dur": seconds}
        whole = {key: round(value * _MICROSECONDS) for key, value in times.items()}
        facts = {"cpu_seconds": cpu}
        return {"name": name, "ph": "X", "pid": number, "tid": row, **whole, "args": facts}

    name = " ".join(record.sources)
    yield {"name": "process_name", "ph": "M", "pid": number, "args": {"name": name}}
    yield span(name, 0, 0, record.seconds, record.own_cpu_seconds + record.other_cpu_seconds)
    ends: list[float] = []  # of each row's latest job
    for job in sorted(record.jobs, key=lambda job: job.start):
        row = next((row for row, end in enumerate(ends) if end <= job.start), len(ends))
        ends[row : row + 1] = [job.start + job.seconds]
        name = ", ".join(filter(None, (job.step, job.target)))
        yield span(name, row + 1, job.start, job.seconds, job.cpu_seconds)
