"""Launch bounds: the default, inferring them, and the warnings."""

import re

import pytest
from harness import CASES, RUNTIME, long

EXCEEDED = CASES / "bounds_exceeded.hip"
AUTO = "--gpu-max-threads-per-block=auto"


def overruns(said):
    pattern = r":(\d+):\d+: warning: kernel '(.*)' is launched with (\d+) .* is (\d+), so"
    return [" ".join(each) for each in re.findall(pattern, said)]


def test_the_default_yields_to_a_stated_bound_and_overruns_draw_a_warning(work):
    said = work.compile(EXCEEDED, "--gpu-max-threads-per-block=256", "-Werror")
    assert work.kernels("max_threads") == {"fill": 256, "clear": 128, "wide": 1024}
    assert overruns(said) == ["11 fill 1024 256", "12 clear 512 128"]
    assert "   11 |   fill<<<1, block>>>(out);" in said


@pytest.mark.parametrize("flags", ["-O3", "-O0", long("-O2 -g"), long("-fno-inline -ftime-trace")])
def test_overruns_are_found_with_no_option(work, flags):
    more = """
template <class T> __global__ void __launch_bounds__(64) typed(T *) {} __global__ void elsewhere();
static void helper(int threads) { typed<int><<<1, threads>>>(nullptr); }
void others(int *out, int unknown, void **arguments) {
  helper(65);
  fill<<<1, dim3(16, 16, 8)>>>(out);
  (void)hipLaunchKernel((const void *)clear, 1, 129, arguments, 0, 0);
  clear<<<1, unknown>>>(out);
  clear<<<4096, 128>>>(out);
  (void)hipLaunchCooperativeKernel((const void *)clear, 1, 130, arguments, 0, 0);
  clear<<<1, 64>>>((elsewhere<<<1, 1024>>>(), out));
  constexpr int few = 32;
  if (few > 128) clear<<<1, 999>>>(out);
}"""
    work.write("a.hip", EXCEEDED.read_text().rstrip() + more)
    assert overruns(work.compile("a.hip", *flags.split())) == [
        "12 clear 512 128",
        "16 typed<int> 65 64",
        "19 fill 2048 1024",
        "20 clear 129 128",
        "23 clear 130 128",
    ]


def test_the_warning_names_the_target_and_obeys_the_flags(work):
    narrowed = (EXCEEDED, "-Xarch_gfx90a", "--gpu-max-threads-per-block=256")
    said = work.compile(*narrowed, "-Werror=launch-bounds", targets="gfx90a,gfx1100", status=1)
    assert "error: kernel 'fill' is launched with 1024 threads" in said
    assert "its bound on gfx90a is 256" in said
    assert said.count("'clear'") == 1
    assert work.names() == []
    assert work.compile(EXCEEDED, "-Wno-launch-bounds") == ""


def test_launches_within_their_bounds_cost_no_second_front_end(work):
    work.write("a.hip", EXCEEDED.read_text().replace("dim3(512)", "dim3(128)"))
    assert work.compile("a.hip") == ""
    assert len(work.journal.where("front end", target="host")) == 1


@pytest.mark.small_sdk
def test_auto_ends_the_spills(work):
    work.compile(CASES / "bounds_spill.hip")
    assert work.kernels("vgpr_spills")["filter"] > 0
    work.compile(CASES / "bounds_spill.hip", AUTO)
    (kernel,) = work.json("report", "out.o")["kernels"]
    assert (kernel["vgpr_spills"], kernel["max_threads"]) == (0, 256)


