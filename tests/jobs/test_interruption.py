"""However a compile is ended, it leaves no new output, no scratch file and no process."""

import itertools
import os
import signal
from pathlib import Path

import pytest
from harness import BARE, RUNTIME, finish, hooked, processes_in, wait_until

ENDLESS = """constexpr long spin(long n) { long sum = 0; while (n--) sum += n; return sum; }
static_assert(spin(1L << 40));
"""
LAUNCHED = """static __global__ void kernel(int *x) { *x = warpSize; }
void launch(int *x) { kernel<<<1, 64>>>(x); }
"""
# The nth child of the fork that works dies at once, as the kernel's OOM killer might have it.
KILLER = """import os, signal
forks = []
def strike():
    if len(forks) == int(os.environ["VICTIM"]) + 1:
        open("struck", "w").close()
        signal.raise_signal(signal.SIGKILL)
os.register_at_fork(before=lambda: forks.append(1), after_in_child=strike)
"""
# The fork is struck just after it makes a scratch folder, or just before it removes one.
ILL_TIMED = """import itertools, os, signal
first, moments, mkdir, rmdir = os.getpid(), itertools.count(1), os.mkdir, os.rmdir
def strike(path):
    is_scratch = os.path.basename(path).lstrip(".").startswith("wavecc-")
    if is_scratch and os.getpid() != first and next(moments) == int(os.environ["MOMENT"]):
        signal.raise_signal(int(os.environ["SIGNAL"]))
os.mkdir = lambda path, *mode: mkdir(path, *mode) or strike(path)
os.rmdir = lambda path: strike(path) or rmdir(path)
"""


def front_ends(work):
    return sum(b"\0-cc1\0" in command for command in processes_in(work.folder))


def start_endless(work, *flags, **variables):
    work.write("a.hip", ENDLESS)
    flags = ("-nogpuinc", "-fconstexpr-steps=2000000000", "--offload-arch=gfx90a,gfx1100", *flags)
    return work.start("wavecc", *flags, "-c", "a.hip", "-o", "a.o", **variables)


@pytest.mark.promise
@pytest.mark.parametrize("passthrough", [0, 1])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left(work, number, passthrough):
    earlier = work.write("a.o", "of an earlier build")
    child = start_endless(work, WAVECC_PASSTHROUGH=passthrough)
    wait_until(lambda: front_ends(work))
    child.send_signal(number)
    finish(child, -number)
    wait_until(lambda: not processes_in(work.folder), seconds=20)
    assert (work.names(), earlier.read_text()) == (["a.hip", "a.o"], "of an earlier build")
    assert list(work.temporary.iterdir()) == []


@pytest.mark.parametrize("passthrough", [0, 1])
def test_nothing_is_left_or_lost_if_the_fork_that_works_is_killed(work, tmp_path, passthrough):
    os.mkfifo(tmp_path / "tokens")
    with open(os.open(tmp_path / "tokens", os.O_RDWR | os.O_NONBLOCK), "r+b", 0) as tokens:
        tokens.write(b"x")
        work.write("a.o", "of an earlier build")
        flags = f"--jobserver-auth=fifo:{tmp_path}/tokens"
        child = start_endless(work, WAVECC_PASSTHROUGH=passthrough, WAVECC_JOBS=2, MAKEFLAGS=flags)
        wait_until(lambda: front_ends(work) == 2 - passthrough)
        fork = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text()
        os.kill(int(fork), signal.SIGKILL)
        finish(child, -signal.SIGKILL)
        assert tokens.read() == b"x"
    assert (processes_in(work.folder), work.names()) == ([], ["a.hip", "a.o"])
    assert (work / "a.o").read_text() == "of an earlier build"
    assert list(work.temporary.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    ("command", "moments"), [("wavecc -E a.c", 4), ("wavetool extract /bin/sh -o ../tmp", 2)]
)
def test_no_folder_is_left_by_an_ill_timed_signal(work, command, moments, number):
    work.write("a.c", "")
    program, *words = command.split()
    for moment in range(1, moments + 1):
        work.run(*hooked(program, ILL_TIMED), *words, MOMENT=moment, SIGNAL=+number, status=-number)
        assert list(work.temporary.iterdir()) == []


def dying_in(victim, number):
    hook = "import signal; from wavecc.backend import merging, pipeline\n"
    return hooked("wavecc", f"{hook}{victim} = lambda *_: signal.raise_signal({int(number)})")


