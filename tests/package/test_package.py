"""The layers of the package, and what a compile loads as it starts."""

import ast
import graphlib
import re
import sys
import time
from itertools import chain

import pytest
from harness import KERNEL, ROOT, wait_until

from wavecc.llvm import library

# A package may import only those that stand after it.
LAYERS = """tool checkup compare isa
timings explain tuner driver planner build clang_driver request report plan cluster engine remote
cache simulate backend passes frontend observe llvm toolchain binary settings targets system
clang_options own_warnings errors own_programs"""
HEAVY = {"rattler", "rich", "elftools", "msgpack", "asyncio", "argparse", "subprocess", "tempfile"}
HEAVY |= {"dask", "distributed", "obstore"}


def imported_by(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{each.name}" for each in node.names]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []


def test_imports_point_one_way():
    order = LAYERS.split()
    for path in ROOT.glob("src/wavecc/*/**/*.py"):
        layer = path.relative_to(ROOT / "src/wavecc").parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            for name in imported_by(node):
                if name.startswith("wavecc.") and name != "wavecc.__version__":
                    assert name.split(".")[1] in order[order.index(layer) :], path


def test_no_modules_import_each_other():
    """Not even inside a function."""
    graph = {}
    for path in ROOT.glob("src/wavecc/**/*.py"):
        names = [*chain(*map(imported_by, ast.walk(ast.parse(path.read_text()))))]
        module = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
        graph[module] = {*names, *(each.rpartition(".")[0] for each in names)}
    assert "wavecc.errors" in graph["wavecc.driver.main"]
    graphlib.TopologicalSorter(graph).prepare()


def test_only_those_functions_of_libllvm_are_declared_that_we_call():
    source = "".join(each.read_text() for each in ROOT.glob("src/wavecc/**/*.py"))
    unused = library._SIGNATURES.keys() - re.findall(r"(?:api|self)\.(\w+)", source)
    assert [each for each in unused if not each.startswith(("Initialize", "IsA"))] == []


@pytest.mark.small_sdk
def test_a_compile_imports_nothing_heavy(work):
    work.write("a.hip", KERNEL)
    argv = ("wavecc", "--offload-arch=gfx90a", "-c", "a.hip")
    said = work.run(*argv, PYTHONPROFILEIMPORTTIME=1).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in said.splitlines()}
    assert "wavecc" in imported
    assert not imported & HEAVY


def test_a_hit_loads_few_of_our_modules(work):
    work.write("a.hip", KERNEL + "void launch() { kernel<<<1, 64>>>(nullptr); }")
    argv = ("wavecc", "--offload-arch=gfx90a,gfx1100", "-MD", "-c", "a.hip")
    work.run(*argv)
    said = work.run(*argv, PYTHONPROFILEIMPORTTIME=1, WAVECC_JOURNAL=work.new_journal()).stderr
    assert work.journal.where("cache").column("verdict") == ["hit"] * 3
    assert 0 < len(set(re.findall(r"(?m)\| +(wavecc\b.*)", said))) <= 70


@pytest.mark.parametrize("flag", ["-###", "--version", "-c"])
def test_libllvm_is_loaded_only_for_work_that_is_not_cached(work, flag):
    work.write("a.hip", KERNEL)
    wait_until(lambda: time.time() > (work / "a.hip").stat().st_ctime + 0.05)
    work.run("wavecc", "--offload-arch=gfx90a", "-c", "a.hip")
    script = """import os, sys
from wavecc.request import WAVECC
from wavecc.driver import main
assert main.main(WAVECC, sys.argv[1:], os.environ) == 0
print(open("/proc/self/maps").read())"""
    maps = work.run(sys.executable, "-c", script, "--offload-arch=gfx90a", flag, "a.hip").stdout
    assert "libc.so" in maps
    assert "libLLVM" not in maps
