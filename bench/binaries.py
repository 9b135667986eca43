"""Read a large library with wavetool, and its code objects with llvm-readelf."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from measure import Cost, cost_of

from wavecc.tool import output
from wavecc.toolchain import llvm_install
from wavecc.toolchain.setup import debian, supply

PACKAGE, DOWNLOADS = "libggml0-backend-hip", Path("build/ggml")
TARGET = "gfx90a"
RUNS = 15
MOST_SECONDS, MOST_BYTES = 2, 200 * 10**6


def debians_library() -> Path:
    if not DOWNLOADS.exists():
        DOWNLOADS.parent.mkdir(exist_ok=True)
        print(f"Fetching Debian's {PACKAGE}, which unpacks to 1.3 GB in {DOWNLOADS}", flush=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS.parent.absolute()) as work:
            for each in debian.select("", [PACKAGE], None, f"{work}/apt"):
                debian.extract(supply.download(each, work), f"{work}/tree")
            os.rename(f"{work}/tree", DOWNLOADS)
    return next(DOWNLOADS.rglob("libggml-hip.so"))


def typical(costs: Sequence[Cost]) -> Cost:
    cpu, wall, memory, *_ = zip(*costs, strict=True)
    return Cost(statistics.median(cpu), statistics.median(wall), max(memory))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", type=Path, help=f"default: that of {PACKAGE}")
    library = str(parser.parse_args().library or debians_library())
    wavetool = str(Path(sys.executable).with_name("wavetool"))
    readelf = llvm_install.find(os.environ).tool("llvm-readelf") or "llvm-readelf"
    with tempfile.TemporaryDirectory() as folder:
        extract = [wavetool, "extract", library, "--target", TARGET, "-o", folder]
        subprocess.run(extract, stdout=subprocess.DEVNULL, check=True)
        report = [wavetool, "report", library, "--target", TARGET]
        listed = json.loads(subprocess.check_output([*report, "--json", "--sort=code_bytes"]))
        kernel = listed["kernels"][len(listed["kernels"]) // 10]["name"]  # a large one
        commands = {
            "wavetool inspect": [wavetool, "inspect", library],
            "wavetool report": report,
            "wavetool report --json": [*report, "--json"],
            "wavetool isa": [wavetool, "isa", library, "--target", TARGET, "--kernel", kernel],
            "llvm-readelf --notes": [readelf, "--notes", *map(str, Path(folder).iterdir())],
        }
        rounds = [[cost_of(argv, os.environ) for argv in commands.values()] for _ in range(RUNS)]
    costs = dict(zip(commands, map(typical, zip(*rounds, strict=True)), strict=True))
    print(f"{library}, {output.size(os.path.getsize(library))}; the median of {RUNS} runs")
    rows = [
        (name, f"{cost.cpu:.2f} s", f"{cost.wall:.2f} s", f"{cost.memory / 2**20:.0f} MiB")
        for name, cost in costs.items()
    ]
    output.print_table(("", "CPU", "Wall", "Peak memory"), rows)
    inspect, table, as_json, isa, peer = costs.values()
    goals = {
        f"inspect takes under {MOST_SECONDS} s": inspect.wall < MOST_SECONDS,
        f"inspect takes under {MOST_BYTES // 10**6} MB": inspect.memory < MOST_BYTES,
        "report beats llvm-readelf": max(table.wall, as_json.wall) < peer.wall,
        "isa shows one kernel in under 1 s": isa.wall < 1,
    }
    for goal, is_met in goals.items():
        print(f"{goal}: {'yes' if is_met else 'NO'}")
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
