"""Settings for single kernels, and the units that they split a module into."""

import re

import comgr
import pytest
from harness import BARE, CASES, CORPUS, RUNTIME, llvm_tool

pytestmark = pytest.mark.light


def settings(work, **by_kernel):
    entries = (f'[[kernel]]\nmatch = "{name}"\n{text}\n' for name, text in by_kernel.items())
    work.write("my settings.toml", "format = 1\n" + "".join(entries))
    return "--gpu-settings=my settings.toml"


def test_one_kernel_changes_and_the_other_does_not(work):
    source = CASES / "unroll_lds.hip"
    work.compile(source)
    before = work.instructions()
    flag = settings(work, plain="unroll-runtime-local = 0", absent="inline = 1")
    work.compile(source, flag, "-MD")
    loads = work.count("ds_read")
    assert loads["plain"] == 1 < loads["unrolled"]
    assert work.instructions()["unrolled"] == before["unrolled"]
    assert comgr.kernel_count(work.payloads()["gfx90a"]) == 2
    decisions = work.journal.decisions("settings")
    assert ("my settings.toml:5", "'absent' matches no kernel") in decisions
    assert "my\\ settings.toml" in (work / "out.d").read_text()


@pytest.mark.parametrize(
    ("flag", "setting", "caller"),
    [("inline=250", "inline = 0", "forward"), ("inline=0", "inline = 250", "backward")],
)
def test_a_shared_callee_does_not_earn_the_bonus_of_a_last_call(work, flag, setting, caller):
    source = CASES / "inline_vector_bonus.hip"
    work.compile(source, f"--gpu-threshold={flag}", settings(work, forward=setting))
    assert work.callers() == {caller}
    assert set(work.instructions()) == {"forward", "backward", "scramble"}


def test_a_callee_that_stays_keeps_its_kernels_bound(work):
    body = (CASES / "bounds_spill.hip").read_text().partition("void run_filter")[0]
    kernels = "__global__ __launch_bounds__(256) void {}(float *p, int n) {{ filter(p, n); }}\n"
    callee = body.replace("static __global__", "static __device__ __noinline__")
    work.write("a.hip", callee + kernels.format("one") + kernels.format("two"))
    work.compile("a.hip")
    whole = work.kernels("scratch")
    work.compile("a.hip", settings(work, one="inline = 1"))
    assert work.kernels("scratch") == whole


@pytest.mark.real_headers
def test_a_shared_callee_that_prints_gives_no_kernel_a_dynamic_stack(work):
    callee = 'static __device__ __noinline__ void say(int x) { printf("%s %d", "is", x); }\n'
    kernels = "__global__ void one() { say(1); }\n__global__ void two() { say(2); }\n"
    work.compile(work.write("a.hip", RUNTIME + callee + kernels), settings(work, one="inline = 1"))
    (work / "code").write_bytes(work.payloads()["gfx90a"])
    notes = work.run(llvm_tool("llvm-readelf"), "--notes", "code").stdout
    assert re.findall(r"uses_dynamic_stack: *(\w+)", notes) == ["false", "false"]


@pytest.mark.parametrize(
    ("attribute", "mode"),
    [("__noinline__", "0"), ("", "0"), ("", "same(0)"), ("", "threadIdx.x & 3")],
)
@pytest.mark.real_headers
def test_constants_and_ranges_still_reach_a_shared_callee(work, attribute, mode):
    work.write(
        "a.hip",
        RUNTIME
        + f"""
static __device__ {attribute} void step(float *p, int m) {{
  *p = m > 3 ? sinf(*p) : *p * p[1] * p[2] * p[3] * p[4] * p[5] * p[6];
}}
static __device__ int same(int x) {{ return x; }}
__global__ void one(float *p) {{ step(p, {mode}); }}
__global__ void two(float *p) {{ step(p + 1, 0); }}""",
    )
    flag = "--gpu-threshold=inline=0"
    work.compile("a.hip", flag)
    whole = work.kernels("vgprs")
    work.compile("a.hip", flag, settings(work, two="unroll = 301"))
    assert work.kernels("vgprs") == whole
    assert work.callers() == {"one", "two"}


