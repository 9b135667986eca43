"""Examining the cluster: its workers, and whether each would take this machine's jobs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import wavecc
from wavecc.cache import identity, places
from wavecc.checkup.installation import ERROR, WARNING, Problem
from wavecc.cluster import dispatcher, setting
from wavecc.cluster.job_process import BackEndOffer
from wavecc.cluster.outages import Outages
from wavecc.errors import Declined, WaveccError
from wavecc.system.pool import Pool

_SAME = "install the same wavecc and LLVM there; WAVECC_HOME or WAVECC_LLVM must name that LLVM"
_Answers = Mapping[str, tuple[int, list[list[Any]] | str]]  # threads and offers, by address


class Worker(NamedTuple):
    address: str
    threads: int
    mismatch: str | None


class Roster(NamedTuple):
    address: str
    reachable: bool
    workers: list[Worker]

    def as_json(self) -> dict[str, object]:
        return {**self._asdict(), "workers": [worker._asdict() for worker in self.workers]}


def examine(environ: Mapping[str, str], libllvm: str | None) -> tuple[Roster | None, list[Problem]]:
    try:
        cluster = setting.of(environ)
    except WaveccError as error:
        return None, [Problem(ERROR, error.message, "correct it, or unset it")]
    if not cluster:
        return None, []
    with Pool(1) as pool:
        done, answers = pool.complete(pool.call(partial(_roll_call, cluster.address)))
    if answers is None or isinstance(answers, Declined):
        reason = answers.reason if answers else done.describe()
        message = f"the cluster at {cluster.address} is of no use: {reason}"
        cure = f"check 'dask scheduler' and Dask's TLS settings, or unset {setting.ADDRESS}"
        return Roster(cluster.address, False, []), [Problem(WARNING, message, cure)]
    Outages(cluster).forget()
    ours = identity.of_back_end(libllvm or "", places.notes(environ))
    workers = [
        Worker(address, threads, _mismatch(offers, ours))
        for address, (threads, offers) in sorted(answers.items())
    ]
    return Roster(cluster.address, True, workers), _problems(cluster.address, workers)


def _roll_call(address: str) -> _Answers | Declined:
    if isinstance(client := dispatcher.import_client(), Declined):
        return client
    answers: _Answers | Declined = client.roll_call(address)
    return answers


def _mismatch(answer: Sequence[Sequence[Any]] | str, ours: str) -> str | None:
    if isinstance(answer, str):
        return answer
    offers = [BackEndOffer(*fields) for fields in answer]
    if any(offer.identity == ours for offer in offers):
        return None
    if (version := offers[0].wavecc) != wavecc.__version__:
        return f"it has wavecc {version}, and this is {wavecc.__version__}"
    llvms = " and ".join(f"{offer.llvm} ({offer.libllvm})" for offer in offers)
    return f"its wavecc {version} or its LLVM {llvms} is another build than ours"


def _problems(address: str, workers: Sequence[Worker]) -> list[Problem]:
    if not workers:
        cure = f"start some with 'dask worker {address}'"
        return [Problem(WARNING, f"the cluster at {address} has no workers", cure)]
    unfit = sum(bool(worker.mismatch) for worker in workers)
    message = f"{unfit} of the cluster's {len(workers)} workers cannot take our jobs"
    return [Problem(WARNING, message, _SAME)] if unfit else []
