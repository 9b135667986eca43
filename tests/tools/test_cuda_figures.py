"""The tools on CUDA's code, beside what ptxas and NVIDIA's calculator say."""

import random
import re
import subprocess

import pytest
from harness import HOME, ROOT

from wavecc.targets import multiprocessors, occupancy
from wavecc.targets.occupancy import Demand

SOURCE = """template <class T, int N>
__global__ void __launch_bounds__(1024, BLOCKS) hungry(T *x, int n) {
  T a[N];
  for (int i = 0; i < N; ++i) a[i] = x[i * 1024 + threadIdx.x];
  for (int round = 0; round < n; ++round)
#pragma unroll
    for (int i = 0; i < N; ++i) a[i] = a[i] * a[(i + 1) % N] + x[round];
  for (int i = 0; i < N; ++i) x[i * 1024 + threadIdx.x] = a[i];
}
template __global__ void hungry<float, 40>(float *, int);
template __global__ void hungry<double, 20>(double *, int);
static __device__ __noinline__ float twice(float x) { return 2 * x; }
__global__ void array(float *x, int n) {
  __shared__ float tile[100];
  float a[64];
  for (int i = 0; i < n; ++i) a[i] = x[i];
  tile[threadIdx.x] = *x;
  asm volatile("bar.sync 5;");
  *x = twice(a[n / 2] + tile[n]);
}
"""


@pytest.fixture
def cuda(work):
    work.environ["CUDA_PATH"] = HOME.cuda
    work.write("a.cu", SOURCE)
    return work


def flags(blocks, targets="sm_90"):
    return (
        "-O3",
        f"--offload-arch={targets}",
        f"-DBLOCKS={blocks}",
        "-Wno-unknown-cuda-version",
        "a.cu",
    )


def test_spills_are_those_of_ptxas_and_the_baseline_guards_them(cuda):
    cuda.run("wavec++", *flags(1, "sm_80,sm_100"), "-c")
    cuda.run("wavetool", "report", "a.o", "--write-baseline=b.json")
    said = cuda.run("wavec++", *flags(2, "sm_80,sm_100"), "-c", "-Xcuda-ptxas", "-v").stderr
    pattern = r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes spill stores, (\d+) bytes"
    expected = {(a, b): (int(c), int(d)) for a, b, c, d in re.findall(pattern, said, re.DOTALL)}
    found = cuda.json("report", "a.o", "--baseline=b.json", status=1)
    spills = {
        (x["symbol"], x["target"]): (x["spill_store_bytes"], x["spill_load_bytes"])
        for x in found["kernels"]
    }
    assert spills == expected and len({*spills.values()}) > 2
    assert [x["regressed"] for x in found["changes"]] == [["vgpr_spills", "scratch"]] * 4
    cuda.run("wavetool", "report", "a.o", "--write-baseline=b.json")
    cuda.run("wavec++", *flags(1, "sm_80,sm_100"), "-c")
    changes = cuda.json("report", "a.o", "--baseline=b.json", status=1)["changes"]
    assert [x["regressed"] for x in changes] == [["occupancy"]] * 4


def test_an_older_ptxas_leaves_the_spills_unknown(cuda):
    cuda.run("wavec++", *flags(2), "-c")
    release = b"\x04\x37\x04\x00"  # the attribute that names it
    data = (cuda / "a.o").read_bytes()
    (cuda / "a.o").write_bytes(re.sub(b"(?s)" + release + b".", release + bytes([124]), data))
    assert {x["vgpr_spills"] for x in cuda.json("report", "a.o")["kernels"]} == {None}


def test_the_spills_of_a_callee_in_its_own_section_are_unknown(cuda):
    callee = SOURCE.partition("template __global__")[0].replace("__global__", "__device__")
    cuda.write(
        "a.cu",
        callee.replace("__launch_bounds__(1024, BLOCKS)", "__noinline__")
        + "__global__ void __launch_bounds__(1024) caller(float *x) { hungry<float, 99>(x, *x); }"
        + "__global__ void alone(float *x) { *x = 1; }",
    )
    cuda.run("wavec++", *flags(1, "sm_80"), "-g", "--cuda-noopt-device-debug", "-c")
    spills = {x["name"]: x["vgpr_spills"] for x in cuda.json("report", "a.o")["kernels"]}
    assert spills == {"caller(float*)": None, "alone(float*)": 0}
    assert len(cuda.json("report", "a.o", "--spills")["kernels"]) == 1


def test_occupancy_is_that_of_nvidias_calculator(work):
    source = ROOT / "tests/inputs/data/calculator.cpp"
    work.run("g++", source, "-isystem", f"{HOME.cuda}/include", "-o", "calculator")
    chance, lines, ours = random.Random(1), [], []
    for name in multiprocessors.NAMES * 300:
        hardware, threads = (
            multiprocessors.of(name),
            chance.choice([32, 64, chance.randint(1, 1024)]),
        )
        registers, barriers = chance.choice([16, chance.randint(1, 255)]), chance.choice([0, 1, 7])
        lds = chance.choice([0, chance.randint(1, 9000), chance.randint(1, hardware.lds_pool + 99)])
        device = (
            name[3:-1],
            name[-1],
            hardware.max_waves * 32,
            hardware.lds_pool,
            hardware.reserved_lds,
        )
        lines.append(" ".join(map(str, (*device, registers, lds, barriers, threads))))
        demand = Demand(32, False, registers, 0, 0, lds, 1, 1024, barriers)
        ours.append(occupancy.of(hardware, demand, threads).waves // -(-threads // 32))
    said = subprocess.check_output(work / "calculator", input="\n".join(lines), text=True)
    assert [x for x, a, b in zip(lines, ours, said.split(), strict=True) if a != int(b)] == []


def test_explain_and_compare(cuda):
    array, _, hungry = cuda.json("explain", "--target=sm_90", "--", *flags(2))["kernels"]
    assert (hungry["budget"], hungry["place"]) == (
        {"vgprs": 32, "origin": "launch_bound", "waves": 64},
        "a.cu:2",
    )
    assert "ptxas spills" in hungry["sentences"]["registers"][-1]
    assert [array[key][0]["size"] for key in ("scratch_slots", "lds_variables")] == [256, 400]
    assert array["calls"][0]["reason"] == "it is declared noinline"
    assert (
        "not for CUDA"
        in cuda.run("wavetool", "tune", "--write=s", "--", *flags(2), status=2).stderr
    )

    (same,) = cuda.json("compare", "--", *flags(2), "--cuda-include-ptx=all")["files"]
    assert [x["same"] for x in same["kernels"]] == [True] * 3
    other = f"--against={HOME.packages}/bin/clang -UBLOCKS -DBLOCKS=1"
    (differs,) = cuda.json("compare", other, "--", *flags(2), status=1)["files"]
    assert sorted((x["name"][:5], x["same"]) for x in differs["kernels"]) == [
        ("array", True),
        *[("void ", False)] * 2,
    ]
