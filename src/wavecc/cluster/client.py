"""Talking to the scheduler. This runs in a fork, whose death cancels all that it asked for."""

import asyncio
import contextlib
import logging
import signal
import time
import warnings
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import distributed

from wavecc.cache import digest_of
from wavecc.cluster import parcels, tasks
from wavecc.cluster.parcels import Delivery
from wavecc.errors import Declined, Why
from wavecc.system.process import Exit

T = TypeVar("T")

_ANSWER_SECONDS = 3  # that a scheduler or a worker may take over any question
_FIRST_ANSWER_SECONDS = 10  # a new worker must read its libLLVM first
_SILENCE_SECONDS = 15  # three of the slowest heartbeats
_CHECK_SECONDS, _IDLE_CHECKS = 2, 2
_KEPT_RESULTS, _LARGEST_KEPT = 512, 1 << 20  # in the scheduler's memory


def deliver(address: str, identity: str, steps: Sequence[Any]) -> list[Delivery] | Declined:
    return _connected(address, lambda client: _Session(client, identity).deliver(steps))


def roll_call(address: str) -> dict[str, tuple[int, list[list[Any]] | str]] | Declined:
    """Returns each worker's threads, and its offers or why it has none."""

    async def call(client: Any) -> dict[str, tuple[int, list[list[Any]] | str]]:
        workers = await _workers(client)
        answers = await asyncio.gather(*(_announce(client, worker) for worker in workers))
        return {x: (workers[x]["nthreads"], y) for x, y in zip(workers, answers, strict=True)}

    return _connected(address, call)


def _connected(address: str, work: Callable[[Any], Awaitable[T]]) -> T | Declined:
    async def session() -> T:
        options = {"asynchronous": True, "set_as_default": False, "name": "wavecc"}
        client: Any = distributed.Client
        return await work(await _soon(client(address, timeout=_ANSWER_SECONDS - 1, **options)))

    logging.disable()
    warnings.simplefilter("ignore")
    try:  # The loop is never closed: that would wait for a scheduler which may have stalled.
        return asyncio.new_event_loop().run_until_complete(session())
    except Exception as error:  # Dask raises all kinds
        return Declined(Why.CLUSTER_ERROR, _described(error))


def _described(error: BaseException) -> str:
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    text = " ".join(str(error).split())
    return text.rpartition(">: ")[2] or f"no answer in {_ANSWER_SECONDS} seconds"


async def _soon(answer: Awaitable[T], seconds: float = _ANSWER_SECONDS) -> T:
    """Unlike `wait_for`, it does not wait until Dask has taken in a cancellation."""
    task = asyncio.ensure_future(answer)
    if not (await asyncio.wait([task], timeout=seconds))[0]:
        raise TimeoutError
    return task.result()


async def _workers(client: Any) -> dict[str, Any]:
    return dict((await _soon(client.scheduler.identity(n_workers=-1)))["workers"])


async def _announce(client: Any, worker: str) -> list[list[Any]] | str:
    try:
        answers = await _soon(client.run(tasks.announce, workers=[worker]), _FIRST_ANSWER_SECONDS)
    except TimeoutError:
        return "it does not answer"
    except Exception as error:
        return f"it cannot run wavecc ({_described(error)})"
    return answers[worker] if isinstance(answers[worker], list) else str(answers[worker])


class _Session:
    def __init__(self, client: Any, identity: str) -> None:
        self._client = client
        self._identity = identity
        self._resource = tasks.RESOURCE + identity
        self._only: list[str] | None = None  # these workers, if others are silent
        self._is_silent = False  # the scheduler, when it was last asked

    async def deliver(self, steps: Sequence[Any]) -> list[Delivery] | Declined:
        workers = await _workers(self._client)
        now = await _soon(self._client.run_on_scheduler(time.time))
        heard = [x for x, state in workers.items() if state["last_seen"] > now - _SILENCE_SECONDS]
        if not heard:
            return Declined(Why.SILENT_WORKERS if workers else Why.NO_WORKERS)
        new = [x for x in heard if tasks.RESOURCE + "asked" not in workers[x]["resources"]]
        is_ready = any(workers[worker]["resources"].get(self._resource) for worker in heard)
        # With none that fits, all are asked again, as one may have been mended.
        asked = new if is_ready else heard
        calls = [asyncio.ensure_future(_announce(self._client, worker)) for worker in asked]
        answers = iter(asyncio.as_completed(calls))
        while not is_ready and (answer := next(answers, None)):
            is_ready = any(offer[0] == self._identity for offer in await answer)
        if not is_ready:
            return Declined(Why.NO_MATCHING_WORKER)
        if calls:  # or the first to answer would get all the jobs
            await asyncio.wait(calls, timeout=1)
        self._only = heard if len(heard) < len(workers) else None
        deliveries = await asyncio.gather(*map(self._deliver, steps))
        if self._is_silent and not any(delivery.answer for delivery in deliveries):
            raise TimeoutError
        return deliveries

    async def _deliver(self, step: Any) -> Delivery:
        parcel = parcels.pack(step)
        digest = digest_of(self._identity.encode() + parcel)
        place = ["wavecc-kept", str(int(digest, 16) % _KEPT_RESULTS)]
        with contextlib.suppress(Exception):
            kept, results, worker = await _soon(self._client.get_metadata(place, ("", b"", "")))
            if kept == digest:
                return Delivery(parcels.unpack_result(results, step.output), 0, worker)
        # The key is the job's content, so Dask runs it once for all who ask.
        submit = partial(self._client.submit, key=f"wavecc-{digest}", workers=self._only)
        future = submit(tasks.run_step, parcel, self._identity, resources={self._resource: 1})
        try:
            verdict, results, seconds, worker = await self._while_it_advances(future)
            if verdict == tasks.MISMATCH:
                await _announce(self._client, worker)
            if verdict != tasks.DONE:
                death = (
                    Exit(-signal.SIGXCPU, "", seconds, b"") if verdict == tasks.OVER_LIMIT else None
                )
                return Delivery(death, seconds, f"{verdict} on {worker}")
            # For a later client. A future would be computed again when its worker is gone.
            if len(results) <= _LARGEST_KEPT:
                with contextlib.suppress(Exception):
                    await _soon(self._client.set_metadata(place, (digest, results, worker)))
            return Delivery(parcels.unpack_result(results, step.output), seconds, worker)
        except Exception as error:
            return Delivery(remark=_described(error))
        finally:
            future.release()

    async def _while_it_advances(self, future: Any) -> Any:
        """A job may take any time, and so may those ahead of it, but not without using a CPU."""
        result = asyncio.ensure_future(future.result())
        before, idle = None, 0
        while not (await asyncio.wait([result], timeout=_CHECK_SECONDS))[0]:
            now = await self._progress(future.key)
            idle = idle + 1 if now in (None, before) else 0
            if idle >= _IDLE_CHECKS and not result.done():
                raise TimeoutError("it makes no progress")
            before = now
        if result.cancelled():
            raise ConnectionError("the scheduler has dropped it")
        return result.result()

    async def _progress(self, key: str) -> object:
        with contextlib.suppress(Exception):
            self._is_silent = True
            by_worker = await _soon(self._client.processing())
            self._is_silent = False
            if workers := [worker for worker, keys in by_worker.items() if key in keys]:
                return await _soon(self._client.run(tasks.progress, key, workers=workers))
        return None
