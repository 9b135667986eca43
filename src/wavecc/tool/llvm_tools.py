"""The programs of LLVM that CMake looks for beside a compiler, such as `llvm-ar-22.1`.

It needs them for static libraries under LTO, and to scan C++20 for modules.
"""

import os
import shutil
import sys
from typing import NoReturn

from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError, render
from wavecc.request import build_system_headers, options
from wavecc.system import prepare_streams, process


def main() -> NoReturn:
    called = os.path.basename(sys.argv[0])
    prepare_streams()
    try:
        name, _, version = called.rpartition("-")
        words = _for_scanner(sys.argv[1:]) if name == "clang-scan-deps" else sys.argv[1:]
        process.become((_find(name, version.partition(".")[0]), *words), {})
    except (WaveccError, OSError) as error:
        process.show(render(called, error))
    sys.exit(1)


def _for_scanner(words: list[str]) -> list[str]:
    """It gets the compiler's command, and could not read our stand-in for a precompiled header."""
    if "--" not in words or "-include-pch" not in words:
        return words
    start = words.index("--") + 1
    kept = build_system_headers.without_precompiled(options.scan(words[start:]), is_for_gpu=False)
    return [*words[:start], *(word for argument in kept for word in argument.words)]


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
