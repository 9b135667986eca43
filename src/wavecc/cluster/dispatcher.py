"""Sending one command's steps to the cluster, as far as that is worth it."""

import importlib
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

from wavecc.cache import identity
from wavecc.cluster.outages import Outages
from wavecc.cluster.parcels import Delivery
from wavecc.cluster.setting import Cluster
from wavecc.engine import Result
from wavecc.engine.core import Work
from wavecc.engine.journal import CLUSTER, Verdict
from wavecc.errors import Declined, Notice, Why, render
from wavecc.system import memory, process
from wavecc.system.pool import until
from wavecc.system.process import Exit

MOST_CONNECTIONS = 16

_JOBS_TO_CONNECT = 4  # of the smallest size. Importing Dask takes about as long as they do
_ANSWERED = (Why.NO_WORKERS, Why.SILENT_WORKERS, Why.NO_MATCHING_WORKER)  # at once, by a scheduler


def import_client() -> ModuleType | Declined:
    try:
        return importlib.import_module("wavecc.cluster.client")
    except ModuleNotFoundError:
        return Declined(Why.NO_DASK)
    except Exception as error:  # such as from its settings files
        return Declined(Why.BROKEN_DASK, " ".join(str(error).split()))


class Dispatcher:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._outages = Outages(cluster)
        self._offered = 0  # bytes of IR so far
        self._connections = 0
        self._failure = ""

    def takes(self, path: str) -> bool:
        return not self._failure and memory.size_of_ir(path) >= self._cluster.smallest_job

    async def run(self, steps: Sequence[Any], work: Work) -> list[Result[Any] | Exit | None]:
        deliveries = await self._deliveries(steps, work)
        for answer, seconds, remark in deliveries:
            if isinstance(answer, Result):
                work.note(CLUSTER, Verdict.DONE_REMOTELY, worker=remark, cpu_seconds=seconds)
            else:
                work.note(CLUSTER, Verdict.DONE_HERE, cause=remark)
        return [delivery.answer for delivery in deliveries]

    async def _deliveries(self, steps: Sequence[Any], work: Work) -> list[Delivery]:
        self._offered += sum(memory.size_of_ir(step.ir.path) for step in steps)
        if not steps or self._offered < _JOBS_TO_CONNECT * self._cluster.smallest_job:
            return [Delivery(remark="it is too little to connect for")] * len(steps)
        await until(lambda: self._connections < MOST_CONNECTIONS)
        self._failure = self._failure or self._outages.current()
        deliveries = None if self._failure else await self._send(steps, work)
        return deliveries or [Delivery(remark=self._failure)] * len(steps)

    async def _send(self, steps: Sequence[Any], work: Work) -> list[Delivery] | None:
        if isinstance(client := import_client(), Declined):  # here, so that no fork need do it
            return self._fail(client, was_slow=False)
        ours = identity.of_back_end(work.engine.llvm.libllvm, work.engine.private_stores)
        self._connections += 1
        try:
            deliver = partial(client.deliver, self._cluster.address, ours, steps)
            done, answer = await work.engine.pool.call_aside(deliver)
        finally:
            self._connections -= 1
        if isinstance(answer, list):
            self._outages.forget()
            return answer
        why = answer or Declined(Why.CLIENT_FAILED, done.describe())
        return self._fail(why, was_slow=why.why not in _ANSWERED)

    def _fail(self, why: Declined, was_slow: bool) -> list[Delivery] | None:
        if not self._failure and self._outages.record(why.reason, was_slow):
            message = f"compiling here, as the cluster at {self._cluster.address} is of no use"
            process.show(render("wavecc", Notice("warning", f"{message}: {why}")))
        self._failure = why.reason
        return None