PASSED_ON = """#include "bare.h"
__device__ float cell;
static __device__ __attribute__((noinline)) void step(int m) { cell = m ? cell / 3 : cell + 1; }
static __device__ void plain() { step(%d); }
__global__ void one() { step(0); }
__global__ void two(int *p) { *p = %d, plain(); }
"""


def test_what_a_function_without_parameters_passes_is_followed_through_edits(work):
    def has_division(*flags):
        work.compile("a.hip", *BARE, *flags)
        return any("v_div" in x for each in work.instructions().values() for x in each)

    for mode, value in [(0, 1), (0, 2), (1, 2)]:
        work.write("a.hip", PASSED_ON % (mode, value))
        assert has_division(settings(work, two="unroll = 301")) == bool(mode)
        callees = [x for name, x in work.instructions().items() if name not in ("one", "two")]
        assert all(any("v_div" in x for x in each) == bool(mode) for each in callees)


VARIABLES = """
static __device__ int mailbox;
static __device__ const int table[4] = {3, 1, 4, 1};
__device__ int for_host = 5;
__constant__ int set_by_host = 6;
__managed__ int managed;
inline __device__ int &count() { static int calls; return calls; }
struct Note { __device__ Note(int); };
__device__ Note::Note(int x) { mailbox = x; }  // its other symbol is an alias

extern "C" __global__ void writer(int x, const int **p) { Note{x}, count() = x, *p = table; }
extern "C" __global__ void reader(int *x, const int **p) {
  x[0] = mailbox, x[1] = count(), x[2] = *p == table, x[3] = for_host + set_by_host + managed;
}
"""


@pytest.mark.parametrize(("apart", "debug"), [("writer", ()), ("reader", ("-g",))])
@pytest.mark.real_headers
@pytest.mark.promise
@pytest.mark.small_sdk
def test_variables_stay_single(work, apart, debug):
    work.write("a.hip", RUNTIME + VARIABLES)
    work.compile("a.hip", *debug)
    whole, before = work.code_objects("out.o")["gfx90a"], work.instructions()
    work.compile("a.hip", *debug, settings(work, **{apart: "inline = 100"}))
    split = work.code_objects("out.o")["gfx90a"]

    def exported(code):
        return sorted((x.name, x.size, x.linkage) for x in code.symbols if "local" not in x.linkage)

    assert exported(split) == exported(whole)
    names = [each.name for each in split.symbols]
    assert [names.count(x) for x in ("_ZL7mailbox", "_ZL5table", "_ZZ5countvE5calls")] == [1, 1, 1]
    after = work.instructions()
    for name in ("writer", "reader"):
        assert [x.split()[0] for x in after[name]] == [x.split()[0] for x in before[name]]


POINTERS = """
static __device__ float uses_lds(float x) {
  __shared__ float tile[1000];
  tile[threadIdx.x] = x;
  __syncthreads();
  return tile[int(x)];
}
static __device__ float simple(float x) { return x + 1; }
__device__ float (*steps[])(float) = {uses_lds, simple};
__device__ float (*chosen)(float);

extern "C" __global__ void indirect(float *x, int i) { *x = steps[i](chosen(*x)); }
extern "C" __global__ void chooser() { chosen = simple; }
extern "C" __global__ void direct(float *x) { *x = uses_lds(*x); }
"""


@pytest.mark.promise
def test_indirect_calls_keep_their_callees(work):
    work.write("a.hip", RUNTIME + POINTERS)
    work.compile("a.hip")
    whole = work.kernels("vgprs")["indirect"]
    flag = settings(work, indirect="unroll = 1", chooser="unroll = 1")
    work.compile("a.hip", flag)
    assert work.journal.where("unit 2 of 2", kernels=1, tuning="defaults")
    assert work.kernels("lds") == {"indirect": 4000, "chooser": 0, "direct": 4000}
    assert work.kernels("vgprs")["indirect"] == whole
    assert [x.name for x in work.code_objects("out.o")["gfx90a"].symbols].count("_ZL6simplef") == 1


