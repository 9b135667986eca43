"""Compile our corpus under each inlining profile, and say what it made and what that cost."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from measure import cost_of

from wavecc.cache import PASSES, UNITS
from wavecc.settings.knobs import PROFILES
from wavecc.tool import output
from wavecc.toolchain import llvm_install

TARGET = "gfx90a"
ROUNDS = int(os.environ.get("ROUNDS", "3"))
MOST_OVERHEAD = 1.2

BIN, ROOT = Path(sys.executable).parent, Path(__file__).parent.parent
ROCPRIM = [ROOT / "bench/sorting.hip", ROOT / "tests/inputs/corpus/primitives.hip"]
FOLDERS = ("bench/project", "tests/inputs/corpus", "tests/inputs/cases")
LEFT_OUT = {*ROCPRIM, ROOT / "tests/inputs/cases/lds_overflow.hip"}  # the last must fail
OTHERS = sorted({path for each in FOLDERS for path in (ROOT / each).glob("*.hip")} - LEFT_OUT)
HEADINGS = ("Profile", "Calls left", "Scratch", "Spills", "Mean waves", "Code", "CPU", "Ratio")


def printed(*argv: object) -> str:
    return subprocess.run(list(map(str, argv)), capture_output=True, text=True, check=True).stdout


def compile_all(
    sources: Sequence[Path], folder: Path, rounds: int, environ: Mapping[str, str]
) -> dict[str, float]:
    """Each file's median, summed. The profiles take turns, so any drift of the machine hits all."""
    total = dict.fromkeys(PROFILES, 0.0)
    for source in sources:
        times: dict[str, list[float]] = {profile: [] for profile in PROFILES}
        for profile in [*PROFILES] * rounds:
            (folder / profile).mkdir(exist_ok=True, parents=True)
            flags = (f"--offload-arch={TARGET}", f"--gpu-inline-profile={profile}", "-w", "-c")
            argv = (str(BIN / "wavecc"), *flags, str(source), f"-o{folder / profile / source.stem}")
            for kind in (PASSES, UNITS):  # or each later round would be a hit
                shutil.rmtree(f"{environ['WAVECC_CACHE_DIR']}/{kind}", ignore_errors=True)
            times[profile].append(cost_of(argv, environ).cpu)
        for profile, seconds in times.items():
            total[profile] += statistics.median(seconds)
        print(".", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return total


def resources(folder: Path, objdump: str) -> tuple[str, ...]:
    objects = sorted(folder.iterdir())
    kernels = json.loads(printed(BIN / "wavetool", "report", "--json", *objects))["kernels"]
    printed(BIN / "wavetool", "extract", *objects, "-o", folder / "code")
    listing = printed(objdump, "-dt", *(folder / "code").iterdir())
    # From the symbols, as the report leaves out the functions that stay calls.
    code = sum(int(size, 16) for size in re.findall(r" F \.text\t(\w+)", listing))
    return (
        str(listing.count("s_swappc")),
        output.size(sum(each["scratch"] for each in kernels)),
        str(sum(each["vgpr_spills"] + each["sgpr_spills"] for each in kernels)),
        f"{statistics.mean(each['occupancy'] for each in kernels):.2f}",
        output.size(code),
    )


def table(title: str, sources: Sequence[Path], folder: Path, environ: Mapping[str, str]) -> float:
    """Returns the worst ratio to the default's CPU."""
    objdump = llvm_install.find(environ).tool("llvm-objdump")
    if not objdump:
        raise SystemExit("error: this LLVM has no llvm-objdump, with which calls are counted")
    cpu = compile_all(sources, folder, ROUNDS, environ)
    rows = [
        (name, *resources(folder / name, objdump), f"{time:.1f} s", f"{time / cpu['llvm']:.2f}")
        for name, time in cpu.items()
    ]
    print(f"{title}: {len(sources)} files for {TARGET}")
    output.print_table(HEADINGS, rows, numbers=HEADINGS[1:])
    return max(cpu.values()) / cpu["llvm"]


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        environ = {**os.environ, "WAVECC_CACHE_DIR": f"{scratch}/cache"}
        compile_all([ROCPRIM[1], OTHERS[0]], Path(scratch, "warming"), 1, environ)
        table("Our own kernels", OTHERS, Path(scratch, "others"), environ)
        worst = table("rocPRIM", ROCPRIM, Path(scratch, "rocprim"), environ)
    print(f"A profile costs at most {worst:.2f} times the default's CPU (goal: {MOST_OVERHEAD})")
    return 0 if worst <= MOST_OVERHEAD else 1


if __name__ == "__main__":
    sys.exit(main())
