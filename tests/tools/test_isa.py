"""`wavetool isa`"""

import re
import struct

import pytest
from harness import BARE, CASES, CORPUS, HOME, llvm_tool, long

from wavecc.binary import Region, code_object

CALLS = """#include "bare.h"
__device__ int counter;
static __device__ __attribute__((noinline)) int deep(int x) { return x * counter; }
__device__ __attribute__((noinline)) int callee(int x) { return deep(x) + deep(x + 1); }
__global__ void caller(int *x, int n) {
  for (int i = 0; i < n; ++i)
    x[i] = callee(x[i]);
}
__global__ void other(int *x) { *x = 1; }
"""
ARGV = (*BARE, "-O3", "--offload-arch=gfx90a")


def isa(work, *argv, status=0):
    return work.run("wavetool", "isa", *argv, status=status).stdout


@pytest.mark.parametrize(
    ("targets", "names"),
    [("gfx90a,gfx1100", "[acw]*"), long("gfx906,gfx90a,gfx942,gfx1100,gfx1201", "*")],
)
def test_it_agrees_with_llvm_objdump_on_every_kernel_of_the_corpus(work, targets, names):
    sources = sorted(CORPUS.glob(f"{names}.hip"))
    work.run("wavecc", f"--offload-arch={targets}", "-w", "-c", *sources)
    for name in (f"{source.stem}.o" for source in sources):
        kernels = work.json("isa", name)["kernels"]
        assert len(kernels) == len(work.json("report", name)["kernels"])
        for target, code in work.payloads(name).items():
            (work / "code").write_bytes(code)
            listing = work.run(llvm_tool("llvm-objdump"), "-dz", "code").stdout
            expected = {}
            for symbol, body in re.findall(r"(?m)^\w+ <(.*)>:\n((?:\t.*\n)*)", listing):
                lines = [" ".join(x.partition("//")[0].split()) for x in body.splitlines()]
                expected.setdefault(symbol, []).append(lines)
            for kernel in (x for x in kernels if x["target"] == target):
                for function in kernel["functions"]:
                    ours = [x["raw"] for x in function["instructions"]]
                    (theirs, *_) = (
                        x for x in expected[function["symbol"]] if x[: len(ours)] == ours
                    )
                    assert ours and {x.split()[0] for x in theirs[len(ours) :]} <= PADDING
                    assert "other" not in function["kinds"]


PADDING = {"s_nop", "s_code_end", "v_cndmask_b32_e32", "v_illegal"}  # the last two are zeros


@pytest.mark.parametrize("target", ["gfx90a", "gfx1201", long("gfx1250")])
def test_callees_labels_and_source_lines(work, target):
    work.write("a.hip", CALLS)
    text = isa(work, "--kernel=caller", "--", *BARE, "-O3", f"--offload-arch={target}", "a.hip")
    assert work.names() == ["a.hip"]
    assert re.findall(r"(?m)^(?:Its callee (.*)|(\w+) on )", text) == [
        ("", "caller"),
        ("callee", ""),
        ("deep", ""),
    ]
    assert "; a.hip:7  x[i] = callee(x[i]);\n" in text and "counter" in text
    (label,) = re.findall(r"s_cbranch\w+ (L\d+) +; back", text)
    assert f"\n{label}:\n" in text and re.search(r"\d+ instructions: \d+ \w+, ", text)
    work.compile("-g", *BARE, "a.hip", targets=target)
    assert "a.hip:7" in isa(work, "out.o") and "a.hip" not in isa(work, "out.o", "--no-source")
    assert work.kernels("place", target)["caller"] == f"{work.folder}/a.hip:5"


@pytest.mark.light
@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1030"])
def test_the_marked_spills_are_those_that_llvm_made(work, target):
    array = "__global__ void array(int *x) { int a[99]; a[0] = 1, a[*x] = 2; *x = a[x[1]]; }"
    argv = (
        "--offload-arch",
        target,
        work.write("a.hip", (CASES / "bounds_spill.hip").read_text() + array),
    )
    assembly = work.run("wavecc", *argv, "--cuda-device-only", "-S", "-o-").stdout
    kernels = {x["name"][:5]: x["functions"][0] for x in work.json("isa", "--", *argv)["kernels"]}
    marks = [x["spill"] for x in kernels["filte"]["instructions"]]
    assert marks.count("spill") == assembly.count("Folded Spill") > 0
    assert marks.count("spill") + marks.count("reload") == kernels["filte"]["kinds"]["scratch"]
    assert kernels["array"]["kinds"]["scratch"] > 0
    assert not any(x["spill"] for x in kernels["array"]["instructions"])