def test_settings_that_would_part_users_of_function_pointers_are_an_error(work):
    work.write("a.hip", RUNTIME + POINTERS)
    said = work.compile("a.hip", settings(work, chooser="unroll = 1"), status=1)
    assert "chooser (unroll=1) and indirect (the defaults) cannot both be honoured" in said
    assert not (work / "out.o").exists()
    work.compile("a.hip", settings(work, chooser="max-threads-per-block = 64"))
    assert work.kernels("max_threads") == {"indirect": 1024, "chooser": 64, "direct": 1024}


@pytest.mark.real_headers
def test_calls_printf_and_virtual_functions_survive_a_split(work):
    flag = settings(work, talk="inline = 1", apply="unroll = 1")
    work.compile(CORPUS / "calls.hip", flag)
    assert comgr.kernel_count(work.payloads()["gfx90a"]) == 3


def test_bounds_waves_and_the_scheduler_for_one_kernel_and_target(work):
    body = (CASES / "bounds_spill.hip").read_text().replace("160", "48")
    body = body.replace("static __global__ void filter", "template <int> __global__ void filter")
    stated = "__global__ __launch_bounds__(1024) void stated() {}\n"
    instances = "".join(f"template __global__ void filter<{n}>(float *, int);\n" for n in range(4))
    work.write("a.hip", body.partition("void run_filter")[0] + stated + instances)
    flag = settings(
        work,
        **{
            "*": 'target = "gfx90a"\nmax-threads-per-block = 256',
            "filter<1>": "waves-per-eu = [1, 2]",
            "void filter<2>(float*, int)": 'scheduler = "max-ilp"',
            "_Z6filterILi3*": "max-threads-per-block = 64",
        },
    )
    work.compile("a.hip", flag, targets="gfx90a,gfx1100")
    assert sorted(work.kernels("max_threads").values()) == [64, 256, 256, 256, 1024]
    assert sorted(work.kernels("max_threads", "gfx1100").values()) == [64, 1024, 1024, 1024, 1024]
    waves, code = work.kernels("occupancy"), work.instructions()
    assert waves["void filter<1>"] == 2 < waves["void filter<0>"]
    assert code["void filter<2>"] != code["void filter<0>"]


CALLING = """#include "bare.h"
__device__ float step(float x, int n) {
  for (int i = 0; i < n; ++i) x = x / (x + i) + 1 / (x - i);
  return x;
}
__global__ void tuned(float *p, int n) { *p = step(p[0], n) + step(p[1], n + 1); }
__global__ void other(float *p, int n) { *p = step(p[0], n) + step(p[1], n + 2); }
"""
INLINE_ALL = ("-mllvm=-amdgpu-early-inline-all=true", "-mllvm=-amdgpu-function-calls=false")


@pytest.mark.promise
@pytest.mark.parametrize(
    "flags",
    [INLINE_ALL, (*INLINE_ALL, "-ffunction-sections"), ("-mllvm=-inline-all-viable-calls",)],
)
def test_an_entry_outranks_llvms_options_that_inline_everything(work, flags):
    work.write("a.hip", CALLING)
    work.compile("a.hip", *BARE, *flags, settings(work, tuned="inline = 0"))
    assert work.callers() == {"tuned"}


@pytest.mark.promise
def test_an_entry_outranks_llvms_options_for_unrolling(work):
    kernel = "__global__ void {}(volatile int *p) {{ for (int i = 0; i < 200; ++i) p[i] = i; }}\n"
    work.write("a.hip", '#include "bare.h"\n' + kernel.format("tuned") + kernel.format("other"))
    work.compile(
        "a.hip", *BARE, "-mllvm=-unroll-threshold=9000", settings(work, tuned="unroll = 0")
    )
    assert work.count("flat_store") == {"tuned": 1, "other": 200}
