"""What thresholds and profiles do to compiled code."""

import pytest
from harness import CASES, CORPUS, RUNTIME

from wavecc.binary import Region, elf

pytestmark = pytest.mark.light

CUTOFF, VECTORS = CASES / "inline_alloca_cutoff.hip", CASES / "inline_vector_bonus.hip"
TUNED = ("-fgpu-inline-threshold=1", "--gpu-inline-profile=tuned-2019")

LOOPS = (
    RUNTIME
    + """
#define STEP x = x * x + data[threadIdx.x + 64 * i];
extern "C" __global__ void plain(float *data, float x) {
  for (int i = 0; i < 24; ++i) { STEP }
  *data = x;
}
extern "C" __global__ void branching(float *data, float x) {
  for (int i = 0; i < 40; ++i) { STEP if (i % 3 == 0) atomicAdd(data + i, x); }
}
extern "C" __global__ void in_private(float *data, float x) {
  float kept[96];
  for (int i = 0; i < 96; ++i) { STEP kept[i] = x; }
  for (int i = 0; i < 96; ++i) x = x * kept[95 - i] + 1;
  *data = x;
}
extern "C" __global__ void in_local(float *data, float x, int n) {
  __shared__ float tile[4096];
  tile[threadIdx.x] = x;
  __syncthreads();
  for (int i = 0; i < 80; ++i) { STEP x += tile[threadIdx.x + 3 * i]; }
  *data = x;
}
static __device__ float pick(float *data, float x) { return x > 0 ? data[1] = x : data[int(x)]; }
extern "C" __global__ void calling(float *data, float x) { *data = pick(data, pick(data + 9, x)); }
"""
)


@pytest.mark.parametrize(
    ("flags", "callers"),
    [
        ((), {"large_array"}),
        (("--gpu-threshold=inline-alloca-cutoff=512",), set()),
        (("--gpu-threshold=inline-alloca-bonus=0",), {"small_array", "large_array"}),
    ],
)
def test_the_alloca_bonus_and_its_cutoff(work, flags, callers):
    work.compile(CUTOFF, *flags, *TUNED)
    assert work.callers() == callers


@pytest.mark.parametrize(
    "passing",
    [
        "static __device__ void via(float *p, int i) { mix(p, i); }",
        "static __device__ void on(float *p, int i) { mix(p + 1, i); }"
        "static __device__ void via(float *p, int i) { on(p - 1, i); }",
        "static __device__ float *at(float *p) { return p; }\n#define via(p, i) mix(at(p), i)",
    ],
)
def test_the_cutoff_sees_through_wrappers_and_accessors(work, passing):
    text = CUTOFF.read_text().replace("  mix(scratch", "  via(scratch")
    other = "__global__ void other(float *p, int i) { mix(p, i); }"  # so that mix has two callers
    work.write("a.hip", text.replace("template <", f"{passing}\n{other}\ntemplate <"))
    work.compile("a.hip", *TUNED)
    assert work.callers() == {"large_array", "other"}
    reasons = work.journal.where("inline", subject="large_array").column("reason")
    (reason,) = (reason for reason in reasons if reason.startswith("mix stays a call"))
    assert "260 bytes of private arrays are over the cutoff" in reason


def test_the_vector_bonus_and_narrowing_to_one_target(work):
    bonus = ("-Xarch_gfx1100", "--gpu-threshold=inline-vector-bonus=150")
    work.compile(VECTORS, "-fgpu-inline-threshold=10", *bonus, targets="gfx90a,gfx1100")
    assert work.callers("gfx90a") == {"forward", "backward"}
    assert work.callers("gfx1100") == set()


def test_only_the_product_of_threshold_and_multiplier_counts(work):
    for threshold, multiplier, callers in ((10, 11, 2), (10, 40, 0), (400, 1, 0), (110, 1, 2)):
        work.compile(VECTORS, f"--gpu-threshold=inline={threshold},inline-multiplier={multiplier}")
        assert len(work.callers()) == callers


@pytest.mark.real_headers
def test_with_llvms_values_the_policy_gives_llvms_code(work):
    source = CORPUS / "calls.hip"
    work.compile(source, "-fgpu-inline-threshold=3")
    expected = work.payloads()
    policy = "--gpu-threshold=inline=3,inline-alloca-bonus=4000,inline-alloca-cutoff=999999"
    work.compile(source, policy)
    assert any("stays a call" in reason for _, reason in work.journal.decisions("inline"))
    assert work.payloads() == expected


def test_remarks_are_true_and_change_no_code(work):
    flags = (CUTOFF, "-fgpu-inline-threshold=1", "--gpu-inline-profile=legacy", "-cuid=same")
    assert work.compile(*flags) == ""
    expected = work.payloads()
    said = work.compile(*flags, "-Rpass-missed=inline")
    assert work.payloads() == expected
    assert f"{CUTOFF}:15:3: remark: '_ZL3mixPfi' not inlined into 'large_array'" in said
    assert "'small_array'" not in said
    assert "wavecc: " not in said


