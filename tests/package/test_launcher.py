"""No module of the user's passes for Python's or ours, wherever and however we are installed."""

import shutil
import sys

import pytest
from harness import BARE, BIN, ROOT

COMPILE = ("--offload-arch=gfx90a", *BARE, "-c", "a.hip")
OTHER_MODULES = {"wavecc", "sitecustomize", "usercustomize", "msgpack", "elftools", "org", "pip"}


@pytest.fixture
def project(work):
    """Its folder has a module of every name that we might import, and each ends the process."""
    for name in sys.stdlib_module_names | OTHER_MODULES:
        work.write(f"{name}.py", f"raise SystemExit('the project has a {name}.py')\n")
    work.write("a.hip", '#include "bare.h"\n__global__ void kernel() {}\n')
    return work


@pytest.mark.parametrize(
    "variables",
    [
        {"PYTHONPATH": ":/absent"},
        {"PYTHONPATH": ".", "PYTHONHOME": "/absent"},
        {"PYTHONPATH": ".", "LC_ALL": "C", "PYTHONUTF8": 0},
    ],
)
def test_the_projects_modules_stop_no_program(project, variables):
    assert project.run("wavecc", *COMPILE, **variables).stderr == ""
    assert "kernel" in project.run("wavetool", "report", "a.o", **variables).stdout
    project.run("llvm-ar-22.1", "rc", "a.a", "a.o", **variables)
    project.run("wavetool", "shims", "shims", **variables)
    project.run("shims/hipcc", *COMPILE, **variables)
    assert project.run("shims/hipconfig", "--platform", **variables).stdout == "amd"


@pytest.mark.parametrize("value", [None, "", ":/a b"])
def test_the_programs_that_we_start_get_the_users_variables(work, value):
    work.write("linker", "#!/bin/sh\nenv >seen\n").chmod(0o755)
    work.write("a.c", "int value;\n")
    work.run("wavecc", f"--ld-path={work / 'linker'}", "a.c", PYTHONPATH=value)
    seen = [line for line in (work / "seen").read_text().splitlines() if "PYTHON" in line]
    assert seen == ([] if value is None else [f"PYTHONPATH={value}"])


def test_a_link_or_a_copy_may_have_any_name_and_place(project):
    (project / "my links").mkdir()
    (project / "my links/first").symlink_to(BIN / "wavec++")
    (project / "my links/c++").symlink_to("first")
    assert "wavec++" in project.run("my links/c++", "--help", PATH="/absent").stdout
    shutil.copy(BIN / "wavecc", project / "hipcc")
    project.run("./hipcc", *COMPILE)
    assert "link to this program" in project.run("./hipcc", PATH="/absent", status=1).stderr


def test_an_installation_that_only_pythonpath_leads_to_works(project):
    """The interpreter's path has a space, and pip writes such a path into a script unquoted."""
    project.run(sys.executable, "-I", "-m", "venv", "--without-pip", "my python")
    shutil.copytree(ROOT / "src/wavecc", project / "target/wavecc")
    launcher = (ROOT / "src/wavecc/launcher.py").read_text()
    script = launcher.replace("#!python", f"#!{project / 'my python/bin/python'}")
    project.write("target/bin/wavecc-python", script).chmod(0o755)
    shutil.copy(ROOT / "bin/wavecc", project / "target/bin")
    project.run("target/bin/wavecc", *COMPILE, PYTHONPATH=".:target")


@pytest.mark.promise
def test_a_folder_with_a_distribution_supplies_only_what_that_installed(project):
    project.write("mine-1.0.dist-info/RECORD", "needed/__init__.py,,\nmsvcrt.py,,\n")
    project.write("needed/__init__.py", "")
    project.write("needed/__main__.py", "print('found')\n")
    project.environ["WAVECC_USER_PYTHONPATH"] = "."
    launcher = (sys.executable, ROOT / "src/wavecc/launcher.py")
    assert project.run(*launcher, "wavecc", *COMPILE).stderr == ""
    assert project.run(*launcher, "-m", "needed").stdout == "found\n"
