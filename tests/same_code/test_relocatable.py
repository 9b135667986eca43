"""`-fgpu-rdc`: objects of bitcode, and the device link."""

import os
import pty
import re
import subprocess

import pytest
from harness import BARE, CASES, CORPUS

from wavecc.compare import comparison

CALLEE = """#include "bare.h"
__device__ unsigned total = 5;
static __device__ __noinline__ unsigned own(unsigned x) { return x + 100; }
__device__ unsigned stage(unsigned x) {
  __shared__ unsigned cells[64];
  return own(touch(cells, 64, x));
}
__attribute__((weak)) __device__ unsigned chosen() { return 1; }
__global__ void second(unsigned *x) { inTurns(x, [](unsigned) { return stage(total += 2); }); }
void runSecond() { run("second", second); }
"""
CALLER = """#include "bare.h"
extern __device__ unsigned total;
extern "C" int onHost();
static __device__ __noinline__ unsigned own(unsigned x) { return x + 10; }
__device__ unsigned stage(unsigned);
__device__ unsigned chosen() { return 2; }
__global__ void first(unsigned *x) { *x = own(total) + 1000 * chosen(); }
__global__ void staged(unsigned *x) { *x = stage(total); }
void runSecond();
int main() { run("first", first), runSecond(), run("first", first); return onHost(); }
"""
CLANG = {"WAVECC_PASSTHROUGH": 1}


def build(work, *argv, targets="gfx90a", status=0, **variables):
    argv = ("wavecc", *BARE, "-Qunused-arguments", f"--offload-arch={targets}", "-fgpu-rdc", *argv)
    return work.run(*argv, status=status, WAVECC_JOURNAL=work.new_journal(), **variables).stderr


def link(work, *argv, **options):
    return build(work, *argv, "-shared", "-o", "out.o", **options)


def differences(ours, theirs):
    verdicts = comparison.compare(ours, theirs)
    kernels = [each for each in verdicts if each.kind == comparison.KERNEL]
    assert kernels
    return [each for each in kernels if each.differences]


@pytest.fixture
def parts(work):
    work.write("callee.hip", CALLEE)
    work.write("caller.hip", CALLER)
    work.write("host.c", "int onHost(void) { return 0; }")
    work.run("gcc", "-fPIC", "-c", "host.c")
    build(work, "-fPIC", "-c", "callee.hip", "caller.hip")
    return work


def test_objects_mix_with_clangs_and_give_its_kernels(parts):
    build(parts, "-fPIC", "-c", "caller.hip", "-Down=other")  # each link has its own way to rename
    build(parts, "-fPIC", "-c", "callee.hip", "-o", "by clang.o", **CLANG)
    link(parts, "caller.o", "by clang.o", **CLANG)
    expected = (parts / "out.o").read_bytes()
    for callee in ("by clang.o", "callee.o"):
        link(parts, "caller.o", callee, WAVECC_CACHE="off")
        assert parts.journal.where("back end", "done")
        assert not differences((parts / "out.o").read_bytes(), expected)


@pytest.mark.parametrize(
    "inputs",
    [
        "caller.o 'my lib/libparts.a' 'my lib/libparts.a'",
        "caller.o -L'my lib' -lparts",
        "caller.o @list",
        "caller.o -Wl,@list",
        "caller.o '-Wl,--whole-archive,my lib/libparts.a,--no-whole-archive'",
        "caller.o 'my lib/libthin.a'",
        "caller.hip callee.hip host.c",
        "-flto caller.hip callee.o host.o",
        "--offload-compress caller.hip callee.o host.o",
        "-g caller.hip callee.o host.o",
        "-O0 caller.hip callee.hip host.o",
        "--gpu-lds=table caller.o callee.o host.o",
    ],
)
def test_the_simulator_runs_what_was_linked(parts, inputs):
    (parts / "my lib").mkdir()
    parts.run("ar", "rcs", "my lib/libparts.a", "host.o", "callee.o")
    parts.run("ar", "rcsT", "my lib/libthin.a", "host.o", "callee.o")
    parts.write("list", '-L "my lib" -l:libparts.a')
    parts.run(
        "sh",
        "-c",
        f'wavecc "$@" {inputs}',
        "-",
        *BARE,
        "-fgpu-rdc",
        "--gpu-simulate",
        "--offload-arch=gfx90a",
    )
    lines = parts.run("./a.out").stdout.splitlines()
    assert (lines[0], lines[2]) == ("first 2015 0", "first 2019 0")  # two threads add 2


@pytest.mark.parametrize("inputs", ["caller.o -L. -l1 lib2.a", "lib1.a caller.o 2.o"])
def test_the_weak_definition_that_wins_is_clangs(work, inputs):
    body = "__device__ int f(); __global__ void kernel(int *x) { *x = f(); }"
    work.write("caller.hip", f'#include "bare.h"\n{body}')
    for n in "12":
        work.write(f"{n}.hip", f"__attribute__((device, weak)) int f() {{ return {n}; }}")
    build(work, "-fPIC", "-c", "caller.hip", "1.hip", "2.hip")
    for n in "12":
        work.run("ar", "rcs", f"lib{n}.a", f"{n}.o")
    link(work, *inputs.split(), **CLANG)
    expected = work.instructions()["kernel"]
    link(work, *inputs.split())
    assert work.instructions()["kernel"] == expected


