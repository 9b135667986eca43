"""This module recognises, in clang's list of jobs, those that make up each compile for a GPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wavecc.clang_driver.clang_jobs import Argv
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BUNDLE

EMITS_BUNDLE = "--emit-fatbin-only"  # of the new driver's linker wrapper, for one source
UNKNOWN_SHAPE = Declined(Why.UNUSUAL_JOBS)


class DeviceJobs(NamedTuple):
    entry_id: str
    compile: Cc1
    unbundlers: tuple[Argv, ...]
    link: Argv
    code_object: str


class GpuJobs(NamedTuple):
    devices: tuple[DeviceJobs, ...]
    bundler: Argv  # empty if there is no bundle
    host_entry_id: str
    host: Cc1 | None
    is_host_first: bool = False

    @property
    def jobs(self) -> list[Cc1]:
        """Returns the jobs of cc1, with the host's last."""
        return [*(device.compile for device in self.devices), *filter(None, [self.host])]


class LldJob(NamedTuple):
    entry_id: str
    lld: Argv  # with no inputs and no output
    code_object: str
    triple: str = "amdgcn-amd-amdhsa"


class LinkJobs(NamedTuple):
    """These jobs are the device link of `-fgpu-rdc`."""

    targets: tuple[LldJob, ...]
    bundler: Argv
    host_entry_id: str
    assembler: Argv  # makes an object of the bundle
    originals: Mapping[str, str]  # the user's objects, by the copies that clang would link
    archives: tuple[str, ...]


class WrappedLink(NamedTuple):
    """These stand for the new offload driver's one job for that and for the host's link."""

    targets: tuple[LldJob, ...]
    inputs: tuple[str, ...]  # the objects, and then the archives
    bundler: Argv
    host_entry_id: str
    wrapper: Argv  # with only what it needs to make the object that registers a bundle
    linker: Argv  # for the host, without that object


class Graph(NamedTuple):
    compiles: tuple[GpuJobs, ...]
    others: tuple[Argv, ...]  # each has one -o
    link: LinkJobs | WrappedLink | None = None  # for the last of those


def recognise(
    jobs: Sequence[Argv], take_device_jobs: Callable[[Cc1, list[Argv]], GpuJobs | None]
) -> Graph | Declined:
    """Each file's host job comes last. `take_device_jobs` pops those that precede it."""
    compiles = []
    others: list[Argv] = []
    for argv in jobs:
        host = Cc1.parse(argv)
        if not host or not host.has(BUNDLE):
            others.append(argv)
        elif gpu_jobs := take_device_jobs(host, others):
            compiles.append(gpu_jobs)
        else:
            return UNKNOWN_SHAPE
    if not compiles or not are_host_tools(others):
        return UNKNOWN_SHAPE
    return Graph(tuple(compiles), tuple(others))


def are_host_tools(jobs: Sequence[Argv]) -> bool:
    return all(output_of(job) and "-fcuda-is-device" not in job for job in jobs)


def is_wrapper(argv: Argv) -> bool:
    return argv[0].rpartition("/")[2].startswith("clang-linker-wrapper")


def entry_ids(bundler: Argv) -> list[str]:
    return ",".join(values_of(bundler, "-targets=")).split(",")


def output_of(argv: Argv) -> str | None:
    return argv[argv.index("-o") + 1] if argv[:-1].count("-o") == 1 else None


def values_of(argv: Argv, prefix: str) -> list[str]:
    return [word[len(prefix) :] for word in argv if word.startswith(prefix)]
