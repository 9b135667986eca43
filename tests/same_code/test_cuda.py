"""CUDA through the same driver."""

import os
import re
import shutil

import pytest
import samples
import sdks
from harness import BIN, CASES, CORPUS, HOME, ROOT

from wavecc.binary import Region, device_code
from wavecc.frontend import Cc1, cc1_flags

FLAGS = ("-O3", "--offload-arch=sm_80", "--cuda-include-ptx=all")
PROGRAM = """#include <cstdio>
__device__ float scale;
static __device__ int mailbox;
__shared__ float tile[64];
static __device__ float costly(float x, int n) {
  for (int i = 0; i < n; ++i) x = x / (x + i) + 1 / (x * x + scale);
  return x + tile[n % 64] + "text"[n % 4];
}
extern "C" __global__ void one(float *x, int n) {
  float kept[40];
  for (int i = 0; i < 40; ++i) kept[i] = x[i] * x[i + 1] + 1;
  tile[threadIdx.x] = *x, mailbox = n;
  *x = costly(sinf(*x), n) + kept[n];
}
extern "C" __global__ void __launch_bounds__(128) two(float *x) { *x = costly(*x, mailbox); }
static __global__ void own(float *x) { for (int i = 0; i < 12; ++i) x[i * i] += x[i + 99]; }
int main() {
  own<<<1, dim3(16, 4)>>>(nullptr);
  std::puts("started");
}
"""


@pytest.fixture
def cuda(work):
    work.environ["CUDA_PATH"] = HOME.cuda  # ahead of any toolkit that this machine has
    work.write("a.cu", PROGRAM)
    return work


def build(work, *argv, status=0, **variables):
    argv = ("wavec++", *FLAGS, "-Wno-unknown-cuda-version", *argv, "-c", "a.cu", "-o", "out.o")
    return work.run(*argv, status=status, WAVECC_JOURNAL=work.new_journal(), **variables).stderr


def ptx(work, target="sm_80"):
    """Of each kernel of out.o, by its symbol."""
    units = device_code.units(Region.of_path(str(work / "out.o")))
    (text,) = (x.data for u in units for x in u.images if (x.format, x.target) == ("PTX", target))
    return dict(
        re.findall(r"(?s)\.entry (\w+)(.*?)(?=\.entry|\.func|\Z)", text.head(text.size).decode())
    )


def callers(work, target="sm_80"):
    return {name for name, code in ptx(work, target).items() if "costly" in code}


@pytest.mark.promise
@pytest.mark.parametrize("flags", ["", "-O0", "-O2 -ffast-math", "-ffp-contract=off -Os", "-g"])
def test_the_object_is_clangs(cuda, flags):
    cuda.write(
        "a.cu", f'{PROGRAM}#define main other\n#include "{ROOT}/src/wavecc/tool/selftest.hip"'
    )
    build(cuda, *flags.split(), WAVECC_PASSTHROUGH=1)
    expected = (cuda / "out.o").read_bytes()
    build(cuda, *flags.split())
    assert (cuda / "out.o").read_bytes() == expected
    assert cuda.journal.units_reused()
    assert ("code generation by clang" in cuda.journal.column("step")) == (flags == "-g")


@pytest.mark.promise
@pytest.mark.parametrize("name", ["arithmetic", "calls"])
def test_the_corpus_gives_clangs_objects(cuda, name):
    cuda.write("a.cu", (CORPUS / f"{name}.hip").read_text())
    build(cuda, f"-I{ROOT}/bench/as_cuda", WAVECC_PASSTHROUGH=1)
    expected = (cuda / "out.o").read_bytes()
    build(cuda, f"-I{ROOT}/bench/as_cuda")
    assert cuda.journal.where("back end", "done")
    assert (cuda / "out.o").read_bytes() == expected


@pytest.mark.promise
def test_a_program_links_and_its_parts_are_cached(cuda):
    argv = ("wavec++", *FLAGS, "--cuda-gpu-arch=sm_90", "-w", "a.cu")
    assert "sm_90" in cuda.journal_of(*argv).users_of("clang's CUDA wrapper")
    assert cuda.run("./a.out").stdout == "started\n"
    first = (cuda / "a.out").read_bytes()
    assert cuda.journal_of(*argv).hits() == ["host", "sm_80", "sm_90"]
    assert (cuda / "a.out").read_bytes() == first
    cuda.write("a.cu", PROGRAM.replace("started", "edited"))
    journal = cuda.journal_of(*argv)
    assert journal.units_reused() == [(1, 1)] * 2
    assert journal.where("assemble").column("verdict") == ["taken"] * 2
    (found,) = cuda.json("inspect", "a.out")["files"]
    kinds = [(each["target"], each["format"]) for each in found["targets"]]
    assert kinds == [(x, kind) for x in ("sm_80", "sm_90") for kind in ("cubin", "PTX")]


