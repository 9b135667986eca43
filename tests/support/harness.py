"""Running the installed programs as a user would, in a folder of their own."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from journal import Journal

from wavecc.binary import Region, code_object, device_code
from wavecc.compare import comparison
from wavecc.toolchain import folders, llvm_install

ROOT = Path(__file__).parents[2]
CORPUS = ROOT / "tests/inputs/corpus"
CASES = ROOT / "tests/inputs/cases"
BIN = Path(sys.executable).parent
HOME = folders.home(os.environ)  # filled by `wavetool setup --libraries`

PASSED_ON = {"TEST_LLVM": "WAVECC_LLVM", "TEST_SDK": "ROCM_PATH"}

# With these flags and `#include "bare.h"`, a compile takes a tenth of the time.
BARE = ("-nogpuinc", "-nogpulib", f"-I{ROOT}/tests/inputs/programs")
RUNTIME = "#include <hip/hip_runtime.h>\n"
KERNEL = RUNTIME + "__global__ void kernel(int *x) { *x = 1; }\n"
PROGRAM = (
    RUNTIME
    + """#include <cstdio>
__global__ void kernel(int *x) { x[threadIdx.x] = 1; }
int main() { int gpus; (void)hipGetDeviceCount(&gpus); std::puts("started"); }
"""
)


def long(*values):
    """A variant of a slow test. Another stays in `make test`."""
    return pytest.param(*values, marks=pytest.mark.long)


def llvm_tool(name):
    return llvm_install.find({"WAVECC_HOME": HOME.root}).tool(name)


def hooked(program, hook):
    """A command that runs one of our programs after the Python code `hook`, which plants faults."""
    return (sys.executable, "-c", f"{hook}\nfrom wavecc import entry; entry.run({program!r})")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def processes_in(folder):
    """Returns the command lines of the processes that work in this folder."""
    commands = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cwd").readlink() == folder:
                commands.append((path / "cmdline").read_bytes())
    return commands


class Workspace:
    def __init__(self, folder, cache, is_light=False):
        self.folder = folder / "work"
        self.temporary = folder / "tmp"
        self.folder.mkdir()
        self.temporary.mkdir()
        self.environ = {
            "PATH": f"{BIN}:/usr/bin:/bin",
            "HOME": str(folder),
            "TMPDIR": str(self.temporary),
            "WAVECC_HOME": HOME.root,
            "WAVECC_CACHE_DIR": str(cache),
            "ROCM_PATH": HOME.sdk,  # ahead of any ROCm that this machine has
        }
        self.environ |= {ours: os.environ[x] for x, ours in PASSED_ON.items() if x in os.environ}
        if is_light:
            flags = ("-nogpuinc", "-isystem", f"{ROOT}/tests/inputs/light")
            self.environ["HIPCC_COMPILE_FLAGS_APPEND"] = shlex.join(flags)

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, *argv, **variables):
        """A variable that is None is unset."""
        environ = {k: str(v) for k, v in (self.environ | variables).items() if v is not None}
        return subprocess.Popen(
            list(map(str, argv)),
            cwd=self.folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def run(self, *argv, status=0, **variables):
        return finish(self.start(*argv, **variables), status)

    def new_journal(self):
        """Returns a value for WAVECC_JOURNAL. `journal` then has the events of all who got it."""
        (self.folder.parent / "journal").write_text("")
        return self.folder.parent / "journal"

    @property
    def journal(self):
        journal = Journal.read(self.folder.parent / "journal")
        assert journal, "nothing was recorded, so the absence of an event would show nothing"
        return journal

    def journal_of(self, *argv, **variables):
        """Runs a command, and returns what the compilers in it did."""
        self.run(*argv, WAVECC_JOURNAL=self.new_journal(), **variables)
        return self.journal

    def json(self, command, *argv, status=0, **variables):
        done = self.run("wavetool", command, "--json", *argv, status=status, **variables)
        return json.loads(done.stdout)

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def code_objects(self, name):
        units = device_code.units(Region.of_path(str(self / name)))
        return {each.target: code_object.read(each.data) for unit in units for each in unit.images}

    def compile(self, *argv, targets="gfx90a", status=0, **variables):
        """To out.o. Returns the diagnostics, and leaves what happened in `journal`."""
        variables.setdefault("WAVECC_JOURNAL", self.new_journal())
        argv = ("wavecc", f"--offload-arch={targets}", "-c", "-o", "out.o", *argv)
        return self.run(*argv, status=status, **variables).stderr

    def payloads(self, name="out.o"):
        units = device_code.units(Region.of_path(str(self / name)))
        return {each.target: each.data.head(each.data.size) for u in units for each in u.images}

    def instructions(self, target="gfx90a", name="out.o"):
        """Of each function, by its plain name. Copies of one function are joined."""
        (self / "code.hsaco").write_bytes(self.payloads(name)[target])
        listing = self.run(llvm_tool("llvm-objdump"), "-dC", "code.hsaco").stdout
        found = {}
        for function, body in re.findall(r"(?m)^\w+ <([^(\n]*).*>:\n((?:\t.*\n)*)", listing):
            lines = (line.partition("//")[0].strip() for line in body.splitlines())
            padding = ("s_nop", "s_code_end", "...")
            found.setdefault(function, []).extend(x for x in lines if not x.startswith(padding))
        return found

    def count(self, mnemonic, target="gfx90a"):
        """In each function of out.o."""
        functions = self.instructions(target).items()
        return {name: sum(x.startswith(mnemonic) for x in code) for name, code in functions}

    def callers(self, target="gfx90a"):
        return {name for name, calls in self.count("s_swappc", target).items() if calls}

    def kernels(self, field, target="gfx90a"):
        """A column of `wavetool report` for out.o, by each kernel's plain name."""
        rows = [
            each for each in self.json("report", "out.o")["kernels"] if each["target"] == target
        ]
        return {each["name"].partition("(")[0]: each[field] for each in rows}

    def same_as_clang(self, *argv, output="out.o", **variables):
        """Compile by both routes, and require the same bytes. Returns the journal of ours."""
        argv = ("wavecc", *argv, "-cuid=test", "-c", "-o", output)
        self.run(*argv, WAVECC_PASSTHROUGH=1, **variables)
        expected = (self / output).read_bytes()
        (self / output).unlink()
        journal = self.journal_of(*argv, **variables)
        if (made := (self / output).read_bytes()) != expected and "TEST_LLVM" in os.environ:
            # Under the new offload driver, the layout shows whether lld was given bitcode.
            assert [x for x in comparison.compare(made, expected) if x.differences] == []
        else:
            assert made == expected
        return journal


def finish(child, status=0):
    try:
        stdout, stderr = child.communicate(timeout=180)
    finally:
        child.kill()
    assert "Traceback" not in stderr, stderr
    assert child.returncode == status, stderr[-4000:] + stdout[-4000:]
    return subprocess.CompletedProcess(child.args, status, stdout, stderr)
