"""Errors, warnings and crashes."""

import re
import sys

import pytest
from harness import KERNEL, RUNTIME

pytestmark = pytest.mark.light

TARGETS = "--offload-arch=gfx90a,gfx1100"


def test_an_error_reads_as_clangs_once_and_leaves_no_output(work):
    work.write("a.hip", RUNTIME + "__global__ void kernel() { missing(); }\n")
    ours = work.run("wavecc", TARGETS, "-c", "a.hip", status=1).stderr
    assert work.names() == ["a.hip"]
    assert ours.count("use of undeclared identifier 'missing'") == 1
    assert ours == work.run("wavecc", TARGETS, "-c", "a.hip", status=1, WAVECC_PASSTHROUGH=1).stderr


@pytest.mark.parametrize(
    ("condition", "who"), [("defined(__gfx90a__)", "gfx90a"), ("!__HIP_DEVICE_COMPILE__", "host")]
)
def test_an_error_of_one_pass_names_it(work, condition, who):
    work.write("a.hip", KERNEL + f"#if {condition}\n#error only here\n#endif\n")
    said = work.run("wavecc", TARGETS, "a.hip", status=1).stderr
    assert f"1 error generated when compiling for {who}." in said
    assert work.names() == ["a.hip"]


def test_a_warning_is_shown_once(work):
    work.write("a.hip", KERNEL + "#warning look here\n")
    assert work.run("wavecc", TARGETS, "-c", "a.hip").stderr.count("warning: look here") == 1


def test_a_warning_of_the_optimiser_has_its_place_and_obeys_werror(work):
    loop = "#pragma unroll\nfor (int i = 0; x[i]; ++i) if (x[i + 1]) __syncthreads();"
    work.write("a.hip", RUNTIME + f"__global__ void kernel(int *x) {{\n{loop}\n}}\n")
    said = work.run("wavecc", TARGETS, "-c", "a.hip").stderr
    assert len(re.findall(r"a\.hip:\d+:\d+: warning: loop not unrolled", said)) == 1
    (work / "a.o").unlink()
    work.run("wavecc", TARGETS, "-Werror", "-c", "a.hip", status=1)
    assert work.names() == ["a.hip"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("__shared__ int big[99999]; big[*x] = 1; *x = big[x[1]];", "local memory (399996)"),
        ('asm volatile("no_such_instruction");', "invalid instruction"),
        ("extern __device__ int absent(); *x = absent();", "undefined hidden symbol: absent()"),
    ],
)
def test_errors_after_the_front_end(work, body, message):
    work.write("a.hip", RUNTIME + f"__global__ void kernel(int *x) {{ {body} }}\n")
    assert work.run("wavecc", TARGETS, "-c", "a.hip", status=1).stderr.count(message) == 1
    assert work.names() == ["a.hip"]


def test_one_bad_file_does_not_lose_the_others(work):
    work.write("bad.hip", "#error\n")
    work.write("good.hip", KERNEL)
    work.write("plain.c", "int x;\n")
    work.run("wavecc", TARGETS, "-c", "bad.hip", "good.hip", "plain.c", status=1)
    assert work.names() == ["bad.hip", "good.hip", "good.o", "plain.c", "plain.o"]


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("absent.hip", "no such file or directory: 'absent.hip'"),
        ("a.hip --no-such-flag", "unknown argument: '--no-such-flag'"),
        ("-c a.hip -o absent/a.o", "unable to open output file 'absent/a.o'"),
        ("-c a.hip -o a.hip", "the input file 'a.hip' is also the output file"),
        ("a.hip", "undefined reference to `main'"),
    ],
)
def test_bad_commands(work, argv, cause):
    work.write("a.hip", KERNEL)
    assert cause in work.run("wavecc", TARGETS, *argv.split(), status=1).stderr
    assert work.names() == ["a.hip"]
    assert (work / "a.hip").read_text() == KERNEL


def test_a_compile_never_downloads(work):
    work.write("a.hip", KERNEL)
    said = work.run("wavecc", TARGETS, "-c", "a.hip", status=1, WAVECC_HOME="empty").stderr
    assert "run 'wavetool setup'" in said
    assert work.names() == ["a.hip"]


