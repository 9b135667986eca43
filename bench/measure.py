"""What a command costs, counting every process that it starts."""

import contextlib
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wavecc import system

_SAMPLE_SECONDS = 0.02


class Cost(NamedTuple):
    cpu: float = 0  # user + system seconds
    wall: float = 0
    memory: int = 0  # the peak of all processes' resident bytes together
    largest: int = 0  # the peak of any one process

    def then(self, later: "Cost") -> "Cost":
        peaks = map(max, self[2:], later[2:])
        return Cost(self.cpu + later.cpu, self.wall + later.wall, *peaks)


class FailedError(SystemExit):
    """A command has failed. It ends the benchmark unless that is caught."""


def cost_of(argv: Sequence[str], environ: Mapping[str, str]) -> Cost:
    """Its diagnostics show only if it fails, as ggml's warnings run to thousands of lines."""
    with tempfile.TemporaryFile("w+") as said:
        start, memory = time.perf_counter(), 0
        child = subprocess.Popen(argv, env=environ, stdout=subprocess.DEVNULL, stderr=said)
        with open(system.process_handle(child.pid)) as ended:
            while not select.select([ended], [], [], _SAMPLE_SECONDS)[0]:
                memory = max(memory, sum(_resident_bytes(child.pid)))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            said.seek(0)
            raise FailedError(f"{said.read()}error: {argv[0]} failed, so nothing is measured")
    wall = time.perf_counter() - start
    return Cost(usage.ru_utime + usage.ru_stime, wall, memory, usage.ru_maxrss * 1024)


def _resident_bytes(pid: int) -> Iterator[int]:
    """Pages that processes share count once for each, so this errs against the busier compiler."""
    with contextlib.suppress(OSError):  # it has just ended
        yield int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _resident_bytes(int(child))
