"""`wavetool explain`"""

import pytest
from harness import CASES, RUNTIME

pytestmark = pytest.mark.light

PARTS = (
    RUNTIME
    + """static __device__ __noinline__ float stage(float x, int i) {
  __shared__ float tile[8192];
  tile[threadIdx.x] = x;
  __syncthreads();
  return tile[i];
}
static __device__ __noinline__ float outer(float x, int i) { return stage(x, i) * stage(2, i); }
__device__ float costly(float x, int n) {
  for (int i = 0; i < n; ++i) x = x / (x + i) + 1 / (x * x + n);
  return x;
}
__global__ void __launch_bounds__(256) parts(float *p, int n) {
  float table[300];
  __shared__ int own[16];
  for (int i = 0; i < n; ++i) table[i] = p[i], own[i] = i;
  p[0] = table[n % 300] + outer(p[1], own[n]);
  p[1] = costly(p[2], n) + costly(p[3], n + 1);
}
__global__ void other() {}
"""
)
HUNGRY = """__global__ __attribute__(({})) void {}(volatile float *x) {{
  float all[140];
  _Pragma("unroll") for (int i = 0; i < 140; ++i) all[i] = x[i];
  _Pragma("unroll") for (int i = 0; i < 140; ++i) x[i] = all[139 - i];
}}
"""


def test_the_bound_is_named_as_the_cause_and_nothing_is_changed(work):
    source = work.write("a.hip", (CASES / "bounds_spill.hip").read_text())
    work.write("s.toml", '[[kernel]]\nmatch = "*"\nscheduler = "max-occupancy"\nunroll = 300')
    argv = ("--offload-arch=gfx90a", "--gpu-settings=s.toml", "-MD", "-c", "a.hip", "-o", "out.o")
    said = work.run("wavetool", "explain", "--", *argv).stdout
    assert work.names() == ["a.hip", "s.toml"]
    work.compile(source)
    (row,) = work.json("report", "out.o")["kernels"]
    for sentence in (
        "a.hip:7: filter on gfx90a",
        "Its 128 VGPRs keep out more. 32 fewer give 5 waves: at most 96 VGPRs.",
        "The budget comes from its launch bound of 1024 threads, the default, as it states none",
        f"{row['vgpr_spills']} VGPRs are spilled. The cause is the launch bound",
        "Its largest launch in this file has 256 threads (a.hip:19).",
        f"Each thread has {row['scratch']} bytes.",
        "bytes hold spilled registers.",
        f"and saw: VGPR spills {row['vgpr_spills']} -> 0,",
        'max-threads-per-block = "auto"',
        "were not timed",
    ):
        assert sentence in said


def test_scratch_calls_and_lds_have_their_lines(work):
    work.write("a.hip", PARTS)
    argv = ("--offload-arch=gfx90a", "--gpu-inline-threshold=1", "a.hip")
    (found,) = work.json("explain", "--kernel=par*", "--budget=0", "--", *argv)["kernels"]
    assert found["next_step"] == {"occupancy": 2, "lds": 32768}
    table = {"function": "parts", "kind": "variable", "size": 1200, "name": "table"}
    assert found["scratch_slots"][0] == table | {"place": "a.hip:14"}
    calls = {(x["caller"], x["callee"], x["place"], x["times"]): x for x in found["calls"]}
    assert calls["outer", "stage", "a.hip:8", 2]["reason"] == "it is declared noinline"
    costly = calls["parts", "costly", "a.hip:18", 2]
    assert costly["cost"] >= costly["threshold"] == 11 and len(calls) == 3
    assert found["sentences"]["lds"][1:] == [
        "32768 bytes hold 'stage(float, int)::tile' (a.hip:3), through parts -> outer -> stage.",
        "64 bytes hold 'parts(float*, int)::own' (a.hip:15), in the kernel's own code.",
    ]


@pytest.mark.long
def test_the_budget_is_what_llvm_lets_a_hungry_kernel_use(work):
    bound = "amdgpu_flat_work_group_size(1, {})".format
    attributes = {
        "launch_bound": bound(1024),
        "waves_per_eu": f"{bound(256)}, amdgpu_waves_per_eu(8)",
        "num_vgpr": f"{bound(256)}, amdgpu_num_vgpr(48)",
    }
    work.write("a.hip", RUNTIME + "".join(HUNGRY.format(x, k) for k, x in attributes.items()))
    argv = ("--budget=0", "--", "--offload-arch=gfx906,gfx90a,gfx1030", "a.hip")
    found = work.json("explain", *argv)["kernels"]
    assert len(found) == 9
    for each in found:
        assert each["name"].startswith(each["budget"]["origin"])
        assert each["budget"]["vgprs"] == each["vgprs"], each["name"]


