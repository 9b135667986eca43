"""The programs of LLVM that CMake looks for beside a compiler, such as `llvm-ar-22.1`.

It needs them for static libraries under LTO, and to scan C++20 for modules.
"""

import os
import shutil
import sys
from typing import NoReturn

from wavecc.errors import WaveccError, render
from wavecc.execute import process
from wavecc.toolchain import llvm_install


def main() -> NoReturn:
    called = os.path.basename(sys.argv[0])
    try:
        process.become((_find(called.rpartition("-")[0]), *sys.argv[1:]), {})
    except (WaveccError, OSError) as error:
        process.show(render(called, error))
    sys.exit(1)


def _find(name: str) -> str:
    """CMake may have found us for another clang 22, on a machine where wavecc has no LLVM."""
    try:
        found = llvm_install.find(os.environ).tool(name)
    except WaveccError:
        found = None
    found = found or shutil.which(f"{name}-{llvm_install.MAJOR}") or shutil.which(name)
    if not found:
        raise WaveccError(f"cannot find {name}", "run 'wavetool setup'")
    return found
