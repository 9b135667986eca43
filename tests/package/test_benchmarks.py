"""The benchmarks, and the Makefile's targets for them."""

import ast
import inspect
import runpy
import shutil

from harness import ROOT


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
    assert (len(set(ran)), ran[0], ran[-1]) == (11, "bench/compiling.py", "bench/cluster.py")
