"""A unit's job and its results as bytes that name no file of either machine."""

import json
import os
import zlib
from typing import NamedTuple

from wavecc.backend import BackEndJob, Outcome, replay
from wavecc.cache.store import Entry
from wavecc.system import files

JOB, RESULTS = "job", "results"  # their files, in the folder of a job's process
MISMATCH = 3  # the exit status of one that lacks the back end that is asked for

_FASTEST = 1


class Delivery(NamedTuple):
    """What became of a job that was to go to the cluster."""

    outcome: Outcome | None = None  # if it is done, and its outputs are written
    cpu_seconds: float = 0
    remark: str = ""  # the worker that did it, or why none did
    is_over_limit: bool = False

    def describe(self) -> str:
        if self.outcome:
            return f"done on {self.remark}, {self.cpu_seconds:.2f} s CPU there"
        return f"a unit is compiled here: {self.remark}"


def pack(job: BackEndJob) -> bytes:
    bare = job._replace(libllvm="", bitcode="unit" + os.path.splitext(job.bitcode)[1], output="out")
    return _joined(replay.dump(bare), [files.read(job.bitcode)])


def unpack(parcel: bytes, libllvm: str) -> BackEndJob:
    """Into the working folder."""
    text, (ir,) = _parted(parcel)
    job = replay.load(text)._replace(libllvm=libllvm)
    files.write(job.bitcode, ir)
    return job


def pack_results(job: BackEndJob, outcome: Outcome) -> bytes:
    return _joined(json.dumps(outcome), [*map(files.read, job.outputs(outcome.is_bitcode))])


def unpack_results(parcel: bytes, job: BackEndJob) -> Outcome:
    text, blobs = _parted(parcel)
    outcome = Outcome.from_json(json.loads(text))
    for path, data in zip(job.outputs(outcome.is_bitcode), blobs, strict=True):
        files.write(path, data)
    return outcome


def _joined(text: str, blobs: list[bytes]) -> bytes:
    return zlib.compress(b"".join(Entry(text, blobs).encode()), _FASTEST)


def _parted(parcel: bytes) -> Entry:
    return Entry.decode(*zlib.decompress(parcel).split(b"\n", 1))
