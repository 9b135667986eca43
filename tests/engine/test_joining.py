"""Equal steps in the processes of a parallel build: one runs, unless it is dead or stopped."""

import contextlib
import os
import signal
import sys

import pytest
from harness import RUNTIME, finish, wait_until

pytestmark = pytest.mark.promise

# The step's child notes its own and its parent's ID, and uses the CPU until it is told to end.
SCRIPT = """import os, sys
from typing import NamedTuple
from wavecc.engine import Result, Shelf, core, kept_on
from wavecc.toolchain import llvm_install

core._MOST_HEAD_START_SECONDS = int(os.environ.get("HEAD_START", 60))

@kept_on(Shelf.COMPILATIONS)
class Spin(NamedTuple):
    async def run(self, work):
        script = "echo $PPID $$ >>runs; until test -e go.$0; do :; done"
        return Result((await work.run("", ("sh", "-c", script, sys.argv[1]))).status)

with core.opened(llvm_install.find(os.environ), os.environ, 1) as work:
    open("asked." + sys.argv[1], "w").close()
    print(work._replace(source=os.environ.get("SOURCE", "a.hip")).now(Spin()).was_cached)
"""


@pytest.fixture
def holder(cold):
    child = cold.start(sys.executable, "-c", SCRIPT, "first")
    try:
        wait_until(lambda: (cold / "runs").exists() and (cold / "runs").read_text().endswith("\n"))
        cold.write("go.second", "")
        yield child
    finally:
        child.kill()
        child.communicate()


def second(work, **variables):
    child = work.start(sys.executable, "-c", SCRIPT, "second", **variables)
    wait_until((work / "asked.second").exists)
    return child


def test_a_second_process_waits_for_the_first(cold, holder):
    waiter = second(cold)
    wait_until(lambda: "/claims" in " ".join(_open_files(waiter.pid)))
    cold.write("go.first", "")
    assert (finish(waiter).stdout, len((cold / "runs").read_text().splitlines())) == ("True\n", 1)


@pytest.mark.parametrize(
    ("victim", "number"),
    [("holder", signal.SIGKILL), ("holder", signal.SIGSTOP), ("child", signal.SIGSTOP)],
)
def test_a_holder_that_is_dead_or_stopped_blocks_nobody(cold, holder, victim, number):
    waiter = second(cold)
    wait_until(lambda: "/claims" in " ".join(_open_files(waiter.pid)))
    pids = dict(zip(("holder", "child"), (cold / "runs").read_text().split(), strict=True))
    os.kill(int(pids[victim]), number)
    assert finish(waiter).stdout == "False\n"


@pytest.mark.parametrize(
    "variables",
    [
        {"WAVECC_CACHE_DIR": "other"},
        {"WAVECC_CACHE": "off"},
        {"SOURCE": "b/a.hip"},
        {"HEAD_START": 0},
    ],
)
def test_nobody_waits_for_a_result_that_it_may_not_be_able_to_take(cold, holder, variables):
    assert finish(second(cold, **variables)).stdout == "False\n"


@pytest.mark.small_sdk
def test_a_parallel_build_makes_each_header_and_each_equal_compile_once(cold):
    for number in range(2):
        cold.write(f"{number}.hip", f"{RUNTIME}__global__ void k(int *x) {{ *x = {number}; }}")
    argv, journal = ("wavecc", "--offload-arch=gfx1100,gfx1101", "-c"), cold.new_journal()
    children = [
        cold.start(*argv, f"{n % 2}.hip", f"-o{n}.o", WAVECC_JOURNAL=journal) for n in range(4)
    ]
    assert [finish(child).stderr for child in children] == [""] * 4
    built = cold.journal.where("precompile").column("target")
    assert sorted(built) == sorted(set(built))
    assert not cold.journal.where("precompiled header", "unused")
    # Two processes may each take one target of a file, and then both optimise its unit.
    assert len(cold.journal.where("optimiser")) == 4
    assert sum(cold.journal.where("code generator").column("ran")) == 4
    assert [
        (cold / f"{n}.o").read_bytes() == (cold / f"{n + 2}.o").read_bytes() for n in (0, 1)
    ] == [True] * 2


def _open_files(pid):
    for name in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):  # it may have been closed by now
            yield os.readlink(f"/proc/{pid}/fd/{name}")
