"""Which packages make a toolchain. Headers come from conda if the channels have them."""

from collections.abc import Callable
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain.llvm_install import MAJOR
from wavecc.toolchain.setup import conda, debian, pins, wheels
from wavecc.toolchain.setup.conda import Channels, Record
from wavecc.toolchain.setup.pins import Pin

_SPECS = (
    f"clang-{MAJOR}",
    f"lld {MAJOR}.*",
    f"libllvm{MAJOR}",
    f"compiler-rt{MAJOR}",
    f"llvm-tools-{MAJOR}",
    f"llvm-openmp {MAJOR}.*",
    "rocm-device-libs >=6.4,<7.3",
)
# Plain clang needs the bundler from the first of these, and the second's unversioned links. They
# are kept out of the solve: their pins can hold the compiler back at an older patch release, and
# bring in a second LLVM, for programs that we never run.
_TOOLS = ("clang-tools", "llvm-tools")
_UNWANTED = ("clang-format", "libclang13", f"libllvm{MAJOR}", f"llvm-tools-{MAJOR}")
_CONDA_HIP_VERSIONS = ">=6.3,<7"
# For each part of headers: its title, and its packages in conda and in Debian.
_HEADERS = {
    pins.HIP: ("the HIP headers", ("hip-devel",), ("libamdhip64-dev",)),
    pins.LIBRARIES: (
        "rocPRIM, hipCUB and rocThrust",
        ("rocprim", "hipcub", "rocthrust"),
        ("librocprim-dev", "libhipcub-dev", "librocthrust-dev"),
    ),
}


class Selector(NamedTuple):
    channels: Channels
    debian_mirror: str | None
    work: str
    report: Callable[[str], None]

    def base(self) -> list[Pin]:
        headers = self._headers(pins.HIP, _CONDA_HIP_VERSIONS)
        major = hip_major(headers)
        self.report(f"Choosing LLVM {MAJOR} and the HIP {major} runtime from {self.channels}")
        tools = [self._newest(f"{name} {MAJOR}.*") for name in _TOOLS]
        needs = [x for tool in tools for x in tool.depends if x.split()[0] not in _UNWANTED]
        runtime = f"hip-runtime-amd >=6.3,{major}.*"  # HIP keeps its ABI within a major version
        records = (*self.channels.solve([*_SPECS, runtime, *needs]), *tools)
        return [*headers, *(conda.pin(pins.COMPILER, each) for each in records)]

    def libraries(self, major: int) -> list[Pin]:
        found = self._headers(pins.LIBRARIES, f"{major}.*")
        for each in found:
            if not each.version.startswith(f"{major}."):
                raise WaveccError(
                    f"{each.name} {each.version} does not go with the headers of HIP {major}"
                )
        return found

    def cuda(self) -> list[Pin]:
        self.report("Choosing NVIDIA's toolkit from pip's index")
        return wheels.select()

    def _headers(self, part: str, versions: str) -> list[Pin]:
        """All from one source. Their dependencies are AMD's own compiler, which we do not use."""
        title, in_conda, in_debian = _HEADERS[part]
        found = [self.channels.newest(f"{name} {versions}") for name in in_conda]
        if all(found):
            self.report(f"Choosing {title} from {self.channels}")
            return [conda.pin(part, each) for each in found if each]
        self.report(f"Choosing {title} from Debian {debian.SUITE}")
        return debian.select(part, in_debian, self.debian_mirror, self.work)

    def _newest(self, spec: str) -> Record:
        record = self.channels.newest(spec)
        if record is None:
            raise WaveccError(f"cannot find a toolchain in {self.channels}: there is no {spec}")
        return record


def hip_major(chosen: list[Pin]) -> int:
    version = next(each.version for each in chosen if each.part == pins.HIP)
    return int(version.rpartition(":")[2].partition(".")[0])
