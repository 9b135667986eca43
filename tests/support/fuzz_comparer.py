"""Fuzz the comparer's readers of host objects and DWARF: `fuzz_comparer.py FOLDER [flags]`.

An input stands for the object of the compiler that `wavetool compare --against` names. Any
exception but a `WaveccError` is a fault of ours.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris
from fuzz import mutate

with atheris.instrument_imports(include=["wavecc"]):
    from harness import BARE, Workspace

    from wavecc.compare import comparison
    from wavecc.errors import WaveccError

SOURCE = """#include "bare.h"
namespace space { struct Pair { int a; float b; }; enum Kind { ONE }; }
using space::Pair;
template <class T> __global__ void kernel(T *x) { for (int i = 0; i < x->a; ++i) x[i].b += 1; }
inline int counted() { static int calls; return ++calls; }
const char *names[] = {"one", "two"};
int launch(Pair *x, space::Kind kind) { kernel<<<1, 1>>>(x); return counted() + kind; }
"""


def build(flags):
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder), Path(folder, "cache"))
        work.compile(*BARE, *flags.split(), work.write("a.hip", SOURCE).name)
        return (work / "out.o").read_bytes()


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = [*map(build, ("-O2 -g", "-O2", "-O0 -gdwarf-4", "-O2 -g -fdebug-types-section"))]
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def compare(data):
        with contextlib.suppress(WaveccError):
            comparison.compare(seeds[0], data)

    atheris.Setup(sys.argv, compare, custom_mutator=mutate)
    atheris.Fuzz()
