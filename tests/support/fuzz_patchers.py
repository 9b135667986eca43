"""Fuzz the readers of trusted bytes: `fuzz_patchers.py FOLDER [libFuzzer flags]`.

They read what LLVM or a worker has just written, or a package whose checksum was right, so they
check no bounds. They may raise on damage, but must not hang, exhaust memory or resize a file.
"""

import contextlib
import struct
import sys
import tempfile
import zlib
from pathlib import Path

import atheris
from fuzz import mutate

with atheris.instrument_imports(include=["wavecc"]):
    from harness import BARE, Workspace

    from wavecc.binary import Region, comdats, line_tables, processor_name, symbol_versions
    from wavecc.cluster import parcels
    from wavecc.engine import Output, Result
    from wavecc.errors import WaveccError

SOURCE = """#include "bare.h"
template <class T> __global__ void kernel(T *x) { *x = 1; }
template __global__ void kernel(int *);
"""
DAMAGE = (WaveccError, struct.error, LookupError, ValueError, TypeError, OverflowError, OSError)


def build(work):
    """Returns a GPU's relocatable object, a library that needs GCC 14's symbol, and a parcel."""
    argv = (*BARE, "-O2", "-g", "--offload-device-only", "--offload-arch=gfx1030", "-S")
    work.run("wavecc", *argv, work.write("a.hip", SOURCE).name, "-o", "a.s")
    work.run("wavec++", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1030", "-nogpulib", "-c", "a.s")
    work.write("new.c", "void __cxa_call_terminate() {}")
    work.write("new.map", "CXXABI_1.3.15 { __cxa_call_terminate; };")
    work.write("user.c", "void __cxa_call_terminate(); void f() { __cxa_call_terminate(); }")
    link = ("gcc", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code")
    work.run(*link, "new.c", "-Wl,--version-script=new.map", "-o", "new.so")
    work.run(*link, "user.c", "new.so", "-o", "user.so")
    parcel = parcels.pack_result(Result(("a", {1: None})), Output(str(work / "new.c")))
    return (work / "a.o").read_bytes(), (work / "user.so").read_bytes(), zlib.decompress(parcel)


def patch(path, data):
    for patcher in (
        lambda: comdats.align_alike([str(path)]),
        lambda: line_tables.replace_checksums(str(path), {"00" * 16: "11" * 16}),
        lambda: processor_name.replace(str(path), "gfx1030", "gfx1031"),
    ):
        path.write_bytes(data)
        with contextlib.suppress(*DAMAGE):
            patcher()
        assert path.stat().st_size == len(data)
    with contextlib.suppress(*DAMAGE):
        changed = symbol_versions.for_older_libstdcxx(Region.of_bytes(data, "input"))
        assert changed is None or len(changed) == len(data)
    with contextlib.suppress(*DAMAGE):
        parcels.unpack_result(zlib.compress(data, 1), Output(str(path)))


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        work = Workspace(Path(folder), Path(folder, "cache"))
        seeds = build(work)
        assert processor_name.replace(str(work / "a.o"), "gfx1030", "gfx1031")
        assert symbol_versions.for_older_libstdcxx(Region.of_bytes(seeds[1], "seed"))
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup(sys.argv, lambda data: patch(corpus / "input", data), custom_mutator=mutate)
    atheris.Fuzz()
