"""How many jobs run at once: by a jobserver, by the other compilers, and by memory."""

import os
import signal
import time

import pytest
from harness import finish, wait_until
from test_interruption import front_ends, start_endless

from wavecc.system import job_slots, memory
from wavecc.system.pool import Pool


def settles_at(work, count):
    wait_until(lambda: front_ends(work) >= count)
    time.sleep(0.2)  # long enough for one more to start
    return front_ends(work) == count


def test_a_fifo_jobserver_limits_the_jobs_and_gets_its_tokens_back(work):
    os.mkfifo(work / "tokens")
    with open(os.open(work / "tokens", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as tokens:
        flags = f"-j9 --jobserver-auth=fifo:{work / 'tokens'}"
        child = start_endless(work, "-parallel-jobs=9", MAKEFLAGS=flags)
        try:
            assert settles_at(work, 1)
            tokens.write(b"x")
            assert settles_at(work, 2)
        finally:
            child.kill()
            finish(child, -signal.SIGKILL)
        assert wait_until(tokens.read) == b"x"


def test_the_pipe_of_make(work):
    start_endless(work, "--version").communicate()
    compile_ = (
        "wavecc -nogpuinc -fconstexpr-steps=2000000000 --offload-arch=gfx90a,gfx1100 -c a.hip"
    )
    work.write("Makefile", f"all:\n\t+exec {compile_}\n")
    child = work.start("make", "-j2", WAVECC_JOBS=9)
    try:
        assert settles_at(work, 2)
    finally:
        child.terminate()
        assert "jobserver" not in finish(child, -signal.SIGTERM).stderr


@pytest.mark.parametrize(
    "flags", ["--jobserver-auth=998,999", "--jobserver-auth=fifo:/dev/null", "-j"]
)
def test_a_jobserver_that_is_not_there(flags):
    assert job_slots.jobserver_of({"MAKEFLAGS": flags}) is None


def test_without_one_the_compilers_share_the_cpus(work):
    count = len(os.sched_getaffinity(0))
    children = [start_endless(work) for _ in range(3)]
    try:
        wait_until(lambda: front_ends(work) >= 3)
        time.sleep(0.3)
        assert front_ends(work) <= 3 + count - 1  # each has its first job, whatever the others do
    finally:
        for each in children:
            each.terminate()
            finish(each, -signal.SIGTERM)


@pytest.mark.parametrize(("available", "overlaps"), [(10, True), (1.5, False), (0, False)])
def test_no_job_starts_that_memory_cannot_hold(monkeypatch, available, overlaps):
    def job():
        start = time.monotonic()
        time.sleep(0.2)
        return start, time.monotonic()

    need = 100 << 30
    monkeypatch.setattr(memory, "available", lambda: int(available * need))
    with Pool(2) as pool:
        tasks = [pool.spawn(pool.call(job, need)) for _ in range(2)]
        (_, first), (_, second) = (pool.complete(each.result()) for each in tasks)
    assert (second[0] < first[1]) == overlaps


def test_the_memory_of_this_machine_is_known():
    assert 0 < memory.available() <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
