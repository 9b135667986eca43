"""The package as a whole: how it installs, and what it imports."""

import ast
import graphlib
import inspect
import os
import re
import runpy
import shutil
import sys
import time
from itertools import chain

import pytest
from harness import KERNEL, PROGRAM, ROOT, RUNTIME, long, wait_until

from wavecc.llvm import library

# A package may import only those that stand after it.
LAYERS = """tool checkup compare
explain tuner driver planner clang_driver request report build plan cluster cache
simulate backend passes frontend observe llvm toolchain binary settings targets system
own_warnings spelling errors own_programs"""
HEAVY = {"rattler", "rich", "elftools", "msgpack", "asyncio", "argparse", "subprocess", "tempfile"}
HEAVY |= {"dask", "distributed"}
OLDEST_PYTHON = ROOT / ".venv/oldest-python/bin/python"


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


def test_a_compile_imports_nothing_heavy(work):
    work.write("a.hip", KERNEL)
    argv = ("wavecc", "--offload-arch=gfx90a", "-c", "a.hip")
    said = work.run(*argv, PYTHONPROFILEIMPORTTIME=1).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in said.splitlines()}
    assert "wavecc" in imported
    assert not imported & HEAVY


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


def test_the_benchmarks_use_only_names_that_exist(monkeypatch):
    """They are too slow to run here, and would rot unseen."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    used = [
        (path.name, ast.unparse(node), hasattr(owner, node.attr))
        for path in ROOT.glob("bench/*.py")
        for names in [runpy.run_path(path)]
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and inspect.ismodule(owner := names.get(getattr(node.value, "id", "")))
    ]
    assert ("binaries.py", "debian.extract", True) in used
    assert [each for each in used if not each[-1]] == []


def test_a_benchmark_that_misses_its_goal_fails_the_run_and_hides_no_other(work):
    work.write("pyproject.toml", "")
    for made in ("installed", "dev-installed", "ccache/bin/ccache", "bin/wavetool"):
        work.write(f".venv/{made}", "#!/bin/sh\n").chmod(0o755)
    python = '#!/bin/sh\ncase "$1" in bench/*) echo "$1" >>ran; exit 1; esac\n'
    work.write(".venv/bin/python", python).chmod(0o755)
    shutil.copy(ROOT / "Makefile", work.folder)
    work.run("make", "bench", status=2, MAKEFLAGS=None)
    ran = (work / "ran").read_text().split()
    assert (len(set(ran)), ran[0], ran[-1]) == (10, "bench/compiling.py", "bench/cluster.py")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, as in Debian 12, `re` matches that wrongly. An atomic group does the same."""
    for path in ROOT.glob("src/wavecc/**/*.py"):
        assert not re.search(r"(?<!\\)\)([*+?]|\{[\d,]+\})\+", path.read_text()), path


def test_the_oldest_python_has_each_name_that_we_take_from_the_system(work):
    """It is conda's, which lacks those that an old glibc does."""
    modules = ("fcntl", "mmap", "os", "resource", "select", "signal", "time")
    trees = (ast.parse(each.read_text()) for each in ROOT.glob("src/wavecc/**/*.py"))
    nodes = (x for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Attribute))
    names = {ast.unparse(each) for each in nodes if getattr(each.value, "id", "") in modules}
    assert "os.fork" in names
    work.run(OLDEST_PYTHON, "-c", "\n".join((f"import {', '.join(modules)}", *names)))


@pytest.mark.light
def test_the_oldest_python_gives_the_same_after_each_edit(work):
    python = (OLDEST_PYTHON, "-B", "-c", "from wavecc.entry import wavecc; wavecc()")
    work.write("flags", "--offload-arch=gfx90a '-DA=a b' \"-O3\" -c\n")
    for number in (1, 2):
        work.write("a.hip", f"{RUNTIME}__global__ void k(int *x) {{ *x = {number}; }}\n")
        assert work.run(*python, "@flags", "a.hip", PYTHONPATH=ROOT / "src").stderr == ""
        made = (work / "a.o").read_bytes()
        work.run("wavecc", "@flags", "a.hip", WAVECC_CACHE="off")
        assert made == (work / "a.o").read_bytes()


@pytest.mark.parametrize("route", ["wheel", long("git")])
def test_installed_outside_the_checkout(work, route):
    shutil.copytree(ROOT / "src", work / "copy/src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("bin", "cmake"):
        shutil.copytree(ROOT / name, work / "copy" / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, work / "copy")
    work.run(sys.executable, "-m", "venv", "--without-pip", "my venv")
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    if route == "wheel":
        work.run(*pip, "wheel", "--no-deps", "./copy", **os.environ)
        (source,) = work.folder.glob("wavecc-*.whl")
    else:
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "all"]):
            work.run("git", "-C", "copy", *command)
        source = f"git+{(work / 'copy').as_uri()}"
    work.run(*pip, "--python", "my venv/bin/python", "install", source, **os.environ)
    shutil.rmtree(work / "copy")

    work.write("a.hip", PROGRAM)
    argv = ("my venv/bin/wavec++", "-v", "-O3", "--offload-arch=gfx90a", "a.hip")
    assert "back end: done" in work.run(*argv, WAVECC_CACHE="off").stderr
    assert work.run("./a.out").stdout == "started\n"
    assert "HIP version" in work.run("my venv/bin/wavecc", "--version").stdout
    package = next(work.folder.glob("my venv/lib/*/site-packages/wavecc"))
    for path in ROOT.glob("src/wavecc/simulate/**/*.*"):
        assert path.suffix == ".pyc" or (package / path.relative_to(ROOT / "src/wavecc")).exists()
    assert "kernel" in work.run("my venv/bin/wavetool", "report", "a.out").stdout