@pytest.mark.promise
@pytest.mark.parametrize("partitions", [1, 8])
def test_a_kernel_that_llds_partitions_change(work, partitions):
    loop = "for (int i = 0; i < n; i++) p[i] = q[i] * 3;"
    kernel = f"__global__ void k(_Float16 *__restrict p, _Float16 *__restrict q, int n) {{{loop}}}"
    work.write("a.hip", f'#include "bare.h"\n{kernel}')
    build(work, "-O2", "-fPIC", "-c", "a.hip")
    made = []
    for variables in ({}, CLANG):
        link(work, "-O2", "a.o", f"-flto-partitions={partitions}", "-fuse-ld=lld", **variables)
        made.append((work / "out.o").read_bytes())
    assert differences(*made) == []


@pytest.mark.promise
def test_kernels_that_reach_lds_through_calls_are_llds(work):
    argv = ("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC", "-Qunused-arguments")
    work.run(*argv, "-c", CASES / "lds_helpers.hip")
    made = []
    for variables in ({}, CLANG):
        work.run(*argv, "-shared", "lds_helpers.o", "-o", "out.o", **variables)
        made.append((work / "out.o").read_bytes())
    assert differences(*made) == []


def test_other_links_that_clang_accepts(parts):
    parts.run("ar", "rcs", "libagain.a", "callee.o")
    link(parts, "caller.o", "callee.o", "-Wl,--exclude-libs,libagain.a")
    build(parts, "-fPIC", "-c", "-fuse-cuid=none", "callee.hip", "-o", "no id.o")
    link(parts, "no id.o")
    assert "__hip_fatbin" not in parts.run("nm", "-u", "out.o").stdout
    halves = {"host half.o": "--cuda-host-only", "device half.o": "--cuda-device-only"}
    for name, flag in halves.items():
        build(
            parts, "-fPIC", "-c", "-cuid=x", "--gpu-bundle-output", flag, "callee.hip", "-o", name
        )
    link(parts, *halves)
    assert "second" in parts.kernels("target")
    assert "__hip_fatbin" not in parts.run("nm", "-u", "out.o").stdout
    assert "compiled for the host alone: host half.o" in link(parts, "host half.o", status=1)


def test_objects_of_one_source_have_their_own_ids(work):
    work.write(
        "a.hip", '#include "bare.h"\nstatic __global__ void k() {} void F() { k<<<1, 1>>>(); }'
    )
    for n in "12":
        work.write(f"{n}.h", f"#define F f{n}\n")
        build(work, "-fPIC", "-include", f"{n}.h", "-c", "a.hip")
        (work / "a.o").rename(work / f"{n}.o")
    link(work, "1.o", "2.o")
    assert len(work.code_objects("out.o")["gfx90a"].kernels) == 2


def test_a_partial_link_can_be_finished_by_any_linker(parts):
    build(parts, "-r", "caller.o", "callee.o", "-o", "both.o")
    parts.run("g++", "-shared", "both.o", "-o", "out.o")
    assert set(parts.kernels("target")) == {"first", "second", "staged"}


def test_files_with_and_without_it_in_one_program(parts):
    host = 'extern "C" int onHost() { run("k", k); return 0; }'
    parts.write("plain.hip", '#include "bare.h"\n__global__ void k(unsigned *x) { *x = 9; }' + host)
    build(parts, "--gpu-simulate", "-fno-gpu-rdc", "-c", "plain.hip")
    build(parts, "--gpu-simulate", "plain.o", "caller.o", "callee.o")
    assert re.fullmatch(r"first 2015 0\n.*\n.*\nk 9 0\n", parts.run("./a.out").stdout)


@pytest.mark.parametrize("flags", [(), ("--gpu-lds=table",), ("-Xoffload-linker", "--gc-sections")])
def test_a_missing_symbol_names_its_users(parts, flags):
    said = link(parts, "caller.o", *flags, status=1)
    assert "undefined device symbol 'stage(unsigned int)', used by caller.o" in said
    assert not (parts / "out.o").exists()


def test_a_repeated_symbol_names_its_definers(parts):
    parts.run("ar", "rcs", "libparts.a", "callee.o")
    said = link(parts, "caller.o", "callee.o", "libparts.a", status=1)
    assert "device symbol 'total' is defined in callee.o, libparts.a(callee.o)" in said


@pytest.mark.parametrize("mode", ["-shared", "--emit-static-lib"])
def test_a_missing_target_names_the_objects(parts, mode):
    build(parts, "-fPIC", "-c", "callee.hip", targets="gfx90a:xnack-")
    said = build(parts, mode, "caller.o", "callee.o", targets="gfx90a:xnack+", status=1)
    assert "for gfx90a:xnack+, but there is no code for it in callee.o\n" in said
    assert "compiled for gfx90a:xnack-: callee.o" in said


