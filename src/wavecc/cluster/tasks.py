"""The functions that run inside a Dask worker. All that uses LLVM is in a process of its own."""

import asyncio
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from typing import Any

import distributed

from wavecc.cluster import parcels
from wavecc.system import files, process

RESOURCE = "wavecc-"  # and a back end's identity. A worker has one for each, and a job needs one
DONE, FAILED, OVER_LIMIT, MISMATCH = "done", "failed", "over the limit", "mismatch"

_PROGRAM = (sys.executable, "-P", "-Xutf8", "-m", "wavecc.cluster.job_process")
_POLL_MILLISECONDS = 200

_running: dict[str, int] = {}  # each job's process, by its task's key
_ended: list[float] = [0]  # the CPU seconds of all jobs that have ended


async def announce(dask_worker: distributed.Worker) -> list[list[Any]] | str:
    """Tell the scheduler which back ends this worker has. Returns them, or why there is none."""
    done = await asyncio.to_thread(
        subprocess.run, _PROGRAM, capture_output=True, text=True, errors="replace", check=False
    )
    offers: list[list[Any]] = [] if done.returncode else json.loads(done.stdout)
    former = (name for name in dask_worker.state.total_resources if name.startswith(RESOURCE))
    amounts = dict.fromkeys((RESOURCE + "asked", *former), 0)
    amounts |= {RESOURCE + identity: dask_worker.state.nthreads for identity, *_ in offers}
    await dask_worker.set_resources(**amounts)
    return offers or done.stderr.strip().rpartition("\n")[2]


def progress(key: str) -> float:
    """Returns a figure that changes while this job advances, or the jobs that it waits behind."""
    if pid := _running.get(key):
        return process.cpu_ticks(pid)
    return -_ended[0] - sum(map(process.cpu_ticks, [*_running.values()]))


def run_step(parcel: bytes, identity: str) -> tuple[str, bytes, float, str]:
    """Returns a verdict, the results, the CPU seconds, and this worker's address."""
    worker = distributed.get_worker()
    key = str(worker.get_current_task())
    with tempfile.TemporaryDirectory(prefix="wavecc-", dir=worker.local_directory) as folder:
        files.write(f"{folder}/{parcels.JOB}", parcel)
        argv = (*_PROGRAM, folder, identity, str(os.getpid()))
        with open(f"{folder}/stderr", "wb") as stderr:
            child = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=stderr)
        with child:
            seconds = _finish(child, worker, key)
        verdicts = {0: DONE, parcels.MISMATCH: MISMATCH, -signal.SIGXCPU: OVER_LIMIT}
        verdict = verdicts.get(child.returncode, FAILED)
        # What LLVM prints is for the user, who gets it from a local run.
        if verdict == DONE and not files.read(f"{folder}/stderr"):
            return DONE, files.read(f"{folder}/{parcels.RESULTS}"), seconds, worker.address
    return FAILED if verdict == DONE else verdict, b"", seconds, worker.address


def _finish(child: subprocess.Popen[bytes], worker: distributed.Worker, key: str) -> float:
    """Dask cannot stop a task that has begun, so the task looks whether it is still wanted."""
    _running[key] = child.pid
    ending = select.poll()
    ending.register(child.stdout or 0, 0)  # it closes when the process ends
    try:
        while not ending.poll(_POLL_MILLISECONDS):
            if (task := worker.state.tasks.get(key)) is None or task.state == "cancelled":
                break
    finally:
        del _running[key]
        os.kill(child.pid, signal.SIGKILL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    _ended[0] += (seconds := usage.ru_utime + usage.ru_stime)
    return seconds