@pytest.mark.parametrize(
    "cause",
    [
        "#pragma clang __debug crash",
        """extern "C" __device__ int f(int) __asm("llvm.amdgcn.permlane64.i32");
        __global__ void cannot_select(int *x) { x[1] = f(x[threadIdx.x]); }""",
    ],
    ids=["front end", "code generator"],
)
def test_a_crash_in_llvm_names_the_target_and_can_be_replayed(work, cause):
    work.write("a.hip", KERNEL + '#ifdef __gfx90a__\n#include "cause.h"\n#endif\n')
    work.write("cause.h", cause + "\n")
    said = work.run("wavecc", TARGETS, "-c", "a.hip", status=1).stderr
    assert "error: LLVM crashed while compiling a.hip for gfx90a" in said
    assert work.names() == ["a.hip", "cause.h"]
    (work / "cause.h").unlink()  # a reproducer needs nothing of the project
    replay = work.start(re.search("note: reproducer: (.*)", said)[1])
    assert "PLEASE submit a bug report" in replay.communicate()[1]


def test_plain_clang_keeps_its_own_reproducer(work):
    work.write("a.hip", "#pragma clang __debug crash\n")
    said = work.run("wavec++", "-c", "-x", "c++", "a.hip", status=1).stderr
    assert (work / re.search(r"note: diagnostic msg: (.*\.sh)", said)[1]).is_file()


def test_clang_takes_over_when_only_our_back_end_crashes(work):
    work.write("a.hip", KERNEL.replace("= 1", "= 31337"))  # so that no other test has cached it
    crashing = """import os, wavecc.llvm.target_machine as t, wavecc.driver.main as main
t.TargetMachine.emit = lambda *_: os.abort()
main.wavecc()"""
    said = work.run(sys.executable, "-c", crashing, "--offload-arch=gfx90a", "-c", "a.hip").stderr
    assert "warning: LLVM crashed while compiling a.hip for gfx90a (signal 6" in said
    assert list(work.code_objects("a.o")["gfx90a"].kernels) == ["_Z6kernelPi"]
    script = re.search("note: reproducer: (.*)", said)[1]
    work.run(script)
    assert (work / script).with_name("output.o").read_bytes().startswith(b"\x7fELF")


@pytest.mark.light
def test_a_locale_that_is_not_utf8_changes_nothing(work):
    work.write("a.hip", "#include <hip/hip_runtime.h>\n__global__ void kä() {}\n")
    work.write("s.toml", 'format = 1\n[[kernel]]\nmatch = "kä*"\nmax-threads-per-block = 128\n')
    work.compile("a.hip", "--gpu-settings=s.toml", LC_ALL="C", PYTHONUTF8=0)
    assert work.kernels("max_threads") == {"kä": 128}


@pytest.mark.light
@pytest.mark.parametrize("useless", ["none", "a.c"])
def test_a_useless_tmpdir_is_passed_over(work, useless):
    work.write("a.c", "int main() { return 0; }")
    work.run("wavec++", "-x", "c", "a.c", TMPDIR=useless)
    work.run("./a.out")
    work.write("a.hip", "#include <hip/hip_runtime.h>\n__global__ void k() {}\n")
    for flags in ((), ("-fgpu-rdc",)):
        assert work.compile("a.hip", *flags, TMPDIR=useless) == ""


@pytest.mark.parametrize("where", ["1", "__HIP_DEVICE_COMPILE__", "!__HIP_DEVICE_COMPILE__"])
def test_a_missing_file_to_embed_is_named(work, where):
    data = f'const char data[] = {{0,\n#if {where}\n#embed "data.bin"\n#endif\n}};\n'
    work.write("a.hip", f"#include <hip/hip_runtime.h>\n{data}")
    said = work.compile("a.hip", "-w", status=1)
    assert "a.hip:4:8: fatal error: 'data.bin' file not found" in said
    assert not (work / "out.o").exists()


def test_a_folder_that_is_gone_is_named(work):
    source = work.write("a.hip", "")
    script = f"mkdir d; cd d; rmdir ../d; wavecc --offload-arch=gfx90a -c {source} -o {source}.o"
    assert "working folder has been deleted" in work.run("sh", "-c", script, status=1).stderr
