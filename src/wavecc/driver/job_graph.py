"""Recognising, in clang's list of jobs, those that make up each HIP compile."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.driver.clang_jobs import Argv
from wavecc.errors import Declined
from wavecc.frontend import cc1
from wavecc.frontend.cc1 import Cc1

UNKNOWN_SHAPE = Declined("clang's jobs are not the usual ones of a HIP compile")


class DeviceJobs(NamedTuple):
    entry_id: str
    compile: Cc1
    unbundlers: tuple[Argv, ...]
    link: Argv
    code_object: str


class HipJobs(NamedTuple):
    devices: tuple[DeviceJobs, ...]
    bundler: Argv
    host_entry_id: str
    host: Cc1


class TargetLink(NamedTuple):
    entry_id: str
    lld: Argv  # with no inputs and no output
    code_object: str


class LinkJobs(NamedTuple):
    """The device link of `-fgpu-rdc`."""

    targets: tuple[TargetLink, ...]
    bundler: Argv
    host_entry_id: str
    assembler: Argv  # makes an object of the bundle
    originals: Mapping[str, str]  # the user's objects, by the copies that clang would link
    archives: tuple[str, ...]


class Graph(NamedTuple):
    compiles: tuple[HipJobs, ...]
    others: tuple[Argv, ...]  # each has one -o
    link: LinkJobs | None = None  # for the last of those


def recognise(jobs: Sequence[Argv]) -> Graph | Declined:
    """For each HIP file clang lists a compile and a link per target, the bundler, and the host."""
    compiles = []
    others: list[Argv] = []
    for argv in jobs:
        host = cc1.parse(argv)
        if not host or not host.has("-fcuda-include-gpubinary"):
            others.append(argv)
        elif found := _take_device_jobs(host, others):
            compiles.append(found)
        else:
            return UNKNOWN_SHAPE
    if not compiles or any("-fcuda-is-device" in job or not output_of(job) for job in others):
        return UNKNOWN_SHAPE
    return Graph(tuple(compiles), tuple(others))


def output_of(argv: Argv) -> str | None:
    return argv[argv.index("-o") + 1] if argv[:-1].count("-o") == 1 else None


def _take_device_jobs(host: Cc1, earlier: list[Argv]) -> HipJobs | None:
    bundler = earlier.pop() if earlier else ()
    if values_of(bundler, "-output=") != host.values("-fcuda-include-gpubinary"):
        return None
    entry_ids = ",".join(values_of(bundler, "-targets=")).split(",")
    inputs = values_of(bundler, "-input=")
    if len(entry_ids) != len(inputs):
        return None
    devices = []
    for entry_id, code_object in reversed(list(zip(entry_ids, inputs, strict=True))[1:]):
        link, unbundlers = earlier.pop() if earlier else (), list[Argv]()
        while earlier and "-unbundle" in earlier[-1] and "-type=a" in earlier[-1]:
            unbundlers.insert(0, earlier.pop())
        compile_job = cc1.parse(earlier.pop()) if earlier else None
        if not compile_job or compile_job.output not in link or output_of(link) != code_object:
            return None
        devices.append(DeviceJobs(entry_id, compile_job, tuple(unbundlers), link, code_object))
    return HipJobs(tuple(reversed(devices)), bundler, entry_ids[0], host)


def values_of(argv: Argv, prefix: str) -> list[str]:
    return [word[len(prefix) :] for word in argv if word.startswith(prefix)]
