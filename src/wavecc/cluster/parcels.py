"""A step of the back end and its result, as bytes that name no file of either machine."""

import os
import zlib
from typing import Any, NamedTuple

from wavecc.cache import Entry, manifest, results
from wavecc.engine import Output, Result
from wavecc.system import files
from wavecc.system.process import Exit

JOB, RESULTS = "job", "results"  # their files, in the folder of a job's process
MISMATCH = 3  # the exit status of one that lacks the back end that is asked for

_FASTEST = 1


class Delivery(NamedTuple):
    """What became of a step that was to go to the cluster."""

    answer: Result[Any] | Exit | None = None  # with a result, its outputs are written
    cpu_seconds: float = 0
    remark: str = ""  # the worker that did it, or why none did


def pack(step: Any) -> bytes:
    ir = step.ir._replace(path="unit" + os.path.splitext(step.ir.path)[1])
    bare = step._replace(ir=ir, output=step.output._replace(path="out"))
    return _packed(results.encode(bare), [files.read(step.ir.path)])


def unpack(parcel: bytes) -> Any:
    """Returns the step, and writes its IR into the working folder."""
    fields, (ir,) = _unpacked(parcel)
    step = results.decode(fields)
    files.write(step.ir.path, ir)
    return step


def pack_result(result: Result[Any], output: Output) -> bytes:
    contents = [*map(manifest.read, output.files)]
    fields = [results.encode(result.value), [data is not None for data in contents]]
    return _packed(fields, [data or b"" for data in contents])


def unpack_result(parcel: bytes, output: Output) -> Result[Any]:
    (value, are_written), blobs = _unpacked(parcel)
    for path, is_written, data in zip(output.files, are_written, blobs, strict=True):
        if is_written:
            files.write(path, data)
    return Result(results.decode(value))


def _packed(fields: object, blobs: list[bytes]) -> bytes:
    return zlib.compress(b"".join(Entry(fields, blobs).encode()), _FASTEST)


def _unpacked(parcel: bytes) -> Entry:
    return Entry.decode(*zlib.decompress(parcel).split(b"\n", 1))
