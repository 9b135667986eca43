"""One run of the user's benchmark."""

import contextlib
import math
import os
import re
import select
import signal
import subprocess
import time
from typing import NamedTuple

from wavecc import system
from wavecc.binary import printable
from wavecc.errors import WaveccError

_TAIL_BYTES = 1 << 20  # of its output, in which the figure is looked for


class RunFailed(WaveccError):
    pass


class Benchmark(NamedTuple):
    command: str  # for the shell
    runs: int
    pattern: re.Pattern[str] | None = None  # finds its figure; with none, its wall time counts
    higher_is_better: bool = False

    def run(self, limit: float | None) -> tuple[float, float]:
        """Its figure, and the seconds that it took."""
        with open(system.memory_file("output"), "w+b") as output:
            start = time.perf_counter()
            status = self._wait(output.fileno(), limit)
            seconds = time.perf_counter() - start
            output.seek(max(output.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            text = output.read().decode(errors="replace")
        if status:
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise RunFailed(f"it ends with {how}", *_last_lines(text))
        return (self._figure(self.pattern, text) if self.pattern else seconds), seconds

    def _wait(self, output: int, limit: float | None) -> int:
        child = subprocess.Popen(
            self.command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:  # Popen's own wait with a limit polls, which would blur the time
            with open(system.process_handle(child.pid)) as ended:
                if not select.select([ended], [], [], limit)[0]:
                    raise RunFailed(f"it does not end in {limit:.0f} s")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        return child.returncode

    def _figure(self, pattern: re.Pattern[str], text: str) -> float:
        *_, found = None, *pattern.finditer(text)
        with contextlib.suppress(ValueError):
            figure = float(found[min(pattern.groups, 1)] or "") if found else math.nan
            if 0 < figure < math.inf:
                return figure
        raise RunFailed("--figure finds no positive number in its output", *_last_lines(text))


def _last_lines(text: str) -> list[str]:
    return [printable(each[:300]) for each in text.splitlines()[-5:]]
