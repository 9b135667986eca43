"""Fuzz what `wavetool isa` does with a code object: `fuzz_isa.py FOLDER [libFuzzer flags]`.

Any exception but a `WaveccError` is a fault of ours.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import atheris
from fuzz import mutate

with atheris.instrument_imports(include=["wavecc"]):
    from harness import BARE, Workspace

    from wavecc.binary import Region, device_code
    from wavecc.errors import WaveccError
    from wavecc.isa import differences
    from wavecc.isa.finding import Finder
    from wavecc.toolchain import llvm_install

SOURCE = """#include "bare.h"
__device__ int table[8];
__device__ __attribute__((noinline)) int callee(int x) { return table[x - 1] + "text"[x]; }
__global__ void kernel(int *x) { int own[40]; while (*x) own[*x] = callee(own[x[1]]--); }
"""
LLVM = llvm_install.find(os.environ)


def build(target, *flags):
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder), Path(folder, "cache"))
        work.compile(*BARE, *flags, work.write("a.hip", SOURCE).name, targets=target)
        return work.payloads()[target]


def kernels(data):
    units = device_code.units(Region.of_bytes(data, "input"))
    images = [("input", image) for unit in units for image in unit.images]
    return Finder(["*"], LLVM, os.environ).kernels(images)


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = [build("gfx90a", "-O2"), build("gfx90a", "-O2", "-g"), build("gfx1200", "-O0")]
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    before = kernels(seeds[0])
    assert [len(kernel.functions) for kernel in before] == [2]

    def compare(data):
        with contextlib.suppress(WaveccError):
            list(differences.between(before, kernels(data)))

    atheris.Setup(sys.argv, compare, custom_mutator=mutate)
    atheris.Fuzz()
