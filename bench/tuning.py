"""What a trial of `wavetool tune` costs, against compiling the template-heavy file again."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from contenders import CLANG, Contest
from editing import TARGETS

from wavecc.tool import output

SOURCE = Path(__file__).with_name("sorting.hip")
BUDGET, MOST_SHARE = "90s", 0.1


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        whole = Contest(scratch).run([str(SOURCE)], TARGETS, [CLANG])[CLANG].cpu
        tune = ("tune", "--json", f"--write={scratch}/tuned.toml", f"--budget={BUDGET}", "--")
        # The first target's kernels are the dearest.
        compile_ = ("-O3", f"--offload-arch={TARGETS[0]}", SOURCE)
        argv = (Path(sys.executable).with_name("wavetool"), *tune, *compile_)
        environ = {**os.environ, "WAVECC_CACHE_DIR": f"{scratch}/cache"}
        done = subprocess.run(argv, env=environ, stdout=subprocess.PIPE, check=True)
    costs = json.loads(done.stdout)["trial_seconds"]
    print(f"\nclang takes {whole:.1f} s of CPU for {SOURCE.name} and {', '.join(TARGETS)}")
    figures = {"Median": statistics.median, "Mean": statistics.mean, "Dearest": max}
    rows = [
        (name, f"{of(costs):.2f} s", f"{of(costs) / whole:.3f}") for name, of in figures.items()
    ]
    output.print_table((f"Of {len(costs)} trials", "CPU", f"Share (goal: {MOST_SHARE})"), rows)
    return 0 if max(costs) <= MOST_SHARE * whole else 1


if __name__ == "__main__":
    sys.exit(main())
