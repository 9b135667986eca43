"""Build ten times as much of each thing that a project can have many of."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from measure import Cost, cost_of

from wavecc.tool import output

FACTOR, GOAL = 10, 12  # the rest is for noise

_WAVECC = str(Path(sys.executable).with_name("wavecc"))
# HIP's header would hide the cost of all else.
_BARE = ("-nogpuinc", "-isystem", str(Path(__file__).parent.parent / "tests/inputs/light"))
_ONE = "--offload-arch=gfx90a"
_TARGETS = (
    "gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1012 gfx1030 gfx1031 gfx1032 gfx1100 "
    "gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1200 gfx1201 gfx803"
)


def write(name: str, kernels: Sequence[int], more: str = "") -> str:
    bodies = (f"__global__ void k{n}(int *x) {{ x[threadIdx.x] *= {n}; }}\n" for n in kernels)
    Path(name).write_text(f"#include <hip/hip_runtime.h>\n{more}{''.join(bodies)}")
    return name


def kernels(count: int) -> Sequence[str]:
    return _ONE, "-c", write("a.hip", range(count))


def targets(count: int) -> Sequence[str]:
    return f"--offload-arch={','.join(_TARGETS.split()[:count])}", "-c", write("a.hip", range(50))


def headers(count: int) -> Sequence[str]:
    """In ten folders. clang itself tries each name in each, so those must not grow too."""
    for n in range(count):
        Path(f"d{n % 10}").mkdir(exist_ok=True)
        Path(f"d{n % 10}/h{n}.h").write_text(f"#pragma once\nconstexpr int c{n} = {n};\n")
    includes = "".join(f"#include <h{n}.h>\n" for n in range(count))
    return _ONE, *(f"-Id{n}" for n in range(10)), "-c", write("a.hip", [0], includes)


def files(count: int) -> Sequence[str]:
    """They are in one folder and begin with one header, so each is a candidate for sharing it."""
    Path("common.h").write_text("#pragma once\n#include <hip/hip_runtime.h>\n")
    for n in range(count):
        Path(f"f{n}.hip").write_text(f'#include "common.h"\n__global__ void k{n}() {{}}\n')
    return _ONE, "-shared", "-fPIC", *(f"f{n}.hip" for n in range(count))


def members(count: int) -> Sequence[str]:
    sources = [write(f"m{n}.hip", [n]) for n in range(count)]
    environ = {**os.environ, "WAVECC_CACHE": "off"}
    subprocess.run([_WAVECC, *_BARE, _ONE, "-fgpu-rdc", "-c", *sources], env=environ, check=True)
    subprocess.run(["ar", "rcs", "libm.a", *(f"m{n}.o" for n in range(count))], check=True)
    main = write("a.hip", [], "int main() {}\n")
    return _ONE, "-fgpu-rdc", main, "-Wl,--whole-archive", "libm.a", "-Wl,--no-whole-archive"


def entries(count: int) -> Sequence[str]:
    """One for each kernel, as the tuner writes them, with eight different values."""
    rows = (f'[[kernel]]\nmatch = "k{n}(*"\nunroll = {100 + n % 8}\n' for n in range(count))
    Path("a.toml").write_text("format = 1\n" + "".join(rows))
    return _ONE, "--gpu-settings=a.toml", "-c", write("a.hip", range(count))


CASES: dict[str, tuple[Callable[[int], Sequence[str]], int]] = {
    "Kernels": (kernels, 1000),
    "Targets": (targets, 2),
    "Headers": (headers, 1000),
    "Files": (files, 20),
    "Archive members": (members, 40),
    "Settings entries": (entries, 300),
}


def costs(prepare: Callable[[int], Sequence[str]], count: int) -> tuple[Cost, Cost]:
    """From an empty cache, and again."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        argv = (_WAVECC, *_BARE, *prepare(count), "-o", "out")
        environ = {**os.environ, "WAVECC_CACHE_DIR": f"{folder}/cache"}
        cost_of([_WAVECC, *_BARE, _ONE, "-c", write("probe.hip", [])], environ)
        return cost_of(argv, environ), cost_of(argv, environ)


def main() -> int:
    rows, worst = [], 0.0
    for name, (prepare, usual) in CASES.items():
        (cold, warm), (more, again) = costs(prepare, usual), costs(prepare, usual * FACTOR)
        pairs = ((cold.cpu, more.cpu), (warm.cpu, again.cpu))
        pairs += ((cold.largest / 2**20, more.largest / 2**20),)
        worst = max(worst, *(b / a for a, b in pairs))
        cells = (f"{a:.1f}, {b:.1f} ({b / a:.1f}x)" for a, b in pairs)
        rows.append((name, f"{usual}, {usual * FACTOR}", *cells))
    output.print_table(("Of", "Count", "CPU seconds", "Unchanged", "Largest job, MiB"), rows)
    print(f"The steepest growth is {worst:.1f} times (goal: at most {GOAL})")
    return 0 if worst <= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
