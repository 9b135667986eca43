"""However a compile is ended, it leaves no output, no scratch file and no process."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from harness import finish, wait_until

ENDLESS = """constexpr long spin(long n) { long sum = 0; while (n--) sum += n; return sum; }
static_assert(spin(1L << 40));
"""


def processes_in(folder):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cwd").readlink() == folder:
                found.append((path / "cmdline").read_bytes())
    return found


def front_ends(work):
    return sum(b"\0-cc1\0" in command for command in processes_in(work.folder))


def start_endless(work, *flags, **variables):
    work.write("a.hip", ENDLESS)
    flags = ("-nogpuinc", "-fconstexpr-steps=2000000000", "--offload-arch=gfx90a,gfx1100", *flags)
    return work.start("wavecc", *flags, "-c", "a.hip", "-o", "a.o", **variables)


@pytest.mark.parametrize("passthrough", [0, 1])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left(work, number, passthrough):
    child = start_endless(work, WAVECC_PASSTHROUGH=passthrough)
    wait_until(lambda: front_ends(work))
    child.send_signal(number)
    finish(child, -number)
    wait_until(lambda: not processes_in(work.folder), seconds=20)
    assert work.names() == ["a.hip"]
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
    assert (processes_in(work.folder), work.names()) == ([], ["a.hip"])
    assert list(work.temporary.iterdir()) == []


@pytest.mark.parametrize("program", ["wavecc", "wavec++", "wavetool"])
def test_an_interrupt_during_the_imports_says_nothing(work, program):
    hook = """import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda _, x: x[:1] == ("wavecc.errors",) and signal.raise_signal(signal.SIGINT))"""
    work.write("sitecustomize.py", hook)
    assert work.run(program, "--help", PYTHONPATH=".", status=-signal.SIGINT).stderr == ""


def test_the_targets_and_the_host_run_at_once(work):
    child = start_endless(work, "--offload-jobs=3")
    try:
        assert wait_until(lambda: front_ends(work) == 3)
    finally:
        child.terminate()
        finish(child, -signal.SIGTERM)
