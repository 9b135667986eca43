"""clang's new offload driver, an option in clang 22, the default in 23, and the only one in 24."""

import hashlib
import re

import pytest
import sdks
from harness import BARE, CASES, CORPUS, RUNTIME

from wavecc.compare import comparison
from wavecc.settings import knobs

pytestmark = pytest.mark.promise

NEW, BOTH = "--offload-new-driver", ["gfx1100", "gfx90a:xnack+"]
SMALL = '#include "bare.h"\n__global__ void k(unsigned *x) { *x = touch(x, 4, 2) + VALUE; }\n'


def compared(work, *argv):
    """Returns the journal of our compile, after requiring clang's code and its diagnostics."""
    argv = ("-cuid=test", *argv)
    said = work.compile(*argv, targets=",".join(BOTH), WAVECC_PASSTHROUGH=1)
    expected = (work / "out.o").read_bytes()
    assert work.compile(*argv, targets=",".join(BOTH)) == said
    verdicts = comparison.compare((work / "out.o").read_bytes(), expected)
    assert {x.target for x in verdicts if x.kind == comparison.KERNEL} == {*BOTH}
    assert [x for x in verdicts if x.differences] == []
    return work.journal


@pytest.mark.parametrize(
    "flags", [(), ("-g", "--offload-compress", "-mllvm", "-enable-post-misched=0")], ids=" ".join
)
def test_our_back_end_makes_both_of_its_stages(work, flags):
    argv = (NEW, *flags, CORPUS / "arithmetic.hip")
    journal = compared(work, *argv)
    assert len(journal.where(verdict="units_reused")) == 2 * len(BOTH)
    assert not journal.where(verdict="fell_back")
    assert work.compile("-cuid=test", *argv, targets=",".join(BOTH)) == ""
    assert work.journal.hits() == [*BOTH, "host"]


def test_lld_links_alone_where_calls_stay(work):
    journal = compared(work, NEW, CASES / "lds_helpers.hip")
    assert journal.where("lld alone", why="calls_in_link").targets() == BOTH


def test_a_warning_of_its_link_is_in_llds_words(work):
    loop = '_Pragma("unroll") for (unsigned i = 1; i != *x; i *= 3) x[i] = 1;'
    work.write("a.hip", f'#include "bare.h"\n__global__ void k(unsigned *x) {{ {loop} }}')
    argv = (*BARE, NEW, "-Wno-pass-failed", "a.hip")
    assert "lld: warning: " in (said := work.compile(*argv, WAVECC_PASSTHROUGH=1))
    assert work.compile(*argv) == said
    assert not work.journal.where(verdict="fell_back")


def test_tuning_works_under_it(work):
    work.compile(NEW, CASES / "lds_indirect.hip", "--gpu-lds=table")
    assert sorted(work.kernels("lds").values()) == [0, 49152]
    work.compile(*BARE, NEW, "-DVALUE=1", "--gpu-inline-threshold=0", work.write("a.hip", SMALL))
    assert not work.journal.where("plain clang")


@pytest.mark.light
def test_the_simulator_works_under_it(work):
    body = '__global__ void k(unsigned *x) { *x = 39; }\nint main() { run("k", k); }'
    work.run(
        "wavecc",
        NEW,
        "--gpu-simulate",
        "--offload-arch=gfx90a",
        work.write("a.hip", RUNTIME + body),
    )
    assert work.run("prlimit", "--data=unlimited", "./a.out").stdout == "k 39 0\n"


CALLEE = """#include "bare.h"
__device__ unsigned total = 5;
__attribute__((weak)) __device__ unsigned chosen() { return WHICH; }
"""
CALLER = """#include "bare.h"
extern __device__ unsigned total;
__device__ unsigned chosen();
__global__ void k(unsigned *x) { *x = 100 * total + chosen(); }
int main() { run("k", k); }
"""
WEAK = '#include "bare.h"\n__attribute__((weak)) __device__ unsigned chosen() { return 2; }'


