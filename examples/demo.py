"""Build histogram.hip for several GPUs, list what the program holds, and run it on the CPU."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

SOURCE = "examples/histogram.hip"
PROGRAM = Path("build/histogram")
TARGETS = "gfx90a:xnack+,gfx942,gfx1030,gfx1100"


def run(*argv: str) -> int:
    print(f"\n$ {shlex.join(argv)}", flush=True)
    beside_python = Path(sys.executable).parent / argv[0]
    return subprocess.call([beside_python if beside_python.exists() else argv[0], *argv[1:]])


def main() -> int:
    PROGRAM.parent.mkdir(exist_ok=True)
    arguments = ["-O3", f"--offload-arch={TARGETS}", SOURCE, "-o", str(PROGRAM)]
    for remark in ("", ", now that HIP's headers are precompiled"):
        start = time.perf_counter()
        if status := run("wavecc", *arguments):
            return status
        print(f"Compiled and linked in {time.perf_counter() - start:.1f} s{remark}")
    simulated = f"{PROGRAM}-simulated"
    return (
        run("wavetool", "report", str(PROGRAM))
        or run(str(PROGRAM))
        or run("wavecc", "--gpu-simulate", *arguments[:-1], simulated)
        or run(simulated)
    )


if __name__ == "__main__":
    sys.exit(main())
