"""The limits of a container. Files of our own stand in for the kernel's."""

import os
import sys

import pytest
from harness import hooked

from wavecc.system import control_groups, cpus, memory

_V1 = {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}


def lay_out(work, own, contents):
    for name, text in contents.items():
        work.write(f"groups/{name}", f"{text}\n")
    return str(work.write("own", f"{own}\n")), str(work / "groups")


@pytest.fixture
def enter(work, monkeypatch):
    def enter(own, contents):
        own_file, root = lay_out(work, own, contents)
        monkeypatch.setattr(control_groups, "_OWN", own_file)
        monkeypatch.setattr(control_groups, "_ROOT", root)

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    return enter


@pytest.mark.parametrize(
    ("own", "contents", "count"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/", {"cpu.max": "100000 0"}, 64),
        ("0::/a/b", {"a/cpu.max": "100000 50000", "a/b/cpu.max": "800000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "max 100000", "a/b/cpu.max": "800000 100000"}, 8),
        ("0::/a", {"b/cpu.max": "100000 100000"}, 64),
        ("2:cpu,cpuacct:/", _V1, 64),
        ("2:cpu,cpuacct:/docker/unseen", _V1 | {"cpu/cpu.cfs_quota_us": "400000"}, 4),
        ("3:cpuset:/", _V1 | {"cpu/cpu.cfs_quota_us": "400000"}, 64),
    ],
)
def test_the_least_quota_up_to_the_root_counts_and_is_rounded_up(enter, own, contents, count):
    enter(own, contents)
    assert cpus.count() == count


def test_groups_compete_only_for_a_quota_that_they_share(enter):
    def slots(group):
        enter(f"0::/{group}", {"a/cpu.max": "200000 100000", "b/cpu.max": "200000 100000"})
        return set(cpus.slots())

    assert slots("a/one") == slots("a/other")
    assert slots("a/one").isdisjoint(slots("b") | slots("unlimited"))


@pytest.mark.parametrize(
    ("own", "contents"),
    [
        ("0::/a/b", {"a/memory.max": 900, "a/memory.current": 200, "a/memory.stat": ""}),
        (
            "4:memory:/a",
            {
                "memory/a/memory.limit_in_bytes": 900,
                "memory/a/memory.usage_in_bytes": 300,
                "memory/a/memory.stat": "total_inactive_file 100",
            },
        ),
    ],
)
def test_a_limit_on_memory(enter, monkeypatch, own, contents):
    monkeypatch.setattr(memory, "_limited_groups", memory._limited_groups.__wrapped__)
    enter(own, contents)
    assert memory.available() == 700


def in_a_container(work, quota):
    """Returns Python code after which the machine has 64 CPUs, and we have the quota."""
    paths = lay_out(work, "0::/", {"cpu.max": f"{quota} 1"})
    return f"""import os
from wavecc.system import control_groups
os.sched_getaffinity = lambda _: set(range(64))
control_groups._OWN, control_groups._ROOT = {paths}
"""


def test_a_compile_runs_no_more_jobs_than_its_quota(cold):
    """A jobserver with tokens to spare leaves the number of jobs as the only limit."""
    spy = """from wavecc.system.pool import Pool
attend = Pool._attend
Pool._attend = lambda pool, *rest: print(len(pool._running) + 1, flush=True) or attend(pool, *rest)
"""
    cold.write("a.hip", "int value;")
    os.mkfifo(cold / "tokens")
    with open(cold / "tokens", "r+b", buffering=0) as tokens:
        tokens.write(b"x" * 9)
        argv = (*hooked("wavecc", in_a_container(cold, 2) + spy), "-nogpuinc", "-c", "a.hip")
        flags = f"--jobserver-auth=fifo:{cold / 'tokens'}"
        said = cold.run(*argv, "--offload-arch=gfx90a,gfx1100", MAKEFLAGS=flags).stdout
    assert max(map(int, said.split())) == 2


def test_compilers_in_one_container_share_its_quota(work):
    script = """import contextlib
from wavecc.system import job_slots
def takes(jobs):
    print(job_slots.opened({}, True, contextlib.ExitStack()).grant(jobs), flush=True)
takes(3)
if os.fork():
    os.wait()
else:
    takes(2)
"""
    said = work.run(sys.executable, "-c", in_a_container(work, 4) + script).stdout
    assert said.split() == ["True", "False"]