@pytest.mark.parametrize("major", [22, 23, 24])
def test_our_back_end_makes_its_link_of_relocatable_code(work, major):
    """Objects come before archives, whatever the command's order, so their weak function wins."""
    flags = (NEW,) if major == 22 else ()
    work = work if major == 22 else sdks.use_debians(work, major)
    common = ("wavecc", *BARE, *flags, "-fgpu-rdc", "-fPIC", "-Qunused-arguments", "-no-hip-rt")
    common += (f"--offload-arch={','.join(BOTH)}",)
    for name, text in {"callee": CALLEE, "caller": CALLER, "weak": WEAK}.items():
        work.write(f"{name}.hip", text)
    work.run(*common, "-DWHICH=1", "-c", "callee.hip", "caller.hip", "weak.hip")
    assert b".llvm.offloading" in (work / "caller.o").read_bytes()
    (work / "my lib").mkdir()
    work.run("ar", "rc", "my lib/libparts.a", "callee.o")
    inputs = ("caller.o", "-Lmy lib", "-lparts", "weak.o")
    link = (*common, "-shared", *inputs, "-o", "out.o")
    work.run(*link, WAVECC_PASSTHROUGH=1)
    clangs = (work / "out.o").read_bytes()
    assert len(work.journal_of(*link, WAVECC_CACHE_DIR="own").units_reused()) == len(BOTH)
    verdicts = comparison.compare((work / "out.o").read_bytes(), clangs)
    assert {x.target for x in verdicts if x.kind == comparison.KERNEL} == {*BOTH}
    assert [x for x in verdicts if x.differences] == []
    assert work.journal_of(*link, WAVECC_CACHE_DIR="own").hits() == BOTH
    if major == 24:
        work.run(*common, "--gpu-simulate", "--gpu-lds=table", "caller.hip", *inputs[1:])
        assert work.run("prlimit", "--data=unlimited", "./a.out").stdout.startswith("k 502 ")


def test_unusual_objects_give_clangs_link(work):
    """One has two sources' code, one is for ThinLTO, and one has OpenMP's code for the same GPU."""
    sdks.use_debians(work, 24).write(
        "omp.c", "#pragma omp declare target\nint of_openmp = 1;\n#pragma omp end declare target"
    )
    common = ("wavec++", *BARE, "-O2", "-fPIC", "-w", "-no-hip-rt", "--offload-arch=gfx90a")
    work.run(*common, "-fopenmp", "-xc", "-c", "omp.c")
    common += ("-fgpu-rdc", "--hip-link")
    for name, text in {"callee": CALLEE, "caller": CALLER, "weak": WEAK}.items():
        work.run(*common, "-DWHICH=1", "-c", work.write(f"{name}.hip", text))
    work.run(*common, "-DWHICH=1", "-foffload-lto=thin", "-c", "callee.hip", "-o", "thin.o")
    work.run("ld", "-r", "weak.o", "callee.o", "caller.o", "-o", "all.o")
    for inputs in (["all.o"], ["caller.o", "thin.o"], ["caller.o", "callee.o", "omp.o"]):
        made = []
        for passes_through in (1, 0):
            work.run(*common, "-shared", *inputs, "-o", "out.o", WAVECC_PASSTHROUGH=passes_through)
            made.append((work / "out.o").read_bytes())
        assert [x for x in comparison.compare(*made) if x.differences] == []
        assert (b"of_openmp" in made[1] and b"__tgt_register_lib" in made[1]) == ("omp.o" in inputs)


@pytest.mark.parametrize("major", [23, 24])
def test_the_tools_read_and_slim_its_relocatable_objects(work, major):
    sdks.use_debians(work, major).write("a.hip", SMALL)
    work.compile(*BARE, "-DVALUE=1", "-fgpu-rdc", "-fPIC", "a.hip", targets=",".join(BOTH))
    assert [*work.payloads()] == BOTH
    work.run("wavetool", "slim", "--keep=gfx1100", "out.o", "-o", "slim.o")
    link = ("-fgpu-rdc", "-no-hip-rt", "--offload-arch=gfx1100", "-shared", "slim.o", "-o", "out.o")
    work.run("wavecc", *link, WAVECC_PASSTHROUGH=1)
    assert [*work.payloads()] == ["gfx1100"] and [*work.kernels("lds", "gfx1100")] == ["k"]


