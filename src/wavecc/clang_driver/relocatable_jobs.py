"""Recognising clang's jobs under `-fgpu-rdc`: compiles to bitcode, and the device link."""

import os
from collections.abc import Sequence

from wavecc.binary import bundle
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import (
    UNKNOWN_SHAPE,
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

_HOST, _DEVICE, _PACKER, _UNPACKER, _LLD, _BUNDLER, _ASSEMBLER, _OTHER = range(8)


def recognise(jobs: Sequence[Argv]) -> Graph | Declined:
    found: list[list[Argv]] = [[] for _ in range(_OTHER + 1)]
    for argv in jobs:
        found[_kind(argv)].append(argv)
    hosts, devices = ([*filter(None, map(Cc1.parse, found[each]))] for each in (_HOST, _DEVICE))
    if not all(map(output_of, found[_OTHER])) or any(
        "-fcuda-is-device" in x for x in found[_OTHER]
    ):
        return UNKNOWN_SHAPE
    link = _link(found, {each.output for each in devices}) if found[_LLD] else None
    if found[_LLD] and not link:
        return UNKNOWN_SHAPE
    packers = [*found[_PACKER], *(_packers(found, hosts, devices) if link else ())]
    by_output = {each.output: each for each in (*hosts, *devices)}
    compiles = [_compile(each, by_output) for each in packers]
    passes = sum(len(each.devices) + 1 for each in compiles if each)
    if not all(compiles) or passes != len(by_output) or not (compiles or link):
        return UNKNOWN_SHAPE
    return Graph(tuple(filter(None, compiles)), tuple(found[_OTHER]), link)


def _kind(argv: Argv) -> int:
    if (job := Cc1.parse(argv)) and job.has("-fgpu-rdc") and job.language.startswith("hip"):
        return _DEVICE if job.has("-fcuda-is-device") else _HOST
    if os.path.basename(argv[0]).startswith("clang-offload-bundler"):
        is_final = f"-input={os.devnull}" in argv
        return _UNPACKER if "-unbundle" in argv else _BUNDLER if is_final else _PACKER
    if "elf64_amdgpu" in argv:
        return _LLD
    return _ASSEMBLER if len(argv) > 2 and argv[-2].endswith(".mcin") else _OTHER


def _entries(bundler: Argv) -> dict[str, str]:
    """The entry's ID, by its input."""
    entry_ids = ",".join(values_of(bundler, "-targets=")).split(",")
    return dict(zip(values_of(bundler, "-input="), entry_ids, strict=False))


def _compile(packer: Argv, jobs: dict[str, Cc1]) -> GpuJobs | None:
    entries = _entries(packer)
    if not entries.keys() <= jobs.keys():
        return None
    *devices, host = entries
    return GpuJobs(
        tuple(DeviceJobs(entries[each], jobs[each], (), (), each) for each in devices),
        packer,
        entries[host],
        jobs[host]._replace(output=values_of(packer, "-output=")[0]),
    )


def _packers(found: list[list[Argv]], hosts: list[Cc1], devices: list[Cc1]) -> list[Argv]:
    """clang links a source's parts as they are. We first make the object that `-c` would."""
    bundler = found[_BUNDLER][0]
    (_, host_id), *rest = _entries(bundler).items()
    linked = {word: output_of(each) for each in found[_LLD] for word in each}
    targets = {path: bundle.target_of(entry_id) for path, entry_id in rest}
    packers = []
    for host in hosts:
        own = [
            x for x in devices if (x.source, x.last("-cuid=")) == (host.source, host.last("-cuid="))
        ]
        entry_ids = (
            f"hip-{each.last('-triple')}-unknown-{targets.get(linked.get(each.output) or '')}"
            for each in own
        )
        inputs = (f"-input={each.output}" for each in (*own, host))
        named = (f"-targets={','.join((*entry_ids, host_id))}", f"-output={host.output}")
        packers.append((bundler[0], "-type=o", *named, *inputs))
    return packers


def _link(found: list[list[Argv]], compiled: set[str]) -> LinkJobs | None:
    if len(found[_BUNDLER]) != 1 or len(found[_ASSEMBLER]) != 1 or not found[_OTHER]:
        return None
    bundler, unpackers = found[_BUNDLER][0], found[_UNPACKER]
    (_, host_id), *entries = _entries(bundler).items()
    known = compiled.union(*(values_of(each, "-output=") for each in unpackers))
    targets = []
    for argv in found[_LLD]:
        output = output_of(argv)
        if output not in dict(entries) or not output or "--whole-archive" not in argv:
            return None
        at = argv.index("-o")
        if not known.issuperset(argv[at + 2 : -1]):
            return None
        flags = tuple(word for word in argv[:at] if word != "--whole-archive")
        targets.append(LldJob(dict(entries)[output], flags, output))
    objects = [each for each in unpackers if "-type=a" not in each]
    return LinkJobs(
        tuple(targets),
        bundler,
        host_id,
        found[_ASSEMBLER][0],
        {values_of(x, "-output=")[0]: values_of(x, "-input=")[0] for x in objects},
        tuple(values_of(x, "-input=")[0] for x in unpackers if x not in objects),
    )