def test_a_file_with_no_device_code_may_be_for_any_target(parts):
    build(parts, "-fPIC", "-c", "-x", "hip", "host.c", "-o", "other.o", targets="gfx1100")
    link(parts, "caller.o", "callee.o", "other.o")


def long_function(name, step):
    body = "".join(f"x = x * x + data[{n}] * {step};" for n in range(60))
    return f"__device__ float {name}(float x, float *data) {{ {body} return x; }}\n"


def write_users(work, count, step=2):
    for n in range(count):
        calls = "".join(f"x[{i}] = shared(x[{i}], x) + {n + step * (n == 0)};" for i in range(4))
        kernels = (f"__global__ void k{n}_{k}(float *x) {{ {calls} }}\n" for k in range(3))
        shared = f'#include "bare.h"\ninline {long_function("shared", 3)}'
        work.write(f"{n}.hip", shared + "".join(kernels))
    build(work, "-fPIC", "-c", *(f"{n}.hip" for n in range(count)))
    return [f"{n}.o" for n in range(count)]


def test_after_an_edit_only_its_units_are_linked_again(cold):
    objects = write_users(cold, 6)
    link(cold, *objects)
    ((reused, count),) = cold.journal.units_reused()
    assert reused == 0 and count > 5
    link(cold, *objects)
    assert cold.journal.hits() == ["gfx90a"]
    write_users(cold, 1, step=50)
    link(cold, *objects)
    ((reused, _),) = cold.journal.units_reused()
    assert reused >= count - 3
    warm = (cold / "out.o").read_bytes()
    link(cold, *objects, WAVECC_CACHE="off", WAVECC_JOBS=1)
    assert (cold / "out.o").read_bytes() == warm
    link(cold, *objects, **CLANG)
    assert not differences(warm, (cold / "out.o").read_bytes())


USERS = """#include "bare.h"
__device__ float far(float, float *);
__global__ void one(float *x) { *x = far(*x, x); }
__global__ void other(float *x) { *x = far(x[1], x); }
"""
SETTINGS = 'format = 1\n[[kernel]]\nmatch = "one"\ninline = 0\n'


@pytest.mark.parametrize(
    ("flags", "callers"),
    [
        ("", set()),
        ("-fgpu-inline-threshold=0", {"one", "other"}),
        ("-fgpu-inline-threshold=0 -g", {"one", "other"}),
        ("--gpu-inline-threshold=0 --gpu-inline-profile=legacy", {"one", "other"}),
        ("--gpu-settings=s.toml", {"one"}),
    ],
)
def test_thresholds_apply_at_the_link(work, flags, callers):
    work.write("far.hip", f'#include "bare.h"\n{long_function("far", 2)}')
    work.write("users.hip", USERS)
    work.write("s.toml", SETTINGS)
    build(work, "-fPIC", "-c", "far.hip", "users.hip", *{"-g"} & {*flags.split()})
    link(work, "far.o", "users.o", *flags.split())
    assert work.callers() == callers


def test_settings_apply_to_calls_within_a_file(work):
    work.write("a.hip", USERS + long_function("far", 2))
    work.write("s.toml", f"{SETTINGS}max-threads-per-block = 64\n")
    build(work, "-fPIC", "-c", "a.hip", "--gpu-settings=s.toml")
    assert link(work, "a.o", "--gpu-settings=s.toml") == ""
    assert work.callers() == {"one"}
    assert work.kernels("max_threads") == {"one": 64, "other": 1024}
    assert "settings file of a.o need it at the link too" in link(work, "a.o")
    build(work, "-fPIC", "-c", "a.hip")
    assert "only its compile can set a bound" in link(work, "a.o", "--gpu-settings=s.toml")


def test_a_launch_over_the_bound_is_warned_of(work):
    work.write("a.hip", USERS + "void launch() { one<<<1, 128>>>(nullptr); }")
    said = build(work, "-c", "a.hip", "--gpu-max-threads-per-block=64")
    assert "launched with 128 threads per block, but its bound is 64" in said


@pytest.mark.promise
def test_a_precompiled_header_changes_no_byte_of_an_object(work):
    sources = [CORPUS / "arithmetic.hip", CORPUS / "calls.hip"]
    argv = ("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc", "-c", *sources)
    assert work.journal_of(*argv).users_of("hip/hip_runtime.h")
    expected = [(work / f"{each.stem}.o").read_bytes() for each in sources]
    work.run(*argv, WAVECC_CACHE="off")
    assert [(work / f"{each.stem}.o").read_bytes() for each in sources] == expected


def test_progress_shows_only_on_a_terminal(parts):
    assert link(parts, "caller.o", "callee.o") == ""
    ours, theirs = pty.openpty()
    argv = ("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc", "-shared", "caller.o", "callee.o")
    environ = parts.environ | {"TERM": "xterm"}
    subprocess.run(argv, cwd=parts.folder, env=environ, stderr=theirs, check=True, timeout=60)
    shown = os.read(ours, 1 << 16).decode()
    assert "linking gfx90a" in shown
    assert "1/1" in shown
