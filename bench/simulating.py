"""Run two kernels in the simulator, on one core and on all, and say how fast they went."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from wavecc.tool import output

TARGETS = ("gfx90a", "gfx1100")
GOALS = {"saxpy": 50e6, "reduction": 2e6}  # work-items a second on one core


def rates(program: Path, target: str, threads: int) -> dict[str, float]:
    environ = {"WAVECC_SIMULATE_TARGET": target, "WAVECC_SIMULATE_THREADS": str(threads)}
    done = subprocess.run([program], env=environ, capture_output=True, text=True, check=True)
    return {name: float(rate) for name, rate in map(str.split, done.stdout.splitlines())}


def main() -> int:
    cores, rows, is_met = len(os.sched_getaffinity(0)), [], True
    with tempfile.TemporaryDirectory() as scratch:
        program, source = Path(scratch, "program"), Path(__file__).with_suffix(".hip")
        flags = ("--gpu-simulate", f"--offload-arch={','.join(TARGETS)}", source, "-o", program)
        subprocess.run([Path(sys.executable).with_name("wavecc"), *flags], check=True)
        for target in TARGETS:
            alone, together = (rates(program, target, each) for each in (1, cores))
            for name, goal in GOALS.items():
                figures = (f"{each / 1e6:.1f}" for each in (alone[name], together[name], goal))
                rows.append((name, target, *figures))
                is_met &= alone[name] >= goal
    print("Millions of work-items a second")
    headings = ("Kernel", "Target", "One core", f"{cores} cores", "Goal for one")
    output.print_table(headings, rows, numbers=headings[2:])
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
