"""Arranging a compile that writes more than one file, or has no bundle. Most need none of this."""

import os
from collections.abc import Iterator, Sequence

from wavecc.binary import bundle
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import COVERAGE_NOTES, SIDE_FILES, TIME_TRACE
from wavecc.request import Request
from wavecc.request.options import Kind

_OF_TRACES = ("-ftime-trace-granularity=", "-ftime-trace-verbose")


def staged(
    jobs: GpuJobs, request: Request, output: str, prefix: str
) -> tuple[GpuJobs, dict[str, str]]:
    """Returns the jobs, and where each device's output belongs if no bundle takes it."""
    jobs = _without_overwritten(_with_device_traces(jobs, request, output))
    if jobs.bundler:
        return jobs, {}
    ours = [_device(device, f"{prefix}-{n}.out") for n, device in enumerate(jobs.devices)]
    pairs = zip(ours, jobs.devices, strict=True)
    places = {own.code_object: clangs.code_object for own, clangs in pairs if clangs.code_object}
    return jobs._replace(devices=tuple(ours)), places


def _device(jobs: DeviceJobs, path: str) -> DeviceJobs:
    if not jobs.link:
        return jobs._replace(compile=jobs.compile._replace(output=path), code_object=path)
    link = tuple(path if word == jobs.code_object else word for word in jobs.link)
    return jobs._replace(link=link, code_object=path)


def _without_overwritten(jobs: GpuJobs) -> GpuJobs:
    """clang has all jobs of a source write to one file, where the last one's stays."""
    later, kept = [jobs.host] if jobs.host and not jobs.is_host_first else [], list[DeviceJobs]()
    for device in reversed(jobs.devices):
        job = device.compile
        names = [x for x in SIDE_FILES if any(job.values(x) == other.values(x) for other in later)]
        # The pass that writes the notes may also change the code.
        job = job.without(*(name for name in names if name != COVERAGE_NOTES))
        later.append(device.compile)
        kept.insert(0, device._replace(compile=job))
    return jobs._replace(devices=tuple(kept))


def _with_device_traces(jobs: GpuJobs, request: Request, output: str) -> GpuJobs:
    """clang's driver asks only the host's job for a trace. `output` is the source's, if one is."""
    if not request.has(Kind.TIME_TRACE):
        return jobs
    words = [flag for flag in request.flags if flag.startswith(_OF_TRACES)]
    traced = []
    for device in jobs.devices:
        job = device.compile
        if not job.has(TIME_TRACE):
            outputs = () if request.links else (output, request.output or "")
            names = (*outputs, os.path.basename(job.source))
            stem = os.path.splitext(next(_traces(jobs.host, request, names)))[0]
            target = bundle.target_of(device.entry_id)
            path = f"{stem}-{job.language}-{job.last('-triple')}-{target}.json"
            job = job.adding(TIME_TRACE + path, *words)
        traced.append(device._replace(compile=job))
    return jobs._replace(devices=tuple(traced))


def _traces(host: Cc1 | None, request: Request, named_after: Sequence[str]) -> Iterator[str]:
    """Yields the host's trace first, or else the path that clang would give to that."""
    yield from host.values(TIME_TRACE) if host else ()
    name = next(path for path in named_after if path not in ("", "-"))
    if asked := "".join(request.values_of(TIME_TRACE)[-1:]):
        yield os.path.join(asked, os.path.basename(name)) if os.path.isdir(asked) else asked
    yield name
