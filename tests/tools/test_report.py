"""`wavetool report`"""

import re

import pytest
import samples
from harness import CORPUS, RUNTIME

pytestmark = pytest.mark.light

SOURCE = (
    RUNTIME
    + """
namespace image {
template <int N> __global__ void __launch_bounds__(256) tile(float *x) {
  __shared__ float kept[N];
  kept[threadIdx.x] = *x;
  __syncthreads();
  *x = kept[int(x[1])];
}
template __global__ void tile<8192>(float *);
}
extern "C" __global__ void spill(volatile float *x) {
  float all[200];
#pragma unroll
  for (int i = 0; i < 200; ++i) all[i] = x[i * threadIdx.x];
#pragma unroll
  for (int i = 0; i < 200; ++i) x[i] = all[199 - i];
}
__global__ void small(int *x) { *x = 1; }
"""
)
REMARKS = {
    "TotalSGPRs": "sgprs",
    "ScratchSize [bytes/lane]": "scratch",
    "Occupancy [waves/SIMD]": "occupancy",
    "SGPRs Spill": "sgpr_spills",
    "VGPRs Spill": "vgpr_spills",
    "LDS Size [bytes/block]": "lds",
}


@pytest.fixture
def listed(work):
    work.write("a.hip", SOURCE)
    work.run("wavecc", "--offload-arch=gfx90a,gfx1100", "-c", "a.hip")
    return lambda *flags: work.json("report", "a.o", *flags)["kernels"]


@pytest.mark.parametrize("target", ["gfx906", "gfx1100"])
@pytest.mark.real_headers
def test_the_figures_are_those_of_llvms_remarks(work, target):
    work.write("a.hip", SOURCE + f'#include "{CORPUS}/arithmetic.hip"\n')
    argv = ("wavecc", f"--offload-arch={target}", "-Rpass-analysis=kernel-resource-usage", "-c")
    parts = re.split(r"Function Name: (\w+)", work.run(*argv, "a.hip").stderr)
    remarks = dict(zip(parts[1::2], parts[2::2], strict=True))
    rows = work.json("report", "a.o")["kernels"]
    assert len(rows) == 8
    for row in rows:
        for title, key in (REMARKS | {"VGPRs": "vgprs"}).items():
            assert f" {title}: {row[key]} " in remarks[row["symbol"]], (row, title)


def test_names_filters_and_order(work, listed):
    (tile,) = listed("--target=MI210", "--kernel=tile")
    assert tile["name"] == "void image::tile<8192>(float*)"
    expected = {
        "target": "gfx90a",
        "lds": 32768,
        "max_threads": 256,
        "occupancy": 2,
        "limiter": "lds",
    }
    assert tile.items() >= expected.items()
    (code,) = [s for s in work.code_objects("a.o")["gfx90a"].symbols if s.name == tile["symbol"]]
    assert tile["code_bytes"] == code.size
    assert {row["name"] for row in listed("--spills")} == {"spill"}
    assert len(listed("--kernel=image::*", "--kernel=_Z5small*")) == 4
    by_occupancy = [row["symbol"][:5] for row in listed("--sort=occupancy", "--target=gfx90a")]
    assert by_occupancy == ["_ZN5i", "spill", "_Z5sm"]
    assert [row["name"] for row in listed("--sort=VGPR-spills", "--top=1")] == ["spill"]
    table = work.run("wavetool", "report", "a.o", "--target=gfx90a", "--kernel=tile").stdout
    assert re.search(r"gfx90a .* 32768 +256 +\d+ +2/8 +lds +tile\n", table)


def test_a_real_launch(listed):
    rows = listed("--target=gfx90a", "--sort=name", "--block-size=32x16", "--dynamic-lds=24K")
    found = [(row["occupancy"], row["limiter"]) for row in rows]
    assert found == [(0, "launch_bound"), (4, "lds"), (4, "lds")]


def test_relocatable_code_has_figures_only_once_linked(work):
    work.write("a.hip", SOURCE)
    argv = ("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC")
    work.run(*argv, "-c", "a.hip")
    assert "until it is linked" in work.run("wavetool", "report", "a.o", status=2).stderr
    work.run(*argv, "-shared", "a.o")
    # The link leaves one metadata note for each partition. No toolchain is needed to read them.
    rows = work.json("report", "a.out", WAVECC_HOME="absent")["kernels"]
    assert sorted(row["name"][:5] for row in rows) == ["small", "spill", "void "]


@pytest.mark.parametrize("flag", ["--block-size=0", "--dynamic-lds=much", "--sort=colour"])
def test_bad_usage(work, flag):
    assert flag.split("=")[1] in work.run("wavetool", "report", ".", flag, status=2).stderr


def test_many_code_objects_keep_their_order(work):
    targets = ["gfx90a", "gfx1100", "gfx908"]
    padded = {samples.entry_id(t): samples.code_object(t) + bytes(40_000) for t in targets}
    (work / "b").write_bytes(samples.bundle(padded) * 100)
    assert [row["target"] for row in work.json("report", "b")["kernels"]] == targets * 100


def test_a_damaged_code_object_is_named(work):
    code = samples.code_object("gfx90a").replace(b".vgpr_count", b".vgpr_c0unt")
    (work / "b").write_bytes(samples.bundle({samples.entry_id("gfx90a"): code}))
    (line,) = work.run("wavetool", "report", "b", status=2).stderr.splitlines()
    assert "entry 1 (hipv4-amdgcn-amd-amdhsa--gfx90a): the metadata of the kernel" in line


def test_a_symbol_that_stands_for_an_endless_name_stays_mangled(work):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1f1AI1BS0_E" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits[1:])
    ir = f"define amdgpu_kernel void @{symbol}() {{ ret void }}"
    (work / "a.o").write_bytes(samples.llc(ir, "gfx90a")[0])
    assert work.json("report", "a.o")["kernels"][0]["name"] == symbol
