"""`build.py FOLDER TARGETS` builds what `run.sh` runs on an NVIDIA GPU, and puts that beside it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import wavecc.tool
from wavecc.settings import knobs

HERE = Path(__file__).parent
SOURCES = {
    "selftest": Path(wavecc.tool.__file__).with_name("selftest.hip"),
    "timing": HERE / "timing.cu",
}

if __name__ == "__main__":
    folder, targets = Path(sys.argv[1]), sys.argv[2]
    folder.mkdir(parents=True, exist_ok=True)
    compiler = Path(sys.executable).with_name("wavec++")
    # With the PTX, the driver can also run them on a newer GPU.
    common = (compiler, "-O3", f"--offload-arch={targets}", "--cuda-include-ptx=all", "-x", "cuda")
    for name, source in SOURCES.items():
        for build in ("clang", *knobs.PROFILES):
            flags = [f"--gpu-inline-profile={build}"] * (build in knobs.PROFILES)
            environ = {**os.environ, "WAVECC_PASSTHROUGH": str(int(not flags))}
            argv = (*common, *flags, source, "-o", folder / f"{name}-{build}")
            subprocess.run(argv, env=environ, check=True)
    shutil.copy(HERE / "run.sh", folder)