def test_a_remark_names_a_file_beside_the_working_directory(work):
    source = work.folder.parent / "beside.hip"
    source.write_bytes(CUTOFF.read_bytes())
    said = work.compile(source, "--gpu-inline-profile=legacy", "-Rpass=inline")
    assert f"\n{source}:" in f"\n{said}"


def test_what_only_clangs_code_generator_can_do_is_left_to_it(work):
    work.compile(CUTOFF, "-ffunction-sections", *TUNED)
    assert work.journal.where("code generation by clang", "done")
    assert work.callers() == {"large_array"}


@pytest.mark.real_headers
def test_each_other_kind_changes_its_own_kernel(work):
    work.write("a.hip", LOOPS)
    work.compile("a.hip")
    before = work.instructions()
    for setting, kernel in {
        "unroll=20": "plain",
        "unroll-if=2000": "branching",
        "unroll-private=0": "in_private",
        "unroll-local=0": "in_local",
        "inline-max-blocks=1": "calling",
    }.items():
        work.compile("a.hip", "--gpu-threshold", setting)
        after = work.instructions()
        assert after[kernel] != before[kernel], setting
        assert kernel == "plain" or after["plain"] == before["plain"], setting


def test_the_host_object_is_unchanged(work):
    def host_code():
        found = elf.Elf(Region.of_path(str(work / "out.o")))
        kept = (each for each in found.sections if each.name.startswith((".text", ".strtab")))
        return [found.contents(each).head(1 << 20) for each in kept]

    host = "static int f(int x) { return x * x + 3; } int g(int x) { return f(f(x) ^ 1) * f(-x); }"
    work.write("a.hip", VECTORS.read_text() + host)
    work.compile("a.hip")
    expected = host_code()
    work.compile("a.hip", "--gpu-threshold=inline=0,unroll=0", "--gpu-inline-profile=legacy")
    assert work.callers()
    assert host_code() == expected


@pytest.mark.real_headers
@pytest.mark.promise
def test_plain_clang_gets_what_can_be_translated(work):
    work.write("a.hip", LOOPS + VECTORS.read_text())
    flags = ("--gpu-threshold=inline=20,inline-multiplier=3,unroll=20,unroll-local=0",)
    narrowed = ("-Xarch_gfx90a", "--gpu-max-threads-per-block=256")
    work.same_as_clang("a.hip", "--offload-arch=gfx90a:xnack+", *flags, *narrowed)
    assert work.callers("gfx90a:xnack+") >= {"forward"}
    assert set(work.kernels("max_threads", "gfx90a:xnack+").values()) == {256}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--gpu-inline-profile=legacy -S", "our back end does not handle -S"),
        ("--gpu-threshold=inline-alloca-cutoff=8 -fprofile-generate", "does not handle -fprofile"),
        ("-Xarch_gfx90a --gpu-unroll-threshold=1 -save-temps", "differs between targets"),
    ],
)
def test_what_cannot_be_translated_is_an_error(work, flags, cause):
    said = work.compile(CUTOFF, *flags.split(), targets="gfx90a,gfx1100", status=1)
    assert "error: cannot honour" in said
    assert cause in said
    assert work.names() == []


def test_errors_need_no_plain_clang(work):
    large = "__global__ void k(int i) { __shared__ volatile char all[70000]; all[i] = 1; }"
    work.write("a.hip", RUNTIME + large)
    said = work.compile("a.hip", *TUNED, status=1)
    assert "local memory (70000) exceeds limit" in said
    assert work.names() == ["a.hip"]


@pytest.mark.real_headers
@pytest.mark.promise
def test_llvms_warnings_obey_the_flags_under_a_policy_too(work):
    work.write("a.hip", RUNTIME + "__global__ void __launch_bounds__(256, 16) greedy() {}")
    assert "error: failed to meet occupancy" in work.compile("a.hip", *TUNED, "-Werror", status=1)
    assert work.compile("a.hip", *TUNED, "-Werror", "-Wno-pass-failed") == ""


def doubling(levels):
    lines = ["static __device__ float f0(float x, float *p) { return x * p[int(x)] + 1; }"]
    for n in range(levels):
        body = f"return f{n}(f{n}(x, p), p + 1);"
        lines.append(f"static __device__ float f{n + 1}(float x, float *p) {{ {body} }}")
    lines.append(f"__global__ void huge(float *p) {{ *p = f{levels}(*p, p); }}")
    return RUNTIME + "\n".join(lines) + "\n__global__ void small(float *p) { *p = f1(*p, p); }"


def test_inlining_everything_names_what_blows_up(work):
    work.write("a.hip", doubling(9))
    said = work.compile("a.hip", "--gpu-inline-profile=all")
    assert work.callers() == set()
    assert "warning: in 'huge' on gfx90a, inlining everything blows it up" in said
    assert "512 copies of f0" in said
    assert "small" not in said

    work.write("a.hip", doubling(40))
    said = work.compile("a.hip", "--gpu-inline-profile=all", status=1)
    assert "inlining everything would blow huge up" in said
