"""The order in which lanes meet, and the library that the rewritten code calls."""

import os
import random

from harness import llvm_tool

from wavecc.driver import toolchain_choice
from wavecc.planner import simulator
from wavecc.request import WAVECC, parsing
from wavecc.simulate import intrinsics, lockstep


def test_blocks_follow_those_that_lead_to_them_and_loops_stand_together():
    rng = random.Random(5)
    for _ in range(300):
        size = rng.randrange(1, 12)
        successors = {x: rng.sample(range(size), min(size, rng.randrange(3))) for x in range(size)}
        order = lockstep.block_order(0, successors)
        loops = [each for each in order if isinstance(each, lockstep.Loop)]
        blocks = [each for each in order if not isinstance(each, lockstep.Loop)]
        assert len(set(blocks)) == len(blocks)
        for loop in loops:
            assert {*order[order.index(loop.head) : order.index(loop)]} - {*loops} == loop.members
        for block in blocks:
            for after in successors[block]:
                is_way_back = any(x.head == after and block in x.members for x in loops)
                assert order.index(block) < order.index(after) or is_way_back


def test_the_library_is_free_of_warnings_and_defines_each_intrinsic(work):
    toolchain = toolchain_choice.choose(work.environ).toolchain
    request = parsing.parse(WAVECC, ["--gpu-simulate", "a.o"], {})
    argv = simulator.runtime(request, toolchain, str(work.folder))[0].argv
    argv = ["-isystem" if each == "-I" else each for each in argv if each != "-w"]
    work.run(*argv, "-O0", "-Wall", "-Wextra", "-Werror", **os.environ)
    defined = work.run(llvm_tool("llvm-nm"), "-jU", "simulator.o").stdout.split()
    across = {x.removeprefix("llvm.amdgcn.").replace(".", "_") for x in intrinsics.ACROSS_LANES}
    wanted = (across - {"icmp", "fcmp"}) | intrinsics.ARITHMETIC
    assert {f"wavesim_{each}" for each in wanted} <= {*defined}


def test_the_library_is_compiled_once(work):
    main = "int main() {}"
    work.run("wavecc", "--gpu-simulate", "--offload-arch=gfx90a", work.write("a.hip", main))
    work.write("a.hip", main + "int unused;")
    said = work.run("wavecc", "--gpu-simulate", "--offload-arch=gfx90a", "-v", "a.hip").stderr
    assert "the simulator's library: taken from the cache" in said
