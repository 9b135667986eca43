"""Build histogram.hip for several GPUs, list what the program holds, and start it."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

from wavecc.binary import bundle, fat_section

SOURCE = "examples/histogram.hip"
PROGRAM = Path("build/histogram")
TARGETS = "gfx90a:xnack+,gfx942,gfx1030,gfx1100"


def main() -> int:
    PROGRAM.parent.mkdir(exist_ok=True)
    arguments = ["-O3", f"--offload-arch={TARGETS}", SOURCE, "-o", str(PROGRAM)]
    print(f"$ wavecc {shlex.join(arguments)}", flush=True)
    for cache in ("as the cache is", "again, with the headers precompiled"):
        start = time.perf_counter()
        if status := subprocess.call([Path(sys.executable).with_name("wavecc"), *arguments]):
            return status
        print(f"Compiled and linked in {time.perf_counter() - start:.1f} s ({cache})", flush=True)
    for entry in bundle.read(fat_section.read(PROGRAM.read_bytes())):
        if entry.target:
            print(f"  {entry.target:16}{len(entry.payload)} bytes of device code")
    print(f"$ {PROGRAM}", flush=True)
    return subprocess.call([PROGRAM])


if __name__ == "__main__":
    sys.exit(main())
