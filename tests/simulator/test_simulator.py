"""Programs that check themselves, with their kernels run on the CPU."""

import itertools
import re
import sys

import pytest
from harness import BIN, KERNEL, ROOT, RUNTIME, llvm_tool, long

from wavecc.settings.knobs import PROFILES
from wavecc.simulate import sdk_lists

PROGRAMS = ROOT / "tests/inputs/programs"
SOURCES = [PROGRAMS / f"{name}.hip" for name in ("main", "waves", "memory", "maths")]
WAVE_SIZES = {"gfx90a": 64, "gfx1100": 32}
SIMULATE = ("wavecc", "--gpu-simulate", "--offload-arch=gfx90a")
ON_BOTH = (*SIMULATE, "--offload-arch=gfx1100")
PRINTED = "thread 0  1.50 x 10000000000%\nok\n"


# Each test goes through its flags in one folder, so that the host's code is compiled once.
EACH_PROFILE = [f"--gpu-inline-profile={each}" for each in PROFILES]


@pytest.mark.parametrize(
    ("variants", "targets"),
    [
        (EACH_PROFILE[:1], "gfx90a,gfx1100"),
        long(EACH_PROFILE[1:], "gfx90a,gfx1100"),
        long(["-O0"], "gfx90a,gfx1100"),
        long(["-O1", "-O2 --gpu-inline-threshold=0"], "gfx90a,gfx1100"),
    ],
)
def test_waves_memory_and_maths(work, variants, targets):
    for flags in variants:
        work.run("wavecc", "--gpu-simulate", f"--offload-arch={targets}", *flags.split(), *SOURCES)
        for target in targets.split(","):
            for races in (0, 1):
                variables = {"WAVECC_SIMULATE_TARGET": target, "WAVECC_SIMULATE_RACES": races}
                assert work.run("./a.out", WAVE_SIZES[target], **variables).stdout == PRINTED, flags


@pytest.mark.parametrize(("target", "flag"), [*itertools.product(WAVE_SIZES, EACH_PROFILE)])
@pytest.mark.promise
def test_rocprim(work, target, flag):
    argv = ("--gpu-simulate", f"--offload-arch={target}", flag, PROGRAMS / "primitives.hip")
    work.run("wavecc", *argv)
    for races in (0, 1):
        assert work.run("./a.out", WAVECC_SIMULATE_RACES=races).stdout == "ok\n"


@pytest.mark.promise
def test_files_compiled_apart_and_split_into_units(work):
    entries = (
        f'[[kernel]]\nmatch = "{name}"\ninline = {n}\n'
        for n, name in enumerate(("spaces", "calls", "variables", "diverge"))
    )
    work.write("settings.toml", "format = 1\n" + "".join(entries))
    flags = ("--gpu-simulate", "--offload-arch=gfx942")
    work.run("wavecc", *flags, "--gpu-settings=settings.toml", "-c", *SOURCES)
    objects = [each.with_suffix(".o").name for each in SOURCES]
    work.run("wavecc", "--gpu-simulate", *objects, "-lamdhip64")
    for threads in (1, 5):
        assert work.run("./a.out", 64, WAVECC_SIMULATE_THREADS=threads).stdout == PRINTED
    assert "wavecc_link_this_with_gpu_simulate" in work.run("wavecc", *objects, status=1).stderr


def test_the_runtimes_calls(work):
    work.run(*ON_BOTH, "-w", PROGRAMS / "runtime.hip")
    assert work.run("./a.out", WAVECC_SIMULATE_TARGET="GFX1100").stdout == "gfx1100 32 32\nok\n"
    said = work.run("./a.out", WAVECC_SIMULATE_TARGET="gfx942", status=1).stderr
    assert "'gfx942', but the program was built for" in said
    said = work.run("./a.out", WAVECC_SIMULATE_THREADS="many", status=1).stderr
    assert "WAVECC_SIMULATE_THREADS must be a number above 0, not 'many'" in said