@pytest.mark.long
def test_the_report_has_the_figures_of_ptxas_and_the_gate_guards_them(cuda):
    said = build(cuda, "--offload-arch=sm_90a", "-Xcuda-ptxas", "-v")
    pattern = r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes stack.*?Used (\d+) reg(.*?)\n"
    expected = {
        (name, target): (int(registers), int(stack), int(shared[0]) if shared else 0)
        for name, target, stack, registers, rest in re.findall(pattern, said, re.DOTALL)
        for shared in [re.findall(r"(\d+) bytes smem", rest)]
    }
    rows = cuda.json("report", "out.o", "--write-baseline=b.json")["kernels"]
    found = {(x["symbol"], x["target"]): (x["vgprs"], x["scratch"], x["lds"]) for x in rows}
    assert found == expected and found["one", "sm_90a"][1:] == (192, 256)
    cuda.write("a.cu", PROGRAM.replace("40", "44"))
    build(cuda)
    gate = ("wavetool", "report", "out.o", "--baseline=b.json", "--target=sm_80")
    assert "scratch 192 -> 208" in cuda.run(*gate, status=1).stdout


def test_what_a_cubin_does_not_tell_is_null(cuda):
    build(cuda)
    rows = cuda.json("report", "out.o", "--write-baseline=b.json")["kernels"]
    unknown = ("sgpr_spills", "agprs", "sgprs")
    assert {row[key] for row in rows for key in unknown} == {None}
    assert '"sgpr_spills": null' in (cuda / "b.json").read_text()
    table = cuda.run("wavetool", "report", "out.o", "--kernel=one").stdout.splitlines()
    assert table[1].split()[2:5] == ["-", "-", "0/-"]
    (cuda / "amd.co").write_bytes(samples.code_object("gfx90a"))
    rows = cuda.json("report", "out.o", "amd.co", "--sort=sgprs")["kernels"]
    assert [row["name"] for row in rows[:2]] == ["kernel", "one"]

    baselines = ("b.json", ROOT / "tests/inputs/released/baseline-cuda.json")
    for stored in baselines:
        assert cuda.json("report", "out.o", f"--baseline={stored}")["changes"] == []
    cuda.write("a.cu", PROGRAM.replace("40", "44"))
    build(cuda)
    for stored in baselines:
        (change,) = cuda.json("report", "out.o", f"--baseline={stored}", status=1)["changes"]
        assert change["regressed"] == ["scratch"]


def test_thresholds_for_one_target_and_for_one_kernel(cuda):
    build(cuda, "--offload-arch=sm_90", "-Xarch_sm_90", "--gpu-threshold=inline=0,unroll=0")
    assert (callers(cuda), callers(cuda, "sm_90")) == (set(), {"one", "two"})
    assert ["bra" in ptx(cuda, each)["_ZL3ownPf"] for each in ("sm_80", "sm_90")] == [False, True]
    entry = 'match = "two"\ntarget = "sm_80"\ninline = 0\nscheduler = "max-ilp"'
    cuda.write("s.toml", f"[[kernel]]\n{entry}")
    said = build(cuda, "--gpu-settings=s.toml")
    assert "s.toml:1: scheduler is a setting for AMD's GPUs, and not for CUDA" in said
    code = ptx(cuda)
    assert callers(cuda) == {"two"} and len(code) == 3
    assert "[_ZL7mailbox]" in code["one"] and "[_ZL7mailbox]" in code["two"]


def test_the_vector_bonus_starts_from_that_of_nvptx(cuda):
    text = (CASES / "inline_vector_bonus.hip").read_text()
    cuda.write("a.cu", text.replace("#include <hip/hip_runtime.h>", ""))

    def stays(*flags):
        build(cuda, "--gpu-inline-threshold=10", *flags)
        return any("scramble" in each for each in ptx(cuda).values())

    assert not stays() and stays("--gpu-threshold=inline-vector-bonus=0")


def test_bounds_are_set_inferred_and_checked(cuda):
    said = build(cuda, "--gpu-max-threads-per-block=32")
    assert "a.cu:18:3: warning: kernel 'own' is launched with 64 threads per block" in said
    assert cuda.kernels("max_threads", "sm_80") == {"one": 32, "two": 128, "own": 32}
    flags = ("--gpu-max-threads-per-block=auto", "--cuda-device-only", "-S", "-w")
    cuda.run("wavec++", *FLAGS, *flags, "a.cu")
    text = (cuda / "a-cuda-nvptx64-nvidia-cuda-sm_80.s").read_text()
    assert re.findall(r"\.maxntid (\d+)", text) == ["128", "64"]


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [
        ("--gpu-lds=table", 1, "lds is a setting for AMD's GPUs, and not for CUDA"),
        ("--gpu-threshold=unroll-if=1", 1, "unroll-if is a setting for AMD's GPUs"),
        ("--gpu-simulate", 1, "works for HIP, and not for CUDA"),
        ("--offload-arch=gfx90a", 1, "is no target for CUDA"),
        ("--offload-arch=sm_11", 1, "unsupported CUDA gpu architecture: sm_11"),
        ("-fgpu-rdc --gpu-inline-profile=tuned-2019", 1, "cannot honour"),
        ("-fgpu-rdc --gpu-max-threads-per-block=64 -###", 0, "leaves every kernel alone"),
    ],
)
def test_what_does_not_apply_is_named(cuda, flag, status, message):
    assert message in build(cuda, *flag.split(), status=status)


