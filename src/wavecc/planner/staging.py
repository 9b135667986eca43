"""Jobs write into the scratch folder, so that the user's files appear whole or not at all."""

import os
from collections.abc import Iterator, Sequence

from wavecc.binary import bundle
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import COVERAGE_NOTES, SIDE_FILES, TIME_TRACE
from wavecc.request import Request
from wavecc.request.options import Kind

_OF_TRACES = ("-ftime-trace-granularity=", "-ftime-trace-verbose")


def devices(jobs: GpuJobs, prefix: str) -> tuple[GpuJobs, dict[str, str]]:
    """Returns the jobs, and where each device's output belongs if no bundle takes it."""
    if jobs.bundler:
        return jobs, {}
    staged = [_device(device, f"{prefix}-{n}.out") for n, device in enumerate(jobs.devices)]
    pairs = zip(staged, jobs.devices, strict=True)
    places = {ours.code_object: clangs.code_object for ours, clangs in pairs if clangs.code_object}
    return jobs._replace(devices=tuple(staged)), places


def _device(jobs: DeviceJobs, path: str) -> DeviceJobs:
    if not jobs.link:
        return jobs._replace(compile=jobs.compile._replace(output=path), code_object=path)
    link = tuple(path if word == jobs.code_object else word for word in jobs.link)
    return jobs._replace(link=link, code_object=path)


def side_files(job: Cc1) -> Cc1:
    for name, suffix in SIDE_FILES.items():
        # IR names the file of its coverage notes, so that must be the real one.
        if job.has(name) and not (name == COVERAGE_NOTES and job.keeps_ir):
            job = job.with_value(name, job.output + suffix)
    return job


def places_of_side_files(ours: Sequence[Cc1], clangs: Sequence[Cc1]) -> dict[str, str]:
    """Returns where each belongs, by where it is staged. A later one may replace an earlier one."""
    pairs = zip(ours, clangs, strict=True)
    named = ((a.last(name), b.last(name)) for a, b in pairs for name in SIDE_FILES if a.has(name))
    return {staged: place for staged, place in named if staged != place}


def without_overwritten(jobs: GpuJobs) -> GpuJobs:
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


def with_device_traces(jobs: GpuJobs, request: Request, output: str) -> GpuJobs:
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
