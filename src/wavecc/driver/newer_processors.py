"""Processors that an LLVM knows and our table does not."""

import os

from wavecc.system import process
from wavecc.targets.processors import FEATURES, Processor


def ask(clang: str, name: str) -> Processor | None:
    """We learn only its features. A pass that needs more about it refuses."""

    def knows(target_id: str) -> bool:
        flags = ("-###", "--target=amdgcn-amd-amdhsa", f"-mcpu={target_id}", "-nogpulib")
        done = process.run((clang, *flags, "-c", "-x", "c", os.devnull), {})
        if done.failed_by_chance:
            raise done.error("clang's driver")
        return done.ok

    if not knows(name):
        return None
    features = tuple(each for each in FEATURES if knows(f"{name}:{each}+"))
    return Processor(name, (), 0, features, "", name, None)
