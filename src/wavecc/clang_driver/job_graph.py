"""Recognising, in clang's list of jobs, those that make up each compile for a GPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wavecc.clang_driver.clang_jobs import Argv
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1

UNKNOWN_SHAPE = Declined(Why.UNUSUAL_JOBS)


class DeviceJobs(NamedTuple):
    entry_id: str
    compile: Cc1
    unbundlers: tuple[Argv, ...]
    link: Argv
    code_object: str


class GpuJobs(NamedTuple):
    devices: tuple[DeviceJobs, ...]
    bundler: Argv
    host_entry_id: str
    host: Cc1


class LldJob(NamedTuple):
    entry_id: str
    lld: Argv  # with no inputs and no output
    code_object: str


class LinkJobs(NamedTuple):
    """The device link of `-fgpu-rdc`."""

    targets: tuple[LldJob, ...]
    bundler: Argv
    host_entry_id: str
    assembler: Argv  # makes an object of the bundle
    originals: Mapping[str, str]  # the user's objects, by the copies that clang would link
    archives: tuple[str, ...]


class Graph(NamedTuple):
    compiles: tuple[GpuJobs, ...]
    others: tuple[Argv, ...]  # each has one -o
    link: LinkJobs | None = None  # for the last of those


def recognise(
    jobs: Sequence[Argv], take_device_jobs: Callable[[Cc1, list[Argv]], GpuJobs | None]
) -> Graph | Declined:
    """Each file's host job comes last. The function takes the others off the end of a list."""
    compiles = []
    others: list[Argv] = []
    for argv in jobs:
        host = Cc1.parse(argv)
        if not host or not host.has("-fcuda-include-gpubinary"):
            others.append(argv)
        elif found := take_device_jobs(host, others):
            compiles.append(found)
        else:
            return UNKNOWN_SHAPE
    if not compiles or any("-fcuda-is-device" in job or not output_of(job) for job in others):
        return UNKNOWN_SHAPE
    return Graph(tuple(compiles), tuple(others))


def output_of(argv: Argv) -> str | None:
    return argv[argv.index("-o") + 1] if argv[:-1].count("-o") == 1 else None


def values_of(argv: Argv, prefix: str) -> list[str]:
    return [word[len(prefix) :] for word in argv if word.startswith(prefix)]
