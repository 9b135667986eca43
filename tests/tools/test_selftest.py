"""`wavetool selftest`"""

import sys

import pytest
from harness import HOME

from wavecc.settings import knobs

BROKEN = """import os, sys
from wavecc.targets import local_gpus
from wavecc.tool import main, selftest

%s
sys.exit(main.run(["selftest", *sys.argv[1:]], os.environ))"""


@pytest.mark.parametrize(("flags", "runs"), [(["--offload-arch=gfx90a"], 9), ([], 18)])
@pytest.mark.long
def test_it_passes_in_the_simulator_and_says_so(work, flags, runs):
    said = work.run("wavetool", "selftest", "--simulate", *flags).stdout
    for word in (*knobs.PROFILES, "pointer", "clone", "clang 22.", "hip_include 6."):
        assert word in said
    assert said.endswith(f"{runs} of {runs} runs passed in the simulator, and none on a GPU.\n")
    assert HOME.root not in said


@pytest.mark.promise
def test_wrong_code_fails_it(work):
    plant = """selftest._builds = lambda _: ["--gpu-lds=table"]
selftest._COMPILER = (*selftest._COMPILER, "-include", "wrong.h")"""
    work.write("wrong.h", "#include <hip/hip_runtime.h>\n#define __shfl_xor __shfl_down\n")
    argv = (sys.executable, "-c", BROKEN % plant, "--simulate", "--offload-arch=MI300X")
    said = work.run(*argv, status=1).stdout
    assert "gfx942  FAILED  shuffles: item 1 is" in said
    assert said.endswith("0 of 1 runs passed in the simulator, and none on a GPU.\n")


@pytest.mark.long
def test_with_a_gpu_it_uses_the_real_runtime_and_starts_with_plain_clang(work):
    plant = """local_gpus.processor_names = lambda: ["gfx90a"]
selftest._builds = lambda simulates, real=selftest._builds: [next(real(simulates))]"""
    said = work.run(sys.executable, "-c", BROKEN % plant, status=1, HIP_VISIBLE_DEVICES=-1).stdout
    assert "plain clang  gfx90a  FAILED  the runtime says: hipError" in said
