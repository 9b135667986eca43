"""Build with and without a Dask cluster on loopback, and project the times to larger ones."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from editing import TARGETS
from measure import Cost, cost_of

from wavecc.tool import output

GOAL = 0.6
TINY_UNITS, RUNS = 40, 3
JOBS_PER_UNIT = 2  # one optimises it, and one generates its code
BUILDER_CORES, FILES, CLUSTERS = 32, 500, (8, 64, 512)

_IDLE_SECONDS = 10
_BIN = Path(sys.executable).parent
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster(NamedTuple):
    address: str
    scheduler: int
    workers: Sequence[int]
    idling: tuple[float, float] = (0, 0)  # the CPU that those take in a second with nothing to do

    def cpu(self) -> tuple[float, float]:
        """So far, less what they would have taken anyway."""
        totals = zip((cpu_of(self.scheduler), cpu_of(*self.workers)), self.idling, strict=True)
        scheduler, workers = (total - rate * time.monotonic() for total, rate in totals)
        return scheduler, workers


class Build(NamedTuple):
    client: Cost
    scheduler: float  # CPU seconds
    workers: float
    journal: list[dict[str, Any]]
    made: bytes

    @property
    def jobs_sent(self) -> int:
        return sum(event["verdict"] == "done_remotely" for event in self.journal)


@contextlib.contextmanager
def started(folder: Path) -> Iterator[Cluster]:
    """One worker for each core."""
    file, count = folder / "scheduler.json", len(os.sched_getaffinity(0))
    commands = [
        ("scheduler", "--port", "0"),
        *[("worker", "--no-nanny", "--nthreads", "1")] * count,
    ]
    with open(folder / "log", "wb") as log:
        argvs = ([_BIN / "dask", *x, *_LOOPBACK, "--scheduler-file", file] for x in commands)
        children = [subprocess.Popen(each, stderr=log, cwd=folder) for each in argvs]
    try:
        while (folder / "log").read_text().count("Registered to") < count:
            if any(each.poll() is not None for each in children):
                raise SystemExit(f"error: Dask does not start:\n{(folder / 'log').read_text()}")
            time.sleep(0.1)
        scheduler, *workers = (each.pid for each in children)
        cluster = Cluster(json.loads(file.read_text())["address"], scheduler, workers)
        time.sleep(2)
        before = cluster.cpu()
        time.sleep(_IDLE_SECONDS)
        rates = ((b - a) / _IDLE_SECONDS for a, b in zip(before, cluster.cpu(), strict=True))
        yield cluster._replace(idling=tuple(rates))
    finally:
        for each in children:
            each.kill()
            each.wait()


def cpu_of(*pids: int) -> float:
    """With that of their children that have ended."""
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in pids)
    return sum(int(x) for each in stats for x in each[11:15]) / os.sysconf("SC_CLK_TCK")


def build(flags: Sequence[str], cluster: Cluster, **variables: str) -> Build:
    """From an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        environ = {**os.environ, "WAVECC_CACHE_DIR": folder, "WAVECC_CLUSTER": "off", **variables}
        environ["WAVECC_JOURNAL"] = journal = f"{folder}/journal"
        argv = [str(_BIN / "wavecc"), "-O3", *flags, "-c", "-o", f"{folder}/out.o"]
        before = cluster.cpu()
        cost = cost_of(argv, environ)
        spent = (b - a for a, b in zip(before, cluster.cpu(), strict=True))
        events = [*map(json.loads, Path(journal).read_text().splitlines())]
        return Build(cost, *spent, events, Path(argv[-1]).read_bytes())


def added_by(cluster: Cluster, units: int, folder: Path) -> list[float]:
    """Medians of the client's, the scheduler's and the workers' CPU, and of the wall time."""
    source, settings, samples = folder / "tiny.hip", folder / "tiny.toml", []
    entries = (f'[[kernel]]\nmatch = "k{n}"\nunroll = {301 + n}\n' for n in range(units))
    settings.write_text("format = 1\n" + "".join(entries))
    flags = ("--offload-arch=gfx90a", f"--gpu-settings={settings}", str(source))
    for run in range(RUNS):
        kernels = (f"__global__ void k{n}(int *x) {{ *x = {run}{units}; }}\n" for n in range(units))
        source.write_text("#include <hip/hip_runtime.h>\n" + "".join(kernels))
        near = build(flags, cluster)
        far = build(flags, cluster, WAVECC_CLUSTER=cluster.address, WAVECC_CLUSTER_MIN_SIZE="0")
        if far.made != near.made:
            raise SystemExit("error: the cluster's object differs from the local one")
        if far.jobs_sent != JOBS_PER_UNIT * units:
            raise SystemExit(f"error: the cluster did {far.jobs_sent} jobs for {units} units")
        client, wall = far.client.cpu - near.client.cpu, far.client.wall - near.client.wall
        samples.append((client, far.scheduler, far.workers, wall))
    return [*map(statistics.median, zip(*samples, strict=True))]


def library(far: Build, cores: int) -> tuple[float, str]:
    bounds = {
        "the builder's front ends": far.client.cpu / BUILDER_CORES,
        "the cluster's cores": far.workers / cores,
        "the scheduler's one thread": far.scheduler,
    }
    return max((FILES * seconds, name) for name, seconds in bounds.items())


def main() -> int:
    flags = (f"--offload-arch={','.join(TARGETS)}", str(Path(__file__).with_name("sorting.hip")))
    with tempfile.TemporaryDirectory() as folder, started(Path(folder)) as cluster:
        near = build(flags, cluster)
        far = build(flags, cluster, WAVECC_CLUSTER=cluster.address)
        one, many = (added_by(cluster, n, Path(folder)) for n in (1, TINY_UNITS + 1))
    share, sent = far.client.cpu / near.client.cpu, far.jobs_sent
    print(f"sorting.hip for {', '.join(TARGETS)}, with {sent} jobs sent: seconds")
    names = ("Client's CPU", "Scheduler's", "Workers'", "Wall")
    rows = {
        "Local": (near.client.cpu, 0, 0, near.client.wall),
        "With the cluster": (far.client.cpu, far.scheduler, far.workers, far.client.wall),
        "Added by a compile's first unit": one,
        "Added by each further one": [(b - a) / TINY_UNITS for a, b in zip(one, many, strict=True)],
    }
    table = [(case, *(f"{each:.3f}" for each in row)) for case, row in rows.items()]
    output.print_table(("Case", *names), table, numbers=names)
    print(f"The client keeps {share:.2f} of the local CPU (goal: at most {GOAL})")
    if far.made != near.made:
        print("The objects differ")
        return 1
    print(
        f"\nA projection, not a measurement: wall seconds with a builder of {BUILDER_CORES} cores"
    )
    bounds = {cores: library(far, cores) for cores in CLUSTERS}
    table = [(str(cores), f"{seconds:.0f}", why) for cores, (seconds, why) in bounds.items()]
    output.print_table(("Cores", f"{FILES} files", "Limited by"), table)
    print(f"The builder alone: {FILES * near.client.cpu / BUILDER_CORES:.0f} for {FILES} files")
    return 0 if share <= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