@pytest.mark.promise
@pytest.mark.light
@pytest.mark.parametrize(
    ("victim", "number", "words"),
    [
        ("pipeline.compile_module", signal.SIGKILL, "our back end crashed (signal 9,"),
        ("pipeline.compile_module", signal.SIGSEGV, "our back end crashed (signal 11,"),
        ("merging._merge", signal.SIGSEGV, "merging the objects failed (signal 11,"),
    ],
)
def test_lld_takes_over_only_the_device_link_whose_child_died(cold, victim, number, words):
    cold.compile("-fgpu-rdc", "-fPIC", cold.write("a.hip", RUNTIME + "__global__ void k() {}"))
    link = ("--offload-arch=gfx90a", "-fgpu-rdc", "-shared", "out.o", "-o", "out.so")
    (line,) = cold.run(*dying_in(victim, number), *link).stderr.splitlines()
    assert line.startswith(f"wavecc: warning: linking for gfx90a: {words}")
    assert line.endswith("; lld took over")
    assert [*cold.payloads("out.so")] == ["gfx90a"]
    assert cold.run("wavecc", *link).stderr == ""


@pytest.mark.promise
@pytest.mark.light
def test_a_compile_says_so_if_clang_takes_over_from_a_dead_merge(cold):
    cold.write("a.hip", RUNTIME + "__global__ void k() {}")
    flags = ("--offload-arch=gfx90a", "--offload-new-driver", "-c", "a.hip")
    (line,) = cold.run(*dying_in("merging._merge", signal.SIGSEGV), *flags).stderr.splitlines()
    assert "a.hip, gfx90a: merging the objects failed (signal 11," in line
    assert line.endswith("; plain clang took over")
    assert cold.run("wavecc", *flags).stderr == ""


@pytest.mark.promise
@pytest.mark.parametrize(
    ("flags", "cache"),
    [
        pytest.param("-mwavefrontsize64", "on", marks=pytest.mark.real_headers),
        ("--gpu-max-threads-per-block=auto", "off"),
        ("--gpu-max-threads-per-block=32 -Werror=launch-bounds", "off"),
        ("--gpu-max-threads-per-block=32 -Werror=launch-bounds -fgpu-rdc", "off"),
    ],
)
@pytest.mark.light
def test_the_death_of_any_one_child_changes_no_result_without_a_word(work, flags, cache):
    value = "warpSize" if "wavefrontsize" in flags else "1"
    work.write("a.hip", RUNTIME + LAUNCHED.replace("warpSize", value))
    argv = ("--offload-arch=gfx1100", *flags.split(), "-c", "a.hip")

    def build(*compiler, **variables):
        child = work.start(*compiler, *argv, WAVECC_JOBS=1, WAVECC_CACHE=cache, **variables)
        said = child.communicate(timeout=120)[1]
        assert (child.returncode, (work / "a.o").exists()) in [(0, True), (1, False)], said
        return said, child.returncode or (work / "a.o").read_bytes()

    said, expected = build("wavecc")
    assert expected != 1 or "launch-bounds" in said or "wavefront size 64" in said, said
    for victim in itertools.count(1):
        (work / "a.o").unlink(missing_ok=True)
        said, made = build(*hooked("wavecc", KILLER), VICTIM=victim)
        assert "Traceback" not in said
        assert made == expected or (made == 1 and "signal 9" in said), (victim, said)
        if not (work / "struck").exists():
            break
        (work / "struck").unlink()
    assert victim > 1


@pytest.mark.promise
def test_a_check_that_was_killed_is_no_verdict_on_a_precompiled_header(cold):
    hook = """import signal, sys
def strike(event, said):
    if event == "os.exec" and "-emit-llvm" in said[1]:
        signal.raise_signal(signal.SIGKILL)
sys.addaudithook(strike)"""
    cold.write("lib/all.hpp", '#include "bare.h"\n')
    source = "#include <all.hpp>\n__global__ void kernel(int *x) { *x = %d; }"
    flags = (*BARE, "-Ilib", "-Wall")
    cold.compile(*flags, cold.write("a.hip", source % 1))
    argv = ("--offload-arch=gfx90a", "-c", "-o", "out.o", *flags, cold.write("a.hip", source % 2))
    checks = cold.journal_of(*hooked("wavecc", hook), *argv).where("check the header", "failed")
    assert any(how.startswith("signal 9") for how in checks.column("how"))
    cold.compile(*flags, cold.write("a.hip", source % 3))
    assert "gfx90a" in cold.journal.users_of("all.hpp")


@pytest.mark.parametrize("program", ["wavecc", "wavec++", "wavetool"])
def test_an_interrupt_during_the_imports_says_nothing(work, program):
    hook = """import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda _, x: x[:1] == ("wavecc.errors",) and signal.raise_signal(signal.SIGINT))"""
    assert work.run(*hooked(program, hook), "--help", status=-signal.SIGINT).stderr == ""


def test_the_targets_and_the_host_run_at_once(work):
    child = start_endless(work, "--offload-jobs=3")
    try:
        assert wait_until(lambda: front_ends(work) == 3)
    finally:
        child.terminate()
        finish(child, -signal.SIGTERM)