def test_the_users_toolkit_comes_first_unless_clang_cannot_use_it(cuda):
    (cuda / "mine").symlink_to(HOME.cuda)
    (cuda / "part/include").mkdir(parents=True)
    for name, is_taken in (("mine", True), ("part", False)):
        said = build(cuda, "-###", CUDA_PATH=cuda / name)
        assert (f"{cuda / name}/bin/ptxas" in said) == is_taken
    said = cuda.run("wavec++", "-###", "-c", "a.cu", f"--cuda-path={cuda / 'mine'}").stderr
    assert f'"{cuda / "mine"}/bin/ptxas" "-m64" "-O0" "--gpu-name" "sm_75"' in said


def test_a_toolkit_that_changes_in_place_is_noticed(cuda):
    root = cuda / "mine"
    shutil.copytree(HOME.cuda, root, copy_function=os.symlink, symlinks=True)
    for version, ptx_feature in (("12000", "+ptx80"), ("12040", "+ptx84")):
        (root / "include/cuda.h").unlink()
        (root / "include/cuda.h").write_text(f"#define CUDA_VERSION {version}\n")
        assert ptx_feature in build(cuda, "-###", CUDA_PATH=root)


def test_commands_that_need_no_help_reach_clang_as_they_are(cuda):
    def said(*argv):
        return cuda.run("wavec++", "-###", *argv).stderr

    (cuda / "sys/usr/lib").mkdir(parents=True)
    (cuda / "sys/usr/lib/cuda").symlink_to(HOME.cuda)
    flags = ("--sysroot=sys", "--cuda-path-ignore-env", "--no-offload-arch=gfx90a")
    assert "sys/usr/lib/cuda/bin/ptxas" in said(*FLAGS, *flags, "-c", "a.cu")
    assert f"Found CUDA installation: {HOME.cuda}" in said("-v", f"--cuda-path={HOME.cuda}")
    assert "-lcudart_static" not in said(*FLAGS, "-shared", "-fPIC", "a.cu")


def test_recursion_shows_in_a_bare_cubin(cuda):
    body = "int a[20]; for (int &x : a) x = *p++; return n < 2 ? *p : a[f(p, n - 1)] * f(p, n / 2);"
    kernel = "__global__ void k(int *p) { *p = f(p, *p); }"
    cuda.write("a.cu", f"__device__ int f(int *p, int n) {{ {body} }}\n{kernel}")
    build(cuda, "--cuda-device-only")
    (row,) = cuda.json("report", "out.o")["kernels"]
    assert (row["target"], row["dynamic_stack"]) == ("sm_80", True) and row["scratch"] >= 80


def test_a_file_that_fatbinary_writes_is_written_each_time(cuda):
    for _ in range(2):
        build(cuda, "-Xcuda-fatbinary", "--embedded-fatbin=also.c")
        (cuda / "also.c").unlink()


@pytest.mark.promise
def test_thrust_is_cached_and_precompiled(cuda):
    text = "#include <thrust/complex.h>\n__global__ void k(thrust::complex<float> *x) { *x *= %d; }"
    for factor in (2, 3):
        cuda.write("a.cu", text % factor)
        build(cuda)
    assert "sm_80" in cuda.journal.users_of("thrust/complex.h")
    build(cuda)
    assert cuda.journal.hits() == ["host", "sm_80"]
    ours = (cuda / "out.o").read_bytes()
    build(cuda, WAVECC_PASSTHROUGH=1)
    assert (cuda / "out.o").read_bytes() == ours


@pytest.mark.long
def test_cmake_takes_it_for_clang(cuda):
    lines = "cmake_minimum_required(VERSION 3.25)\nproject(p CUDA)\nadd_executable(a a.cu)\n"
    cuda.write("CMakeLists.txt", lines)
    cmake = sdks.TOOLS / "cmake/bin/cmake"
    choices = (f"-DCMAKE_CUDA_COMPILER={BIN}/wavec++", f"-DCUDAToolkit_ROOT={HOME.cuda}")
    said = cuda.run(cmake, "-B", "b", *choices, "-DCMAKE_CUDA_ARCHITECTURES=80").stdout
    assert "The CUDA compiler identification is Clang 22" in said
    cuda.run(cmake, "--build", "b")
    assert cuda.run("b/a").stdout == "started\n"
    assert "sm_80" in cuda.run("wavetool", "cache", "why", "a.cu").stdout


@pytest.mark.parametrize("flag", cc1_flags.FOR_ASSEMBLY)
def test_a_flag_that_only_nvptx_honours_sends_any_other_job_to_clang(flag):
    def is_ours(triple):
        job = Cc1.parse(["clang", "-cc1", "-triple", triple, flag, "-o", "a", "-x", "hip", "b"])
        return job.flags[-1].role is cc1_flags.Role.BACK_END

    assert [*map(is_ours, ("nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"))] == [True, False]
