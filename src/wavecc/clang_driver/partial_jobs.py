"""clang's jobs for a source that gives less than a whole object, as under `--genco` or `-S`."""

import os
from collections.abc import Sequence

from wavecc.clang_driver import job_graph
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs, Graph, values_of
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.targets.target_id import TargetId

_FOR_GPUS = ("hip", "hip-cpp-output", "cuda", "cuda-cpp-output")


def recognise(jobs: Sequence[Argv], targets: Sequence[TargetId]) -> Graph | Declined:
    by_source: dict[str, list[Cc1]] = {}
    tools = []
    for argv in jobs:
        if (job := Cc1.parse(argv)) and job.language in _FOR_GPUS:
            by_source.setdefault(job.source, []).append(job)
        else:
            tools.append(argv)
    compiles = [_of_source(compilations, tools, targets) for compilations in by_source.values()]
    # What follows a device's job is known, or else it would run before its input is there.
    temporary = {job.output for jobs in by_source.values() for job in jobs if _is_device(job)}
    is_left_over = any(not temporary.isdisjoint(argv) for argv in tools)
    if not compiles or not all(compiles) or is_left_over or not job_graph.are_host_tools(tools):
        return job_graph.UNKNOWN_SHAPE
    return Graph(tuple(filter(None, compiles)), tuple(tools))


def _is_device(job: Cc1) -> bool:
    return job.has("-fcuda-is-device")


def _of_source(jobs: list[Cc1], tools: list[Argv], targets: Sequence[TargetId]) -> GpuJobs | None:
    """Takes the tools that belong to these jobs out of the list."""
    hosts = [job for job in jobs if not _is_device(job)]
    devices = [_device(job, tools, targets) for job in jobs if _is_device(job)]
    known = [device for device in devices if device]
    if len(hosts) > 1 or len({device.entry_id for device in known}) < len(devices):
        return None
    host = hosts[0] if hosts else None
    outputs = [device.code_object for device in known]
    bundler = next((argv for argv in tools if {*outputs} & {*values_of(argv, "-input=")}), ())
    if not bundler:
        return GpuJobs(tuple(known), (), "", host, is_host_first=jobs[0] is host)
    tools.remove(bundler)
    entries = dict(zip(values_of(bundler, "-input="), job_graph.entry_ids(bundler), strict=False))
    of_host = host.output if host else os.devnull
    if entries.keys() - {of_host} != {*outputs} or (host and of_host not in entries):
        return None
    known = [device._replace(entry_id=entries[device.code_object]) for device in known]
    return GpuJobs(tuple(known), bundler, entries.get(of_host, ""), host)


def _device(job: Cc1, tools: list[Argv], targets: Sequence[TargetId]) -> DeviceJobs | None:
    if not (target := next((target for target in targets if _is_for(job, target)), None)):
        return None
    entry_id = f"{job.language}-{job.last('-triple')}--{target}"
    for argv in tools:
        flag = "-o" if "elf64_amdgpu" in argv else "--output-file"  # of lld, and of ptxas
        if job.output in argv and flag in argv[:-1]:
            tools.remove(argv)
            return DeviceJobs(entry_id, job, (), argv, argv[argv.index(flag) + 1])
    return DeviceJobs(entry_id, job, (), (), job.output)


def _is_for(job: Cc1, target: TargetId) -> bool:
    last = {feature[1:]: feature for feature in job.values("-target-feature")}
    wanted = {("+" if is_on else "-") + name for name, is_on in target.features}
    # clang 24 has flags for the features.
    flags = {word for word in wanted if job.has(word.replace("-", "-mno-").replace("+", "-m"))}
    return job.processor == target.processor.name and wanted <= {*last.values(), *flags}
