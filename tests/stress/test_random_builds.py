"""Random flags, targets, edits and states of the cache, against plain clang and the simulator."""

import os
import random

import mishaps
import pytest
from edited_program import EditedProgram
from harness import ROOT, Workspace

SEEDS, BUILDS = range(int(os.environ.get("STRESS_SEEDS", "12"))), 5
TARGETS = ["gfx906", "gfx90a:xnack+", "gfx942", "gfx950", "gfx1030", "gfx1031", "gfx11-generic"]
TARGETS += ["gfx1100", "gfx1101", "gfx1201"]
# Of each row, one or none.
CLANGS = [
    ["-O0", "-O1", "-O2", "-Os"],
    ["-g", "-gline-tables-only"],
    ["-ffast-math", "-ffp-contract=off", "-munsafe-fp-atomics"],
    ["-std=c++20", "-fno-exceptions", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"],
    ["--offload-compress", "-mcode-object-version=6", "-ffunction-sections"],
    ["--gpu-max-threads-per-block=256", "-fgpu-inline-threshold=0", "-fno-unroll-loops"],
]
OURS = [
    [f"--gpu-lds={each}" for each in ("auto", "module", "pointer", "table", "clone")],
    [f"--gpu-inline-profile={each}" for each in ("tuned-2019", "legacy", "all")],
    ["--gpu-settings=settings.toml", "--gpu-max-threads-per-block=auto", "-fgpu-rdc"],
]
SETTINGS = 'format = 1\n[[kernel]]\nmatch = "k1*"\ninline = 0\nmax-threads-per-block = 64\n'


def some_of(rows, rng):
    return [rng.choice(row) for row in rows if rng.random() < 0.3]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_of_builds(tmp_path, seed):
    rng, folder = random.Random(seed), tmp_path / "café crème"
    folder.mkdir()
    work, flags = Workspace(folder, folder / "cache"), []
    header = ("-nogpuinc", "-isystem", f"{ROOT}/tests/inputs/light") if seed % 3 else ()
    program = EditedProgram(work, rng, kernels=rng.choice([2, 20, 40]))
    work.write("settings.toml", SETTINGS)
    targets = rng.sample(TARGETS, 3)
    for _ in range(BUILDS):
        program.edit()
        flags = some_of(CLANGS, rng) if rng.random() < 0.4 else flags
        if mishap := rng.choice([mishaps.damage, mishaps.remove_a_kind, None, None]):
            mishap(folder / "cache", rng)
        chosen = rng.sample(targets, rng.randint(1, 3))
        argv = (*header, *flags, f"--offload-arch={','.join(chosen)}", "a.hip")
        state = {"WAVECC_JOBS": rng.randint(1, 4), "WAVECC_CACHE": "on"}
        state |= rng.choice([{}, {}, {"WAVECC_CACHE": "read-only"}, {"WAVECC_CACHE_SIZE": "200K"}])
        work.run("wavecc", *argv, "-c", "-o", "cached.o", **state)
        work.run("wavecc", *argv, "-c", "-o", "fresh.o", WAVECC_CACHE="off")
        assert (work / "cached.o").read_bytes() == (work / "fresh.o").read_bytes(), argv
        work.run("wavetool", "compare", "--", *argv)
        tuning = some_of(OURS, rng) if "-ffunction-sections" not in flags else []
        simulated = (*header, *flags, *tuning, f"--offload-arch={chosen[0]}", "--gpu-simulate")
        work.run("wavecc", *simulated, "a.hip", **state)
        # The simulator reserves far more address space than it touches.
        assert work.run("prlimit", "--data=unlimited", "./a.out").stdout == program.output(), (
            simulated
        )
