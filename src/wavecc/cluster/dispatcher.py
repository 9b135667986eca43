"""Deciding which of one command's jobs go to the cluster, and sending them."""

import importlib
from collections.abc import Sequence
from functools import partial
from types import ModuleType

from wavecc.backend import BackEndJob
from wavecc.cache import identity, notes
from wavecc.cluster.outages import Outages
from wavecc.cluster.parcels import Delivery
from wavecc.cluster.setting import Cluster
from wavecc.errors import Declined, Notice, render
from wavecc.system import memory, process
from wavecc.system.pool import Pool, until

MOST_CONNECTIONS = 16

_JOBS_TO_CONNECT = 4  # of the smallest size. Importing Dask takes about as long as they do


def import_client() -> ModuleType | Declined:
    try:
        return importlib.import_module("wavecc.cluster.client")
    except ModuleNotFoundError:
        return Declined("Dask is not installed; wavecc's extra 'cluster' brings it")
    except Exception as error:  # such as from its settings files
        return Declined(f"Dask does not start: {' '.join(str(error).split())}")


class Dispatcher:
    def __init__(self, cluster: Cluster, pool: Pool) -> None:
        self._cluster = cluster
        self._pool = pool
        self._outages = Outages(cluster)
        self._offered = 0  # bytes of IR so far
        self._connections = 0
        self._failure = ""

    def is_worth_sending(self, job: BackEndJob) -> bool:
        return not self._failure and memory.size_of_ir(job.bitcode) >= self._cluster.smallest_job

    async def run(self, jobs: Sequence[BackEndJob], cpu_limit: int = 0) -> list[Delivery]:
        """Whatever comes back without an outcome is still to be done."""
        self._offered += sum(memory.size_of_ir(each.bitcode) for each in jobs)
        if not jobs or self._offered < _JOBS_TO_CONNECT * self._cluster.smallest_job:
            return [Delivery(remark="it is too little to connect for")] * len(jobs)
        await until(lambda: self._connections < MOST_CONNECTIONS)
        self._failure = self._failure or self._outages.current()
        found = None if self._failure else await self._send(jobs, cpu_limit)
        return found or [Delivery(remark=self._failure)] * len(jobs)

    async def _send(self, jobs: Sequence[BackEndJob], cpu_limit: int) -> list[Delivery] | None:
        if isinstance(client := import_client(), Declined):  # here, so that no fork need do it
            return self._fail(client.reason, was_slow=False)
        memos = notes.of_machine(self._cluster.environ)
        ours = identity.of_back_end(jobs[0].libllvm, memos)
        self._connections += 1
        try:
            work = partial(client.deliver, self._cluster.address, ours, jobs, cpu_limit)
            done, found = await self._pool.call_aside(work)
        finally:
            self._connections -= 1
        if isinstance(found, list):
            self._outages.forget()
            return found
        reason = found.reason if found else f"its client failed ({done.describe()})"
        return self._fail(reason, was_slow=not isinstance(found, client.Unmatched))

    def _fail(self, reason: str, was_slow: bool) -> list[Delivery] | None:
        if not self._failure and self._outages.record(reason, was_slow):
            message = f"compiling here, as the cluster at {self._cluster.address} is of no use"
            process.show(render("wavecc", Notice("warning", f"{message}: {reason}")))
        self._failure = reason
        return None