def test_streams_graphs_pools_and_cooperative_launches(work):
    work.run(*ON_BOTH, PROGRAMS / "streams.hip")
    for target, threads in zip(WAVE_SIZES, (1, 3), strict=True):
        done = work.run("./a.out", WAVECC_SIMULATE_TARGET=target, WAVECC_SIMULATE_THREADS=threads)
        assert done.stdout == "ok\n"


def test_the_default_stream_may_be_each_threads_own(work):
    main = """#include <thread>
int main() {
  int *x, seen = 0;
  (void)hipMalloc(&x, sizeof *x);
  kernel<<<1, 1>>>(x);
  std::thread([&] { (void)hipMemcpy(&seen, x, sizeof *x, hipMemcpyDefault); }).join();
  return seen;
}"""
    work.write("a.hip", KERNEL + main)
    for stream, seen in (("legacy", 1), ("per-thread", 0)):
        work.run(*SIMULATE, f"-fgpu-default-stream={stream}", "a.hip")
        work.run("./a.out", status=seen)


@pytest.mark.long
def test_every_wave_can_print_at_once_on_a_host_of_many_cpus(work):
    work.write(
        "a.hip",
        RUNTIME
        + """__global__ void count() {
  if (threadIdx.x % 32 == 0)
    for (int round = 0; round < 40; ++round)
      printf("%u\\n", (blockIdx.x * 32 + threadIdx.x / 32) * 40 + round);
}
int main() { count<<<256, 1024>>>(); }""",
    )
    work.run("wavecc", "--gpu-simulate", "--offload-arch=gfx1100", "a.hip")
    printed = work.run("./a.out", WAVECC_SIMULATE_THREADS=256).stdout
    assert sorted(map(int, printed.split())) == [*range(256 * 32 * 40)]


@pytest.mark.long
def test_the_docs_commands_run_a_cmake_projects_tests(work):
    project = f"""cmake_minimum_required(VERSION 3.25)
project(tested CXX HIP)
enable_testing()
add_executable(races "{PROGRAMS}/races.hip")
add_test(right races none)
add_test(wrong races twoWrites)
set_tests_properties(wrong PROPERTIES PASS_REGULAR_EXPRESSION "a race.*races.hip:")
"""
    work.write("CMakeLists.txt", project)
    commands = (ROOT / "docs/simulator.md").read_text().split("```")[1].removeprefix("sh")
    path = f"{BIN.parent}/cmake/bin:{work.environ['PATH']}"
    assert "tests passed out of 2" in work.run("sh", "-ec", commands, PATH=path).stdout


def test_the_default_bound_is_honoured(work):
    launch = "kernel<<<1, 64 + count>>>(nullptr); puts(hipGetErrorName(hipGetLastError()));"
    work.write("a.hip", KERNEL + f"int main(int count, char **) {{ {launch} }}")
    work.run(*SIMULATE, "--gpu-max-threads-per-block=64", "a.hip")
    assert work.run("./a.out").stdout == "hipErrorLaunchFailure\n"


def test_linked_by_lld_with_an_archive_openmp_and_a_plugin(work):
    work.write("plugin.hip", KERNEL + 'extern "C" void set(int *x) { kernel<<<1, 1>>>(x); }')
    work.run(*SIMULATE, "-fPIC", "-shared", "plugin.hip", "-o", "plugin.so")
    work.write("plain.cpp", "int hundred() { return 100; }")
    work.run("g++", "-c", "plain.cpp")
    work.run("ar", "rc", "plain.a", "plain.o")
    work.write(
        "a.hip",
        RUNTIME
        + """#include <dlfcn.h>
#include <omp.h>
int hundred();
__global__ void add(int *x, int n) { *x += n; }
int main() {
  int *x;
  (void)hipMallocManaged(&x, sizeof *x);
  ((void (*)(int *))dlsym(dlopen("./plugin.so", RTLD_NOW), "set"))(x);
  add<<<1, 1>>>(x, hundred() + omp_get_max_threads());
  (void)hipDeviceSynchronize();
  return *x;
}""",
    )
    work.run(*SIMULATE, "-fopenmp", "-fuse-ld=lld", "a.hip", "plain.a")
    work.run("./a.out", OMP_NUM_THREADS=20, status=121)


