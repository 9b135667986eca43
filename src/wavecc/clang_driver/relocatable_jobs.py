"""Under `-fgpu-rdc`, clang's jobs are compiles to bitcode and a device link."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from wavecc.binary import bundle
from wavecc.clang_driver import job_graph, wrapped_jobs
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import (
    DeviceJobs,
    GpuJobs,
    Graph,
    LinkJobs,
    LldJob,
    output_of,
    values_of,
)
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BUNDLE, PACKAGE


class _Tool(Enum):
    HOST, DEVICE = auto(), auto()  # the runs of cc1
    PACKER, UNPACKER = auto(), auto()  # the bundler, as it makes an object or takes one apart
    LLD, BUNDLER, ASSEMBLER, OTHER = auto(), auto(), auto(), auto()


def recognise(jobs: Sequence[Argv]) -> Graph | Declined:
    by_tool: dict[_Tool, list[Argv]] = defaultdict(list)
    for argv in jobs:
        by_tool[_tool(argv)].append(argv)
    hosts = [job for job in map(Cc1.parse, by_tool[_Tool.HOST]) if job]
    devices = [job for job in map(Cc1.parse, by_tool[_Tool.DEVICE]) if job]
    if not job_graph.are_host_tools(by_tool[_Tool.OTHER]):
        return job_graph.UNKNOWN_SHAPE
    link, packers = None, by_tool[_Tool.PACKER]
    if by_tool[_Tool.LLD]:
        if not (link := _link(by_tool, {job.output for job in devices})):
            return job_graph.UNKNOWN_SHAPE
        packers += (_packer(host, devices, link.bundler, by_tool[_Tool.LLD]) for host in hosts)
    by_output = {job.output: job for job in (*hosts, *devices)}
    compiles = [_compile(packer, by_output) for packer in packers]
    claimed = sum(len(source.devices) + 1 for source in compiles if source)
    if not all(compiles) or claimed != len(by_output) or not (compiles or link):
        return job_graph.UNKNOWN_SHAPE
    return Graph(tuple(filter(None, compiles)), tuple(by_tool[_Tool.OTHER]), link)


def recognise_packages(jobs: Sequence[Argv]) -> Graph | Declined:
    """The new driver packs a file's bitcode for the host to hold, and links it all by itself."""
    remaining, compiles = {output_of(argv): argv for argv in jobs}, []
    if len(remaining) < len(jobs):
        return job_graph.UNKNOWN_SHAPE
    for host in (job for job in map(Cc1.parse, jobs) if job and job.has(PACKAGE)):
        del remaining[host.output]
        packager = remaining.pop(host.last(PACKAGE), ())
        if not wrapped_jobs.is_packager(packager) or len(host.values(PACKAGE)) > 1:
            return job_graph.UNKNOWN_SHAPE
        devices = []
        for path, target, _ in wrapped_jobs.images_of(packager):
            if not (job := Cc1.parse(remaining.pop(path, ()))):
                return job_graph.UNKNOWN_SHAPE
            devices.append(DeviceJobs(f"hip-{job.last('-triple')}--{target}", job, (), (), path))
        flags = (x._replace(name=BUNDLE) if x.name == PACKAGE else x for x in host.flags)
        compiles.append(GpuJobs(tuple(devices), packager, "", host._replace(flags=tuple(flags))))
    if not job_graph.are_host_tools([*remaining.values()]):
        return job_graph.UNKNOWN_SHAPE
    return Graph(tuple(compiles), tuple(remaining.values()))


def _tool(argv: Argv) -> _Tool:
    if (job := Cc1.parse(argv)) and job.has("-fgpu-rdc") and job.language.startswith("hip"):
        return _Tool.DEVICE if job.has("-fcuda-is-device") else _Tool.HOST
    if os.path.basename(argv[0]).startswith("clang-offload-bundler"):
        if "-unbundle" in argv:
            return _Tool.UNPACKER
        return _Tool.BUNDLER if f"-input={os.devnull}" in argv else _Tool.PACKER
    if "elf64_amdgpu" in argv:
        return _Tool.LLD
    return _Tool.ASSEMBLER if len(argv) > 2 and argv[-2].endswith(".mcin") else _Tool.OTHER


def _entries(bundler: Argv) -> dict[str, str]:
    """Returns the ID of each entry, by its input."""
    return dict(zip(values_of(bundler, "-input="), job_graph.entry_ids(bundler), strict=False))


def _compile(packer: Argv, jobs: dict[str, Cc1]) -> GpuJobs | None:
    entries = _entries(packer)
    if not entries.keys() <= jobs.keys():
        return None
    *paths, host_path = entries
    devices = tuple(DeviceJobs(entries[path], jobs[path], (), (), path) for path in paths)
    host = jobs[host_path]._replace(output=values_of(packer, "-output=")[0])
    return GpuJobs(devices, packer, entries[host_path], host)


def _packer(host: Cc1, devices: list[Cc1], bundler: Argv, llds: list[Argv]) -> Argv:
    """clang links a source's parts as they are. We first make the object that `-c` would."""
    (_, host_id), *rest = _entries(bundler).items()
    targets = {code_object: bundle.target_of(entry_id) for code_object, entry_id in rest}
    target_of = {word: targets[lld[lld.index("-o") + 1]] for lld in llds for word in lld}
    identity = (host.source, host.last("-cuid="))
    own = [job for job in devices if (job.source, job.last("-cuid=")) == identity]
    entry_ids = [f"hip-{job.last('-triple')}-unknown-{target_of.get(job.output)}" for job in own]
    named = (f"-targets={','.join((*entry_ids, host_id))}", f"-output={host.output}")
    return (bundler[0], "-type=o", *named, *(f"-input={job.output}" for job in (*own, host)))


def _link(by_tool: Mapping[_Tool, list[Argv]], compiled: set[str]) -> LinkJobs | None:
    bundlers, assemblers = by_tool[_Tool.BUNDLER], by_tool[_Tool.ASSEMBLER]
    if len(bundlers) != 1 or len(assemblers) != 1 or not by_tool[_Tool.OTHER]:
        return None
    (_, host_id), *rest = _entries(bundlers[0]).items()
    entry_ids, known, originals, archives = dict(rest), set(compiled), {}, []
    for unpacker in by_tool[_Tool.UNPACKER]:
        outputs, packed = values_of(unpacker, "-output="), values_of(unpacker, "-input=")[0]
        known.update(outputs)
        if "-type=a" in unpacker:
            archives.append(packed)
        else:
            originals[outputs[0]] = packed
    targets = []
    for argv in by_tool[_Tool.LLD]:
        output = job_graph.output_of(argv)
        if not output or output not in entry_ids or "--whole-archive" not in argv:
            return None
        at = argv.index("-o")
        if not known.issuperset(argv[at + 2 : -1]):
            return None
        flags = tuple(word for word in argv[:at] if word != "--whole-archive")
        targets.append(LldJob(entry_ids[output], flags, output))
    return LinkJobs(tuple(targets), bundlers[0], host_id, assemblers[0], originals, tuple(archives))
