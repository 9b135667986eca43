"""`python tests/support/lds_trial.py N` runs N random programs under every strategy for LDS."""

import sys
import tempfile
from pathlib import Path

from harness import BARE, Workspace
from lds_programs import Program

from wavecc.targets import processors

STRATEGIES = ("module", "pointer", "table", "clone", "auto")
BATCH = 6
# Batches take turns.
SET_UPS = [("gfx90a", "-O3"), ("gfx950", "-O2 -g"), ("gfx1100", "-O1"), ("gfx906", "-O0")]


def write_batch(work, number):
    """Returns the arguments that build it."""
    target, flags = SET_UPS[number % len(SET_UPS)]
    limit = processors.hardware_of(target).lds_per_block
    seeds = range(number * BATCH, (number + 1) * BATCH)
    sources = [work.write(f"p{seed}.hip", Program(seed, limit).source()) for seed in seeds]
    calls = "".join(f"void run{seed}(); run{seed}(); " for seed in seeds)
    work.write("main.c++", f"int main() {{ {calls}}}\n")
    bare = (*BARE, "-w", "--gpu-simulate")
    return (*bare, f"--offload-arch={target}", *flags.split(), *sources, "main.c++")


def results(work, arguments, strategy, compiler=("wavecc",)):
    """The build also generates and links the GPU's own code."""
    work.run(*compiler, *arguments, f"--gpu-lds={strategy}")
    lines = work.run("./a.out").stdout.splitlines()
    assert len(lines) >= 2 * BATCH
    assert all(each.endswith(" 0") for each in lines), "a launch failed"
    return lines


def check_batch(work, number):
    arguments = write_batch(work, number)
    expected = results(work, arguments, "llvm")
    for strategy in STRATEGIES:
        assert results(work, arguments, strategy) == expected, f"{strategy}, batch {number}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch), Path(scratch, "cache"))
        for batch in range(-(-int(sys.argv[1]) // BATCH)):
            check_batch(workspace, batch)
            print(f"{(batch + 1) * BATCH} programs agree", flush=True)
