"""The allocator that front ends and workers get."""

import os
import re
from pathlib import Path

import pytest
from harness import BARE, HOME, ROOT, hooked, llvm_tool

from wavecc.build import heap
from wavecc.toolchain import llvm_install

SOURCE = '#include "bare.h"\n__global__ void kernel(int *x) { *x = 1; }\n'
# Each job and each worker says whether it has the allocator.
WATCH = """
from wavecc.backend import pipeline
from wavecc.system import pool
def say(text):
    with open("said", "a") as file: print(text, file=file)
def become(argv, variables, real=pool.become):
    if "-cc1" in argv: say(f"job with {len(variables['LD_PRELOAD'].split())} libraries")
    real(argv, variables)
def compile_module(*given, real=pipeline.compile_module):
    # The arena lies a terabyte behind the program's break.
    import ctypes
    sbrk = ctypes.CDLL(None).sbrk
    sbrk.restype = ctypes.c_void_p
    distance = next(iter(given[1].kernels())) - sbrk(0)
    say(f"worker {'with' if 1 << 39 < distance < 1 << 41 else 'without'} arena")
    return real(*given)
pool.become, pipeline.compile_module = become, compile_module
"""


@pytest.fixture
def library(work):
    (work / "heap.so").write_bytes(heap._proven(llvm_install.find({"WAVECC_HOME": HOME.root})))
    return work / "heap.so"


def test_objects_never_overlap_in_threads_or_when_room_runs_out(work, library):
    source = ROOT / "tests/inputs/programs/churn.cpp"
    work.run(llvm_tool("clang++"), "-std=c++17", "-fsized-deallocation", "-pthread", source)
    assert work.run("./a.out").stdout.split() == ["malloc", "malloc"]
    assert work.run("./a.out", LD_PRELOAD=library).stdout.split() == ["arena", "arena"]
    blocked = work.run("./a.out", "obstacle", LD_PRELOAD=library)
    assert blocked.stdout.split() == ["arena", "malloc"]
    work.run("./a.out", "reuse", LD_PRELOAD=library)
    assert "double delete" in work.run("./a.out", "twice", status=-6, LD_PRELOAD=library).stderr
    limited = ("bash", "-c", "ulimit -v 100000 -c 0; exec ./a.out hunger")
    assert "out of memory" in work.run(*limited, status=-6, LD_PRELOAD=library).stderr
    (small := work / "small.c").write_text(Path(heap.SOURCE).read_text().replace("1 << 18", "256"))
    work.run(llvm_tool("clang"), "-shared", "-fPIC", small, "-o", library)
    assert work.run("./a.out", LD_PRELOAD=library).stdout.split() == ["arena", "malloc"]


def test_it_has_every_delete_of_the_cxx_library(work, library):
    def deletes(path):
        listed = work.run(llvm_tool("llvm-nm"), "-D", "--defined-only", path).stdout
        return set(re.findall(r" (_Zd[la]\w+)", listed))

    assert deletes(library) == deletes(f"{HOME.packages}/lib/libstdc++.so.6") != set()


def said(work, *flags, first="", **variables):
    work.write("a.hip", SOURCE)
    argv = (*BARE, "--offload-arch=gfx90a", *flags, "-c", "a.hip")
    assert work.run(*hooked("wavecc", first + WATCH), *argv, **variables).stderr == ""
    return set((work / "said").read_text().splitlines())


def test_front_ends_and_workers_get_it(cold):
    assert said(cold) == {"job with 2 libraries", "worker with arena"}


def test_they_get_it_with_the_cache_off(cold):
    assert said(cold, WAVECC_CACHE="off") == {"job with 1 libraries", "worker with arena"}


def test_workers_do_without_if_the_cxx_library_was_there_first(cold):
    first = f"import ctypes; ctypes.CDLL('{HOME.packages}/lib/libstdc++.so.6')"
    assert said(cold, first=first) == {"job with 2 libraries", "worker without arena"}


def test_a_job_with_a_plugin_does_without(cold):
    cold.write("plugin.c", "int unused;")
    cold.run(llvm_tool("clang"), "-shared", "-fPIC", "plugin.c", "-o", "plugin.so")
    jobs = {line for line in said(cold, f"-fplugin={cold / 'plugin.so'}") if "job" in line}
    assert jobs == {"job with 1 libraries"}


def test_a_clang_that_fails_with_it_does_without(monkeypatch, tmp_path):
    (broken := tmp_path / "heap.c").write_text("void *_Znwm(void) { __builtin_trap(); }")
    monkeypatch.setattr(heap, "SOURCE", os.fspath(broken))
    assert heap._proven(llvm_install.find({"WAVECC_HOME": HOME.root})) == b""
