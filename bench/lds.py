"""What each strategy for LDS makes of our cases, and how its cost grows with a module."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

from measure import cost_of
from profiles import BIN, ROOT, TARGET, printed

from wavecc.settings import knobs
from wavecc.tool import output
from wavecc.toolchain import llvm_install

STRATEGIES = knobs.BY_NAME[knobs.LDS].words
SIZES, MOST_GROWTH, ROUNDS = (100, 1000), 12, 3


def compile_argv(source: Path, strategy: str, made: Path) -> list[str]:
    flags = (f"--offload-arch={TARGET}", f"--gpu-lds={strategy}", "-c")
    return [str(BIN / "wavecc"), *flags, str(source), "-o", str(made)]


def resources(source: Path, strategy: str, folder: Path) -> tuple[str, ...]:
    made, code = folder / "a.o", folder / f"{source.stem}-{strategy}"
    printed(*compile_argv(source, strategy, made))
    kernels = json.loads(printed(BIN / "wavetool", "report", "--json", made))["kernels"]
    printed(BIN / "wavetool", "extract", made, "-o", code)
    symbols = printed(llvm_install.find(os.environ).tool("llvm-objdump"), "-t", *code.iterdir())
    return (
        *(", ".join(str(each[field]) for each in kernels) for field in ("lds", "occupancy")),
        str(sum(int(size, 16) for size in re.findall(r" F \.text\t(\w+)", symbols))),
    )


def many(count: int) -> str:
    """Each kernel calls three helpers from all over the file, and each helper has a variable."""
    lines = ["#include <hip/hip_runtime.h>"]
    for n in range(count):
        lines.append(
            f"__device__ __noinline__ int f{n}(int i) "
            f"{{ __shared__ volatile int v[{4 + n % 9}]; v[i] = {n}; return v[i / 2]; }}"
        )
    for n in range(count):
        called = " + ".join(f"f{(n * step + step) % count}(*x)" for step in (1, 37, 91))
        lines.append(f"__global__ void k{n}(int *x) {{ *x = {called}; }}")
    return "\n".join(lines)


def least_cpu(argv: list[str]) -> float:
    environ = {**os.environ, "WAVECC_CACHE": "off"}
    return min(cost_of(argv, environ).cpu for _ in range(ROUNDS))


def growth(strategy: str, folder: Path) -> tuple[list[float], list[float]]:
    """The CPU of the whole compile and of the lowering alone, for each size."""
    passes = {knobs.LLVM: "amdgpu-lower-module-lds", knobs.POINTER: "lds-pointer,lds-module"}
    alone = [str(BIN / "wavetool"), "opt", "--json", "-p", passes.get(strategy, f"lds-{strategy}")]
    return (
        [least_cpu(compile_argv(folder / f"{n}.hip", strategy, folder / "a.o")) for n in SIZES],
        [least_cpu([*alone, str(folder / f"{n}.bc")]) for n in SIZES],
    )


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cases = [ROOT / f"tests/inputs/cases/lds_{name}.hip" for name in ("helpers", "indirect")]
        rows = [(x.name, each, *resources(x, each, folder)) for x in cases for each in STRATEGIES]
        output.print_table(("File", "Strategy", "LDS bytes", "Waves", "Code"), rows, ("Code",))
        for count in SIZES:
            source = folder / f"{count}.hip"
            source.write_text(many(count))
            argv = compile_argv(source, knobs.LLVM, source.with_suffix(".bc"))
            printed(*argv, "--cuda-device-only", "-emit-llvm")
        costs = {each: growth(each, folder) for each in STRATEGIES}
    rows = [
        (name, *(x for a, b in pairs for x in (f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}")))
        for name, pairs in costs.items()
    ]
    print("CPU seconds for 100 and for 1,000 kernels and variables")
    headings = ("Compile 100", "1,000", "Ratio", "Pass 100", "1,000", "Ratio")
    output.print_table(("Strategy", *headings), rows, numbers=headings)
    worst = max(b / a for name in STRATEGIES if name != knobs.LLVM for a, b in costs[name])
    return 0 if worst <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
