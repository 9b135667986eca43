"""Compile small kernels to code objects with --genco, as a program that loads modules does."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from contenders import CLANG, WAVECC, Contest
from measure import Cost

from wavecc.cache import Store
from wavecc.engine.journal import CACHE, Event, Verdict
from wavecc.engine.recording import Recorder
from wavecc.tool import output

TARGETS, KERNELS, REPEATS = ("gfx90a",), 9, 15
KERNEL = """#include <hip/hip_runtime.h>
extern "C" __global__ void kernel(float *x, const float *y, int size) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) x[i] = x[i] * NUMBER.5f + __expf(y[i]);
}
"""


def median(costs: Iterable[Cost]) -> float:
    return statistics.median(cost.cpu for cost in costs)


def cost_of_a_record(folder: str) -> float:
    """Returns the CPU seconds in which a hit leaves its record for `wavetool timings`."""
    store, seconds = Store(f"{folder}/records", 1 << 30), []
    for _ in range(REPEATS):
        before, recorder = time.process_time(), Recorder()
        for target in ("host", *TARGETS):
            recorder.listen(Event("a.hip", target, CACHE, Verdict.HIT, {}))
        recorder.save(store, ["a.hip"], None)
        seconds.append(time.process_time() - before)
    return statistics.median(seconds)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        contest, new = Contest(scratch), []
        for number in range(KERNELS + 2):  # the second of them builds the precompiled header
            source = Path(scratch, f"kernel-{os.urandom(4).hex()}.hip")
            source.write_text(KERNEL.replace("NUMBER", str(number)))
            new.append(contest.run(["--genco", str(source)], TARGETS, (WAVECC, CLANG)))
        modes = {"--genco": ["--genco", str(source)], "-c": [str(source)]}
        repeats = [
            {mode: contest.run(argv, TARGETS, (WAVECC,))[WAVECC] for mode, argv in modes.items()}
            for _ in range(REPEATS + 1)
        ]
        record = cost_of_a_record(scratch)
    ours, clangs = (median(run[name] for run in new[2:]) for name in (WAVECC, CLANG))
    genco, compile_ = (median(run[mode] for run in repeats[1:]) for mode in modes)
    goals = (
        ("A new kernel, times less CPU than clang", clangs, ours, clangs / ours >= 2.5, ">= 2.5"),
        (
            "A repeated --genco, against a repeated -c",
            genco,
            compile_,
            genco < 1.1 * compile_,
            "<= 1.1",
        ),
        (
            "Its record for timings, against all of it",
            record,
            genco,
            record < genco / 100,
            "< 0.01",
        ),
    )
    rows = [
        (name, f"{one:.4f}", f"{other:.4f}", f"{one / other:.3f}", goal, "" if is_met else "MISSED")
        for name, one, other, is_met, goal in goals
    ]
    print(f"\nCPU seconds for {TARGETS[0]}, as medians", flush=True)
    figures = ("This", "Against", "Ratio")
    output.print_table(("Case", *figures, "Goal", ""), rows, numbers=figures)
    return int(contest.differs or any(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