def test_tuning_is_refused_if_the_wrapper_must_link(work):
    work.compile(*BARE, NEW, "-DVALUE=1", "-fgpu-rdc", "-fPIC", work.write("a.hip", SMALL))
    link = ("wavecc", NEW, "-shared", "out.o", "--gpu-lds=table")
    assert "given no -fgpu-rdc" in work.run(*link, "--offload-arch=gfx90a", status=1).stderr
    said = work.run(*link, "-fgpu-rdc", "--offload-arch=gfx1100", status=1).stderr
    assert "code for gfx90a, which --offload-arch lacks" in said


def test_plain_clangs_link_gets_the_tuning_too(work):
    callee = "static __device__ unsigned f(unsigned *x) { return touch(x, 4, 2); }"
    kernel = "__global__ void k(unsigned *x) { *x = f(x) + f(x + 9); }"
    work.write("a.hip", f'#include "bare.h"\n{callee}\n{kernel}')
    argv = (*BARE, NEW, "--gpu-threshold=inline=0,inline-multiplier=1", "a.hip")
    work.compile(*argv, WAVECC_PASSTHROUGH=1)
    assert work.callers() == {"k"}
    argv = (*BARE, NEW, "-Xarch_gfx90a", "--gpu-threshold=inline=0", "a.hip")
    said = work.compile(*argv, targets="gfx90a,gfx1100", WAVECC_PASSTHROUGH=1, status=1)
    assert "tuning that differs between targets" in said


def test_verbose_output_has_the_linkers_own_command_for_cmake(work):
    argv = (*BARE, NEW, "--offload-arch=gfx90a", "-DVALUE=1", "-fPIC", "-shared", "-v")
    said = work.run("wavecc", *argv, work.write("a.hip", SMALL)).stderr
    (command,) = re.findall(r'(?m)^ "[^"]*[-/]ld[^/"]*" .*', said)
    assert " -l:libamdhip64" in command


def test_a_folder_that_it_cannot_work_in_spoils_no_later_compile(cold):
    (cold / "a,b").mkdir()
    argv = (*BARE, NEW, "-DVALUE=1", cold.write("a.hip", SMALL))
    cold.compile(*argv, TMPDIR=cold / "a,b", status=1)
    cold.compile(*argv)
    assert cold.journal.units_reused()


@pytest.mark.parametrize("flags", [("-g",), ("-fgpu-rdc",)], ids=" ".join)
def test_a_build_is_reproducible_under_it(work, flags):
    made = []
    for name in ("one", "a second"):
        source = work.write(f"{name}/a.hip", SMALL)
        mapped = (f"-ffile-prefix-map={source.parent}=.", "-DVALUE=1", *flags)
        work.compile(*BARE, NEW, *mapped, source, targets=",".join(BOTH), WAVECC_CACHE_DIR=name)
        assert not work.journal.where("plain clang")
        made.append((work / "out.o").read_bytes())
    assert made[0] == made[1]


@pytest.mark.parametrize("major", [23, 24])
def test_a_newer_clang_gives_the_kernels_of_its_default_driver(work, major):
    text = (CORPUS / "waves.hip").read_text()
    journal = compared(sdks.use_debians(work, major), work.write("a.hip", text))
    assert b"clang version %d." % major in (work / "out.o").read_bytes()
    assert len(journal.where(verdict="units_reused")) == 2 * len(BOTH), "two stages of ours"
    assert journal.where("precompiled header", "used").targets() == [*BOTH, "host"]
    assert not journal.where("precompiled header", "unused"), "it uses HIP 7's warpSize"
    argv = ("-cuid=test", work / "a.hip")
    work.compile(*argv, targets=",".join(BOTH))
    assert work.journal.hits() == [*BOTH, "host"]
    work.write("a.hip", f"{text}// More.\n")
    work.compile(*argv, targets=",".join(BOTH))
    assert work.journal.where("second stage", "taken").targets() == BOTH


def test_our_passes_and_the_simulator_under_llvm_24(work):
    report = sdks.use_debians(work, 24).json("selftest", "--simulate", "--offload-arch=gfx1100")
    assert report["ok"] and report["versions"]["libllvm"].startswith("24.")
    assert len(report["runs"]) == len(knobs.PROFILES) + 5
    work.compile(CASES / "lds_indirect.hip", "--gpu-lds=table", targets="gfx1100")
    assert sorted(work.kernels("lds", "gfx1100").values()) == [0, 49152]


