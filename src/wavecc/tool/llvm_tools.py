"""The programs of LLVM that CMake looks for beside a compiler, such as `llvm-ar-22.1`.

It needs them for static libraries under LTO, and to scan C++20 for modules.
"""

import os
import shutil
import sys
from typing import NoReturn

from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError, render
from wavecc.system import prepare_streams, process


def main() -> NoReturn:
    called = os.path.basename(sys.argv[0])
    prepare_streams()
    try:
        name, _, version = called.rpartition("-")
        process.become((_find(name, version.partition(".")[0]), *sys.argv[1:]), {})
    except (WaveccError, OSError) as error:
        process.show(render(called, error))
    sys.exit(1)


def _find(name: str, major: str) -> str:
    """CMake may have found us for another clang, whose version is not that of our LLVM."""
    try:
        llvm = toolchain_choice.choose(os.environ).toolchain.llvm
        path = llvm.tool(name) if str(llvm.major) == major else None
    except WaveccError:
        path = None
    path = path or shutil.which(f"{name}-{major}") or shutil.which(name)
    if not path:
        raise WaveccError(f"cannot find {name}", "run 'wavetool setup'")
    return path