def test_against_shows_changes_and_no_addresses(work):
    work.compile(*BARE, work.write("a.hip", CALLS))
    (work / "out.o").rename(work / "old.o")
    moved = CALLS.replace(
        "__device__ int c", "__device__ int pad[999];\n__global__ void a() {}\n__device__ int c"
    )
    work.compile(*BARE, work.write("a.hip", moved))
    chosen = ("--against=old.o", "--kernel=caller")
    assert isa(work, "out.o", *chosen) == "1 of 1 kernels are the same.\n"
    work.write("a.hip", moved.replace("x * counter", "x ^ counter"))
    text = isa(work, *chosen, "--", *ARGV, "a.hip", status=1)
    assert [x.split()[0] for x in text.splitlines() if x[:1] in ("+", "-")] == [
        "-v_mul_lo_u32",
        "+v_xor_b32_e32",
    ]
    verdicts = work.json("isa", "--against=old.o", "--", *ARGV, "a.hip", status=1)["kernels"]
    assert sorted(x["verdict"] for x in verdicts) == ["changed", "new", "same"]


ALIKE = """#include "bare.h"
template <int N> __device__ __noinline__ int f(int x) { return N == 1 ? x * 3 : x * x; }
struct V { __device__ __noinline__ int get(int x) const { return x * n; } int n; };
__global__ void swap(V *v) { v->n = f<3 - A>(f<A>(v->get(v[1].n))); }
__global__ void lds(int *p, int i) {
  __shared__ volatile int s[A * 256];
  s[i] = *p, *p = s[p[1]];
}
"""


def test_against_tells_instances_and_figures_apart(work):
    work.compile(*BARE, "-DA=1", work.write("a.hip", ALIKE))
    assert re.findall(r"(\S+)@lo", isa(work, "out.o")) == ["get", "f<1>", "f<2>"]
    text = isa(work, "--against=out.o", "--", *ARGV, "-DA=2", "a.hip", status=1)
    assert re.search(r"(?m)^\+.* f<.>@lo$", text) and "0 of 2 kernels are the same" in text
    assert "lds on gfx90a\n  LDS 1024 -> 2048\n  The instructions are the same.\n" in text


NEIGHBOURS = """#include <hip/hip_runtime.h>
#ifdef MORE
__device__ int pad[1000];
__device__ __noinline__ int more(int x) { printf("%d", x); return pad[x]; }
__global__ void first(int *p) { *p = more(*p); }
#endif
__device__ int table[10];
__global__ void says(int *p) { printf("%d", *p); }
__global__ void reads(int *p) { *p = table[*p - 1]; }
"""


def test_against_ignores_alignment_and_the_neighbours_of_a_variable(work):
    work.compile(work.write("a.hip", NEIGHBOURS), targets="gfx1100")
    assert " table-4@lo" in isa(work, "out.o", "--kernel=reads")
    argv = ("--against=out.o", "--", "-O3", "--offload-arch=gfx1100", "-DMORE", "a.hip")
    verdicts = {x["name"][:4]: x["verdict"] for x in work.json("isa", *argv, status=1)["kernels"]}
    assert verdicts == {"firs": "new", "says": "same", "read": "same"}


def test_relocatable_code_is_shown_as_it_is_linked(work):
    work.write(
        "a.hip", '#include "bare.h"\n__device__ int f();\n__global__ void k(int *x) { *x = f(); }'
    )
    work.write("b.hip", '#include "bare.h"\n__device__ int f() { return 4321; }')
    assert "0x10e1" in isa(work, "--", *ARGV, "-fgpu-rdc", "-fPIC", "a.hip", "b.hip")


def test_bad_input(work):
    def said(*argv):
        return work.run("wavetool", "isa", *argv, status=2, CUDA_PATH=HOME.cuda).stderr

    work.compile(*BARE, work.write("a.hip", CALLS))
    assert "matches no kernel" in said("out.o", "--kernel=nothing")
    assert "is not an object" in said("a.hip") and "No such file" in said("out.o", "--against=no")
    assert "only for gfx90a" in said("out.o", "--target=gfx1100")
    assert "does not build" in said("--", *ARGV, work.write("b.hip", "error"))
    assert "nvdisasm" in said(
        "--", "--offload-arch=sm_80", work.write("c.cu", "__global__ void k() {}")
    )


@pytest.mark.parametrize("name", ["_Z6callerPii", "_Z6calleei"])
def test_a_function_that_ends_outside_its_section_is_refused(work, name):
    work.compile(*BARE, "-O3", work.write("a.hip", CALLS).name, targets="gfx90a")
    code = work.payloads()["gfx90a"]
    (symbol,) = (x for x in code_object.read(Region.of_bytes(code, "")).symbols if x.name == name)
    right, wrong = (struct.pack("<QQ", symbol.address, size) for size in (symbol.size, 1 << 20))
    (work / "bad.co").write_bytes(code.replace(right, wrong))
    done = work.run("wavetool", "isa", "bad.co", "--kernel", "caller", status=2)
    assert f"the function {name} ends outside its section" in done.stderr