def test_a_library_with_its_own_simulator_can_be_unloaded(work):
    launch = 'extern "C" void set() { int *x; (void)hipMalloc(&x, 4); kernel<<<1, 1>>>(x); }'
    work.run(*SIMULATE, "-fPIC", "-shared", work.write("a.hip", KERNEL + launch), "-o", "a.so")
    script = """import _ctypes, ctypes, time
library = ctypes.CDLL("./a.so")
library.set()
_ctypes.dlclose(library._handle)
time.sleep(0.6)  # a thread that was left behind would wake by now"""
    work.run(sys.executable, "-c", script)


def test_a_fence_for_the_whole_gpu_is_one_for_the_cpu(work):
    work.write(
        "a.hip", RUNTIME + "__global__ void k(int *x) { *x = 1; __threadfence(); x[1] = 2; }"
    )
    work.run(*SIMULATE, "-c", "a.hip")
    assert re.search("mfence|lock", work.run(llvm_tool("llvm-objdump"), "-d", "a.o").stdout)


def test_what_it_cannot_run_is_refused_by_name(work):
    work.write(
        "a.hip",
        RUNTIME
        + """using Four = float __attribute__((vector_size(16)));
__global__ void assembly(int *x) { asm("v_mov_b32 %0, 7" : "=v"(*x)); }
__global__ void matrix(Four *x) { *x = __builtin_amdgcn_mfma_f32_4x4x1f32(1, 2, *x, 0, 0, 0); }
__global__ void sample(float *x, hipTextureObject_t image) { *x = tex2D<float>(image, 1, 2); }
__global__ void counter(long *x) { *x = __builtin_amdgcn_s_getpc(); }""",
    )
    said = work.run(*SIMULATE, "-c", "a.hip", status=1).stderr
    assert "cannot run the inline assembly 'v_mov_b32 $0, 7', at assembly" in said
    assert "matrix instructions (llvm.amdgcn.mfma.f32.4x4x1f32)" in said
    assert "textures (llvm.amdgcn.image.sample" in said
    assert "the intrinsic llvm.amdgcn.s.getpc" in said
    assert work.names() == ["a.hip"]


def test_a_call_that_it_lacks_ends_the_program_only_when_it_is_reached(work):
    main = 'int main(int count, char **) { return count > 1 ? hipModuleLoad(nullptr, "") : 0; }'
    work.run(*SIMULATE, work.write("a.hip", RUNTIME + main), "-lamdhip64")
    work.run("./a.out")
    said = work.run("./a.out", "load", status=1).stderr
    assert "has called hipModuleLoad, which the simulator lacks" in said


def test_the_docs_list_the_calls_that_it_has():
    table = (ROOT / "docs/simulator.md").read_text().split("## The runtime's calls")[1]
    listed = re.findall(r"`(hip\w+)`", "".join(re.findall(r"^\|.*", table.split("\n## ")[0], re.M)))
    assert sorted(listed) == sorted(x for x in sdk_lists.implemented() if x.startswith("hip"))


@pytest.mark.parametrize("flag", ["-mcode-object-version=4", "--cuda-device-only"])
def test_flags_that_it_cannot_honour(work, flag):
    work.write("a.hip", KERNEL)
    assert "simulat" in work.run(*SIMULATE, flag, "-c", "a.hip", status=1).stderr
    assert work.names() == ["a.hip"]


@pytest.mark.promise
def test_the_hosts_variables_are_initialised_in_their_order(work):
    text = """inline int next() { static int last; return ++last; }
inline int first = next();
int second = next();
int main() { return 10 * first + second; }
"""
    work.run("wavecc", "--gpu-simulate", "--offload-arch=gfx90a", work.write("a.hip", text))
    work.run("./a.out", status=12)