@pytest.mark.long
def test_relocatable_code_is_explained_and_tuned_as_it_is_linked(work):
    callee = (CASES / "bounds_spill.hip").read_text().partition("void run_filter")[0]
    work.write("b.hip", callee.replace("static __global__", "__device__"))
    kernel = "__device__ void filter(float *, int);\n__global__ void k(float *p) { filter(p, 9); }"
    work.write("a.hip", f"{RUNTIME}{kernel}\nvoid run(float *p) {{ k<<<1, 64>>>(p); }}")
    argv = ("--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC", "a.hip", "b.hip")
    work.run("wavecc", *argv, "-shared", "-o", "out.o")
    spills = work.kernels("vgpr_spills")["k"]
    (explained,) = work.json("explain", "--", *argv, "-c")["kernels"]
    assert explained["vgpr_spills"] == spills > 0
    assert explained["place"] == "a.hip:3"
    work.run("wavetool", "tune", "--write", "tuned.toml", "--", *argv)
    work.run("wavecc", *argv, "--gpu-settings=tuned.toml", "-shared", "-o", "out.o")
    assert work.kernels("vgpr_spills")["k"] < spills
    work.run("wavecc", *argv[:3], "-c", "b.hip")
    (explained,) = work.json("explain", "--budget=0", "--", *argv[:-1], "b.o")["kernels"]
    assert (explained["vgpr_spills"], explained["calls"]) == (spills, [])
    said = work.run("wavetool", "explain", "--", *argv[:-1], status=2).stderr
    assert "undefined device symbol 'filter(float*, int)'" in said


@pytest.mark.long
def test_static_kernels_of_relocatable_code_are_explained_and_tuned(work):
    text = (CASES / "bounds_spill.hip").read_text()
    work.write("a.hip", text)
    hidden = "namespace { __global__ void hidden() {} }\nvoid run() { hidden<<<1, 1>>>(); }"
    work.write("b.hip", text.replace("run_filter", "run_again") + hidden)
    argv = ("--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC", "a.hip", "b.hip")
    explained = work.json("explain", "--budget=0", "--", *argv)["kernels"]
    assert sorted(x["place"][:5] for x in explained) == ["a.hip", "b.hip", "b.hip"]
    work.run("wavetool", "tune", "--kernel=filter", "--write=t.toml", "--", *argv)
    assert (work / "t.toml").read_text().count('match = "_ZL6filterPfi"\n') == 1
    work.run("wavecc", *argv, "--gpu-settings=t.toml", "-shared", "-o", "out.o")
    rows = work.json("report", "out.o", "--kernel=_ZL6filterPfi")["kernels"]
    assert [x["vgpr_spills"] for x in rows] == [0, 0]


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("-- broken.hip", "broken.hip:1:1: error: "),
        ("-- -S a.hip", "no object with kernels to explain"),
        ("-- -fprofile-instr-generate --save-temps a.hip", "needs wavecc's own back end"),
        ("--kernel nobody -- a.hip", "--kernel matches no kernel"),
        ("--target gfx942 -- a.hip", "targets, which are gfx90a"),
        ("--budget soon -- a.hip", "not a time such as"),
    ],
)
def test_bad_input(work, argv, cause):
    work.write("a.hip", f"{RUNTIME}__global__ void k() {{}}")
    work.write("broken.hip", "nonsense")
    done = work.run("wavetool", "explain", *argv.split(), "--offload-arch=gfx90a", status=2)
    assert cause in done.stderr and not done.stdout


def test_spills_without_optimisation_are_not_blamed_on_the_bound(work):
    work.write("a.hip", f"{RUNTIME}__global__ void k(int *x) {{ while (x[threadIdx.x]--) ++*x; }}")
    said = work.run("wavetool", "explain", "--", "-O0", "--offload-arch=gfx90a", "a.hip").stdout
    assert "VGPRs are spilled.\n" in said and "Without optimisation" in said
