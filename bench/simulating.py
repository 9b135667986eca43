"""Run two kernels in the simulator, on one core and on all, and say how fast they went."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from wavecc.tool import output

TARGETS = ("gfx90a", "gfx1100")
GOALS = {"saxpy": 50e6, "reduction": 2e6}  # work-items a second on one core
MOST_SLOWDOWN = 5  # from the checks for races


def rates(program: Path, target: str, threads: int, races: int = 0) -> dict[str, float]:
    variables = {"TARGET": target, "THREADS": threads, "RACES": races}
    environ = {f"WAVECC_SIMULATE_{name}": str(value) for name, value in variables.items()}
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
            checked = rates(program, target, 1, races=1)
            for name, goal in GOALS.items():
                measured = (alone[name], together[name], goal, checked[name])
                slowdown = alone[name] / checked[name]
                figures = (f"{rate / 1e6:.1f}" for rate in measured)
                rows.append((name, target, *figures, f"{slowdown:.1f}"))
                is_met &= alone[name] >= goal and slowdown <= MOST_SLOWDOWN
    print("Millions of work-items a second")
    headings = ("Kernel", "Target", "One core", f"{cores} cores", "Goal", "Races on", "Slowdown")
    output.print_table(headings, rows, numbers=headings[2:])
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