def test_clang_24_works_without_its_libllvm(work):
    sdks.add_clang_alone(work, sdks.lay_out(work, "vendor", 7), 24)
    work.write("b.hip", SMALL)
    for mode in (("--genco",), ("-fgpu-rdc",)):
        argv = (*BARE, "-DVALUE=1", *mode, "--offload-arch=gfx90a:xnack+", "b.hip")
        assert not work.same_as_clang(*argv).where("plain clang", target="")


COUNT = 150
# Each of these would get other code in a unit that took itself for the whole.
SHARED = """#include "bare.h"
static __device__ const int table[] = {3, 1, 4, 1, 5};
__shared__ int common[2];
static __device__ __noinline__ int stays(int x, int factor) { return x * x * factor; }
__device__ __noinline__ int outer(int x) { return stays(x, 3) + "text"[x]; }
__device__ int unused(int x) { return stays(x, 7); }
__attribute__((weak, visibility("protected"))) __device__ int exported(int x) { return x; }
inline __device__ int own(int x) { __shared__ int cells[4]; return cells[x] += cells[x + 1]; }
__global__ void reader(int *x) { *x = common[*x]; }
"""


def write_large(work, number=0):
    body = "for (int i = 0; i < 2; ++i) *x += table[*x] * outer(*x) + own(x[1]) + (common[*x] = 1)"
    kernels = (
        f"__global__ void k{n}(int *x) {{ {body} + {n or number}; }}\n" for n in range(COUNT)
    )
    return work.write("a.hip", SHARED + "".join(kernels))


def test_lds_stays_whole_if_one_kernel_of_the_file_needs_that(work):
    cells = (
        "__shared__ int c[2]; c[0] = x[0], c[1] = x[1]; __builtin_amdgcn_s_barrier(); return c[i];"
    )
    text = write_large(work).read_text().replace("own(x[1])", "pick(x, 1)")
    pick = f"static __device__ int pick(int *x, int i) {{ {cells} }}\n"
    any_cell = "__global__ void any(int *x) { *x = pick(x, x[2]); }\n"
    work.write(
        "a.hip", text.replace("__global__ void reader", f"{pick}{any_cell}__global__ void reader")
    )
    sdks.use_debians(work, 24).run(
        "wavetool", "compare", "--", *BARE, "--offload-arch=gfx90a", "a.hip"
    )


@pytest.mark.parametrize("flags", [("-O3",), ("-O2", "-g")], ids=" ".join)
def test_both_stages_have_units_and_an_edit_costs_one_of_each(cold, flags):
    argv = (*BARE, *flags, write_large(sdks.use_debians(cold, 24)))
    (result,) = cold.json("compare", "--", "--offload-arch=gfx90a", *argv)["files"]
    assert result["plain_clang"] == {} and len(result["kernels"]) == COUNT + 1
    cold.compile(*argv)
    cold.compile(*argv[:-1], write_large(cold, number=999))
    stages = cold.journal.where(verdict="units_reused")
    assert [(x["units"] > 2, x["units"] - x["reused"]) for x in stages] == [(True, 1)] * 2
    warm = (cold / "out.o").read_bytes()
    cold.compile(*argv, WAVECC_CACHE="off")
    assert (cold / "out.o").read_bytes() == warm
    checksum = hashlib.md5((cold / "a.hip").read_bytes()).digest()
    assert (checksum in cold.payloads()["gfx90a"]) == ("-g" in flags)


def test_a_callee_with_a_literal_ties_no_units(cold):
    """LLVM 24 notes a hash of each literal's name, and every unit has another name for one."""
    reads = (" + ".join(f'"{n} {more}"[*x]' for more in range(1 + n % 7)) for n in range(COUNT))
    kernels = (
        f"__global__ void k{n}(int *x) {{ *x = {read}; *x += f(*x); }}\n"
        for n, read in enumerate(reads)
    )
    callee = 'static __device__ __noinline__ int f(int x) { return "text"[x]; }\n'
    sdks.use_debians(cold, 24).write("a.hip", f'#include "bare.h"\n{callee}{"".join(kernels)}')
    journal = compared(cold, *BARE, "a.hip")
    assert min(journal.where(verdict="units_reused").column("units")) > 1
    assert not journal.where("units", "noted")