LAUNCHES = """
#define KERNEL(name) static __global__ void name(int *x) { *x = 1; }
KERNEL(twice) KERNEL(helped) KERNEL(direct) KERNEL(varying) KERNEL(returned) KERNEL(stored)
KERNEL(queried) KERNEL(exported_helper) KERNEL(nested) KERNEL(chosen) KERNEL(on_device) KERNEL(full)
namespace { template <int N> __global__ void hidden(int *x) { *x = N; } }
template <int N> __global__ void templated(int *x) { *x = N; }
__global__ void visible(int *x) { *x = 1; }
static __global__ void __launch_bounds__(1024) stated(int *x) { *x = 1; }
static __global__ __attribute__((amdgpu_flat_work_group_size(1, 512))) void ranged(int *x) {}
KERNEL(outer) KERNEL(shared) __global__ void elsewhere(int *);
auto kept = stored; inline void in_header(int *x, int n) { shared<<<1, n>>>(x); }
__device__ void *address = (void *)on_device;
void *give() { return (void *)returned; }
static void help(int *x, int threads) { helped<<<1, threads>>>(x); }
void exported(int *x, int threads) { exported_helper<<<1, threads>>>(x); }

void run(int *x, int n, void **arguments) {
  twice<<<n, 64>>>(x);
  for (int i = 0; i < n; ++i) twice<<<n, dim3(8, 4, 3)>>>(i ? x : nullptr);
  help(x, 32), help(x, 160), exported(x, 32);
  (void)hipLaunchKernel((const void *)direct, 1, 48, arguments, 0, 0);
  hidden<1><<<1, 128>>>(x);
  varying<<<1, 64>>>(x), varying<<<1, n>>>(x);
  returned<<<1, 64>>>(x), stored<<<1, 64>>>(x), queried<<<1, 64>>>(x), on_device<<<1, 64>>>(x);
  (void)hipOccupancyMaxActiveBlocksPerMultiprocessor(x, queried, 64, 0);
  nested<<<1, 512>>>((twice<<<1, 32>>>(x), x));
  chosen<<<1, 64>>>(x), (n ? chosen : full)<<<1, 512>>>(x);
  outer<<<1, 512>>>((elsewhere<<<1, 64>>>(x), x));
  in_header(x, 64);
  templated<1><<<1, 64>>>(x), visible<<<1, 64>>>(x), stated<<<1, 64>>>(x), ranged<<<1, 64>>>(x);
}
"""


def test_auto_never_guesses_and_says_why(work):
    work.write("a.hip", RUNTIME + LAUNCHES)
    work.compile("a.hip", AUTO)
    rows = work.json("report", "out.o")["kernels"]
    bounds = {re.search(r"(\w+)(<1>)?\(int", x["name"])[1]: x["max_threads"] for x in rows}
    lowered = {name: bound for name, bound in bounds.items() if bound != 1024}
    assert lowered == {"twice": 96, "helped": 160, "direct": 48, "hidden": 128, "ranged": 512}
    assert set(work.journal.decisions("launch-bounds")) >= {
        ("visible", "left alone, as it is visible outside this file"),
        ("templated<1>", "left alone, as it is visible outside this file"),
        ("varying", "left alone, as a launch's block size is not constant at a.hip:24"),
        ("returned", "left alone, as its address escapes at a.hip:14"),
        ("on_device", "left alone, as its address escapes in device code"),
        ("stated", "left alone, as it states a bound of 1024"),
    }


@pytest.mark.parametrize("flag", ["--cuda-device-only", "-floop-interchange"])
@pytest.mark.small_sdk
def test_where_auto_cannot_see_it_says_so_and_leaves_the_default(work, flag):
    said = work.compile(CASES / "bounds_spill.hip", AUTO, flag)
    assert "auto leaves every kernel alone, as " in said
    assert set(work.kernels("max_threads").values()) == {1024}


def test_a_dropped_request_for_waves_draws_a_warning(work):
    bounds = {"dropped": "1024, 2", "kept": "256, 2", "on_rdna": "512, 2", "none": "1024, 1"}
    lines = (
        f"__global__ void __launch_bounds__({b}) {name}() {{}}\n" for name, b in bounds.items()
    )
    work.write("a.hip", RUNTIME + "".join(lines))
    cause = "the request for at least 2 waves per SIMD is dropped, as one block of"
    assert work.compile("a.hip", targets="gfx90a,gfx1100").splitlines() == [
        f"a.hip: warning: in '{name}' on {target}, {cause} {need} [-Wdropped-waves]"
        for name, target, need in (
            ("dropped", "gfx1100", "1024 threads takes 8"),
            ("on_rdna", "gfx1100", "512 threads takes 4"),
            ("dropped", "gfx90a", "1024 threads takes 4"),
        )
    ]


def test_a_search_for_overruns_that_found_none_is_not_repeated_after_an_edit_of_a_kernel(work):
    kernels = "__global__ void __launch_bounds__(64) small(int *x) { *x = %d; }\n"
    launch = "void go(void (*any)(int *), int *x) { any<<<1, 512>>>(x); }\n"
    for value, searches in ((1, True), (2, False)):
        work.compile(work.write("a.hip", RUNTIME + kernels % value + launch))
        assert bool(work.journal.where("cache launches")) == searches
