"""Installing the package, and running it on the oldest Python that we support."""

import ast
import os
import re
import shutil
import sys

import pytest
from harness import PROGRAM, ROOT, RUNTIME, long

OLDEST_PYTHON = ROOT / ".venv/oldest-python/bin/python"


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
    python = (OLDEST_PYTHON, "-B", "-c", "from wavecc import entry; entry.run('wavecc')")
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
    argv = ("my venv/bin/wavec++", "-O3", "--offload-arch=gfx90a", "a.hip")
    assert work.journal_of(*argv, WAVECC_CACHE="off").where("back end", "done")
    assert work.run("./a.out").stdout == "started\n"
    assert "HIP version" in work.run("my venv/bin/wavecc", "--version").stdout
    package = next(work.folder.glob("my venv/lib/*/site-packages/wavecc"))
    for path in ROOT.glob("src/wavecc/simulate/**/*.*"):
        assert path.suffix == ".pyc" or (package / path.relative_to(ROOT / "src/wavecc")).exists()
    assert "kernel" in work.run("my venv/bin/wavetool", "report", "a.out").stdout
