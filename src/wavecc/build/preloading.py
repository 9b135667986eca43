"""Building one of our C libraries with the toolchain's clang, and holding it for the loader."""

import os
from collections.abc import Sequence

from wavecc import system
from wavecc.system import files, process
from wavecc.toolchain.llvm_install import Llvm

_COMPILE = ("--target=x86_64-linux-gnu", "-O2", "-fPIC", "-w", "-c")


def build(llvm: Llvm, source: str, folder: str, *flags: str) -> bytes:
    compiled, linked = f"{folder}/library.o", f"{folder}/library.so"
    for argv in (
        (llvm.clang, *_COMPILE, *flags, source, "-o", compiled),
        (llvm.lld, "-flavor", "gnu", "-shared", compiled, "-o", linked),
    ):
        if not (done := process.run(argv, {})).ok:
            raise done.error(f"building {source}")
    return files.read(linked)


def in_memory(name: str, code: bytes) -> int:
    """No folder need allow programs, and LD_PRELOAD could not name one that has a space."""
    descriptor = system.memory_file(name, is_inherited=True)
    with open(descriptor, "wb", closefd=False) as file:
        file.write(code)
    return descriptor


def variables(descriptors: Sequence[int]) -> dict[str, str]:
    """Returns those that preload these libraries into a job, ahead of any that the user has."""
    paths = [f"/proc/self/fd/{descriptor}" for descriptor in descriptors]
    return {"LD_PRELOAD": " ".join([*paths, os.environ.get("LD_PRELOAD", "")]).strip()}
