"""Units' jobs on a real Dask scheduler and workers."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
import trustme
from clusters import Cluster, is_running, stopped
from harness import BARE, CASES, HOME, ROOT, finish, long, wait_until

import wavecc

SOURCE = """#include "bare.h"
static __device__ __attribute__((noinline)) float step(float x, int m) { return m ? x / 3 : x; }
__global__ void one(float *p) { *p = step(*p, 0) + %d; }
__global__ void two(float *p) { *p = step(p[1], 0); }
"""
SPLIT = 'format = 1\n[[kernel]]\nmatch = "two"\nunroll = 301\n'
JOBS_PER_UNIT = 2  # the optimiser's and the code generator's
WARNING = "warning: compiling here, as the cluster at"

_numbers = itertools.count()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask") / "cluster") as cluster:
        yield cluster.add_workers({})


@pytest.fixture
def cluster(running):
    running.reset()
    yield running
    running.set_fault("")


@pytest.fixture
def job(work):
    """A source that no cluster has seen, and no cache."""
    work.write("a.hip", SOURCE % next(_numbers))
    work.write("split.toml", SPLIT)
    work.environ["WAVECC_CACHE"] = "off"
    return work


def start(work, *flags, output="out.o", **variables):
    argv = ("wavecc", "--offload-arch=gfx90a", *BARE, "-c", "a.hip", "-o", output, *flags)
    return work.start(*argv, **variables)


def start_recorded(work, *flags, **variables):
    return start(work, *flags, WAVECC_JOURNAL=work.new_journal(), **variables)


def workers_used(work):
    """Returns the address of the worker of each job that the cluster did."""
    return work.journal.where("cluster", "done_remotely").column("worker")


def causes_to_stay(work):
    """Returns the cause for each unit that was compiled here."""
    return work.journal.where("cluster", "done_here").column("cause")


def check(work, child, *flags, output="out.o"):
    """That it ends with the bytes of a local build. Returns what it said."""
    said = finish(child).stderr
    finish(start(work, *flags, output="local.o"))
    assert (work / output).read_bytes() == (work / "local.o").read_bytes()
    return said


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(
    ("flags", "units"),
    [
        (["--gpu-settings=split.toml", "--offload-arch=gfx1100"], 4),
        (["-g"], 1),
        long(["--gpu-lds=table", "-ffunction-sections"], 1),
        long(["-O0", "--gpu-lds=table"], 1),
    ],
)
def test_the_bytes_are_those_of_a_local_build(job, cluster, flags, units):
    jobs = units * JOBS_PER_UNIT
    check(job, start_recorded(job, *flags, **cluster.variables), *flags)
    assert [address.partition("://")[0] for address in workers_used(job)] == ["tcp"] * jobs
    assert len(cluster.jobs()) == jobs
    assert not job.journal.where("back end")


def test_a_device_link_sends_its_units(job, cluster):
    finish(start(job, "-fgpu-rdc"))
    link = ("wavecc", "--offload-arch=gfx90a", "-fgpu-rdc", "--hip-link", "-r", "out.o")
    job.journal_of(*link, "-o", "far.o", **cluster.variables)
    assert workers_used(job)
    job.run(*link, "-o", "near.o")
    assert job.payloads("far.o") == job.payloads("near.o")


@pytest.mark.light
@pytest.mark.long
def test_the_tuner_sends_its_trials(work, cluster):
    def tuned(**variables):
        command = ("--offload-arch=gfx90a", "-c", CASES / "bounds_spill.hip")
        pinned = 'scheduler = "max-occupancy"\ninline = 250\nunroll = 300\nunroll-private = 2700\n'
        work.write("s.toml", f'format = 1\n[[kernel]]\nmatch = "*"\n{pinned}')
        found = work.json("tune", "--write=s.toml", "--", *command, WAVECC_CACHE="off", **variables)
        return found["improved"]

    assert tuned(**cluster.variables) == tuned() != []
    assert len(cluster.jobs()) >= 3


def test_identical_jobs_run_once(job, cluster):
    cluster.set_fault("spin")
    children = [start(job, output=f"{n}.o", **cluster.variables) for n in range(2)]
    wait_until(cluster.jobs)
    cluster.set_fault("")
    for child in children:
        finish(child)
    check(job, start_recorded(job, **cluster.variables))
    assert workers_used(job)
    assert (job / "0.o").read_bytes() == (job / "1.o").read_bytes() == (job / "out.o").read_bytes()
    assert len(cluster.jobs()) == JOBS_PER_UNIT


def test_small_or_cached_work_never_connects(job):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        variables = {"WAVECC_CLUSTER": address, "WAVECC_CACHE": "on", "PYTHONPROFILEIMPORTTIME": 1}
        said = finish(start(job, **variables)).stderr
        said += finish(start(job, **variables, WAVECC_CLUSTER_MIN_SIZE=0)).stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "distributed" not in said
    assert WARNING not in said


def test_assembly_that_reads_a_file_is_compiled_here(job, cluster):
    included = job.write("word.s", "s_nop 3\n")
    job.write(
        "a.hip", f'#include "bare.h"\n__global__ void k() {{ asm(".include \\"{included}\\""); }}'
    )
    check(job, start_recorded(job, **cluster.variables))
    assert job.journal.where("back end", "done")
    assert not job.journal.where("cluster")


def test_a_crash_leaves_the_worker_alive(job, cluster):
    cluster.set_fault("crash")
    assert check(job, start(job, **cluster.variables)) == ""
    cluster.set_fault("")
    check(job, start_recorded(job, **cluster.variables))
    assert workers_used(job)
    # Each job has crashed once, and then succeeded.
    assert [pid for _, pid in cluster.jobs()] == [cluster.workers[0].pid] * 2 * JOBS_PER_UNIT


@pytest.mark.parametrize("number", [signal.SIGINT, long(signal.SIGKILL)])
def test_an_interrupt_cancels_the_jobs(job, cluster, number):
    cluster.set_fault("spin")
    child = start(job, "--gpu-settings=split.toml", **cluster.variables)
    ((pid, _),) = wait_until(cluster.jobs)
    child.send_signal(number)
    finish(child, -number)
    wait_until(lambda: not is_running(pid))
    cluster.set_fault("")
    job.write("a.hip", SOURCE % next(_numbers))
    finish(start(job, **cluster.variables))
    assert len(cluster.jobs()) == 1 + JOBS_PER_UNIT  # the unit that was waiting never began


@pytest.mark.parametrize("victim", ["worker", long("job"), long("scheduler")])
def test_a_stalled_job_is_done_at_home(job, cluster, victim):
    cluster.set_fault("spin")
    job.environ["DASK_UNUSED"] = str(job.folder)  # or other tests would know of the outage
    child = start_recorded(job, **cluster.variables)
    ((own, worker),) = wait_until(cluster.jobs)
    pid = {"job": own, "worker": worker, "scheduler": cluster.scheduler.pid}[victim]
    os.kill(pid, signal.SIGSTOP)
    if victim == "job":  # its worker gets the unit's next job
        cluster.set_fault("")
    try:
        said = check(job, child)
        if victim == "scheduler":
            assert WARNING in said
        else:
            assert any("it makes no progress" in cause for cause in causes_to_stay(job))
    finally:
        if is_running(pid):
            os.kill(pid, signal.SIGCONT)


@pytest.mark.long
def test_a_slow_job_and_the_one_behind_it_are_waited_for(job, cluster):
    cluster.set_fault("spin")
    child = start_recorded(job, "--gpu-settings=split.toml", **cluster.variables)
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(12)
    cluster.set_fault("")
    check(job, child, "--gpu-settings=split.toml")
    assert len(workers_used(job)) == 2 * JOBS_PER_UNIT


@pytest.mark.long
def test_a_cluster_whose_only_worker_is_silent_is_named_and_gets_no_job(job, cluster):
    job.environ["DASK_UNUSED"] = str(job.folder)
    with stopped(cluster.workers[0].pid):
        time.sleep(16)
        assert "its workers are silent" in check(job, start(job, **cluster.variables))
    assert not cluster.jobs()


@pytest.mark.long
def test_workers_and_the_scheduler_may_die(job, tmp_path):
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.add_workers({}, {}).set_fault("spin")
        job.json("doctor", **cluster.variables)
        child = start_recorded(job, **cluster.variables)
        ((own, worker),) = wait_until(cluster.jobs)
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not is_running(own))
        cluster.set_fault("")
        check(job, child)
        assert workers_used(job)
        assert len({worker for _, worker in cluster.jobs()}) == 2

        (survivor,) = {each for _, each in cluster.jobs()} - {worker}
        os.kill(survivor, signal.SIGKILL)
        cluster.add_workers({}).reset()
        check(job, start_recorded(job, **cluster.variables))
        assert workers_used(job)
        assert not cluster.jobs()  # its result outlives the worker

        cluster.set_fault("spin")
        job.write("a.hip", SOURCE % next(_numbers))
        child = start_recorded(job, **cluster.variables)
        wait_until(cluster.jobs)
        cluster.scheduler.kill()
        check(job, child)
        assert causes_to_stay(job)


@pytest.mark.long
def test_an_absent_scheduler_is_waited_for_and_named_once(job, tmp_path):
    port = free_port()
    variables = {"WAVECC_CLUSTER": f" TCP://127.0.0.1:{port}/", "WAVECC_CLUSTER_MIN_SIZE": 0}
    children = [start(job, output=f"{n}.o", **variables) for n in range(2)]
    assert "".join(finish(each).stderr for each in children).count(WARNING) == 1
    said = check(job, start(job, **variables, PYTHONPROFILEIMPORTTIME=1))
    assert WARNING not in said
    assert "distributed" not in said
    with Cluster(tmp_path / "cluster", port=port) as cluster:
        cluster.add_workers({})
        finish(start_recorded(job, **variables))
        assert workers_used(job)


@pytest.mark.long
def test_a_scheduler_that_never_answers_is_waited_for_once(job, cluster):
    job.environ["DASK_UNUSED"] = str(job.folder)  # or other tests would know of the outage
    with stopped(cluster.scheduler.pid):
        assert WARNING in check(job, start(job, **cluster.variables))
        said = finish(start(job, **cluster.variables, PYTHONPROFILEIMPORTTIME=1)).stderr
    assert "distributed" not in said


def test_a_job_goes_only_to_a_worker_that_matches(job, tmp_path):
    older = tmp_path / "older/wavecc"
    shutil.copytree(wavecc.__path__[0], older)
    with (older / "__init__.py").open("a") as file:
        file.write('__version__ = "0.0.1"\n')
    newer = {"WAVECC_LLVM": ROOT / ".venv/llvm-23", "WAVECC_HOME": tmp_path / "none"}
    newer["PATH"] = f"{HOME.packages}/bin"  # for lld
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.add_workers({"PYTHONPATH": f"{cluster.folder}:{older.parent}"}, newer)
        assert "no worker has this wavecc and LLVM" in check(job, start(job, **cluster.variables))
        assert not cluster.jobs()
        cluster.add_workers({})
        check(
            job,
            start(job, "--gpu-settings=split.toml", **cluster.variables),
            "--gpu-settings=split.toml",
        )
        assert [pid for _, pid in cluster.jobs()] == [cluster.workers[-1].pid] * 2 * JOBS_PER_UNIT
        found = job.json("doctor", **cluster.variables)
    fits, version, llvm = sorted(each["mismatch"] or "" for each in found["cluster"]["workers"])
    assert (fits, "wavecc 0.0.1" in version, "LLVM 23" in llvm) == ("", True, True)
    assert "2 of the cluster's 3 workers" in found["problems"][-1]["message"]


def test_a_client_without_a_certificate_is_refused(job, tmp_path):
    def settings(name, authority, roles):
        pem, prefix = tmp_path / f"{name}.pem", "DASK_DISTRIBUTED__COMM__"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        common = {f"{prefix}TLS__CA_FILE": tmp_path / "ca.pem", f"{prefix}REQUIRE_ENCRYPTION": True}
        return common | {f"{prefix}TLS__{role}__CERT": pem for role in roles}

    ours = trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "ca.pem")
    trusted = settings("trusted", ours, ["SCHEDULER", "WORKER", "CLIENT"])
    with Cluster(tmp_path / "cluster", "--protocol", "tls", **trusted) as cluster:
        cluster.add_workers({})
        refused = [settings("none", ours, []), settings("other", trustme.CA(), ["CLIENT"])]
        refused.append({"WAVECC_CLUSTER": cluster.address.replace("tls:", "tcp:")})
        for child in [
            start(job, output=f"{n}.o", **cluster.variables | x) for n, x in enumerate(refused)
        ]:
            assert WARNING in finish(child).stderr
        assert not cluster.jobs()
        check(job, start_recorded(job, **cluster.variables, **trusted))
    assert [address.partition("://")[0] for address in workers_used(job)] == ["tls"] * JOBS_PER_UNIT


def test_without_dask_it_says_what_to_install(job):
    shutil.copytree(wavecc.__path__[0], job / "site/wavecc")
    with (job / "site/wavecc/__init__.py").open("a") as file:
        file.write('import sys\nsys.modules["distributed"] = None\n')
    variables = {"WAVECC_CLUSTER": f"127.0.0.1:{free_port()}", "WAVECC_CLUSTER_MIN_SIZE": 0}
    said = check(job, start(job, **variables, PYTHONPATH=job / "site"))
    assert "Dask is not installed; wavecc's extra 'cluster' brings it" in said


@pytest.mark.parametrize("typed", ["http://127.0.0.1:1", "127.0.0.1:99999", "a b"])
def test_a_bad_address_is_named(job, typed):
    assert f"not '{typed}'" in finish(start(job, WAVECC_CLUSTER=typed), 1).stderr
