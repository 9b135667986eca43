"""This module chooses a toolchain's packages. Headers come from conda if it has them."""

from collections.abc import Callable, Iterable, Set
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain.llvm_install import MAJOR
from wavecc.toolchain.setup import conda, debian, pins, wheels
from wavecc.toolchain.setup.conda import Channels, Record
from wavecc.toolchain.setup.pins import Pin

# In these, the braces stand for LLVM's major version.
_CLANG = ("clang-{}", "libllvm{}", "compiler-rt{}")
_AROUND_CLANG = ("lld {}.*", "llvm-tools-{}", "llvm-openmp {}.*")
_DEVICE_LIBS = "rocm-device-libs >=6.4,<7.3"
# Plain clang needs the bundler from the first of these, and the second's unversioned links. They
# are kept out of the solve: their pins can hold the compiler back at an older patch release, and
# bring in a second LLVM, for programs that we never run.
_TOOLS = ("clang-tools {}.*", "llvm-tools {}.*")
_UNWANTED = ("clang-format", "libclang13", "libllvm{}", "llvm-tools-{}")
_CONDA_HIP_VERSIONS = ">=6.3,<7"
# For each part of headers: its title, and its packages in conda and in Debian.
_HEADERS = {
    pins.HIP: ("the HIP headers", ("hip-devel",), ("libamdhip64-dev",)),
    pins.LIBRARIES: (
        "rocPRIM, hipCUB and rocThrust",
        ("rocprim", "hipcub", "rocthrust"),
        ("librocprim-dev", "libhipcub-dev", "librocthrust-dev"),
    ),
    pins.ROCM_CMAKE: ("ROCm's modules for CMake", ("rocm-cmake",), ("rocm-cmake",)),
}


class Selector(NamedTuple):
    channels: Channels
    debian_mirror: str | None
    work: str
    report: Callable[[str], None]

    def select(self, extras: Set[str], kept_major: int | None) -> list[Pin]:
        """Returns these extra parts, and the base unless one with that major HIP version stays."""
        chosen = []
        if not (major := kept_major):
            headers = self._headers(pins.HIP, _CONDA_HIP_VERSIONS)
            major = int(headers[0].version.rpartition(":")[2].partition(".")[0])
            chosen += headers + self._compiler(major)
        if pins.LIBRARIES in extras:
            chosen += self._libraries(major)
        if pins.ROCM_CMAKE in extras:
            chosen += self._headers(pins.ROCM_CMAKE, "*")
        if pins.CUDA in extras:
            self.report("Choosing NVIDIA's toolkit from pip's index")
            chosen += wheels.select()
        return chosen

    def newer_llvm(self, major: int) -> list[Pin]:
        """If the channels lack its linker or tools, those of the base serve."""
        self.report(f"Choosing LLVM {major} from {self.channels}")
        if all(map(self.channels.newest, _of(major, (*_AROUND_CLANG, *_TOOLS)))):
            records = self._whole_llvm(major)
        else:
            records = self.channels.solve(_of(major, _CLANG))
        return [conda.pin(pins.NEWER_LLVM, record) for record in records]

    def _compiler(self, major: int) -> list[Pin]:
        self.report(f"Choosing LLVM {MAJOR} and the HIP {major} runtime from {self.channels}")
        runtime = f"hip-runtime-amd >=6.3,{major}.*"  # HIP keeps its ABI within a major version
        records = self._whole_llvm(MAJOR, _DEVICE_LIBS, runtime)
        return [conda.pin(pins.COMPILER, record) for record in records]

    def _whole_llvm(self, major: int, *others: str) -> list[Record]:
        tools, unwanted = [*map(self._newest, _of(major, _TOOLS))], _of(major, _UNWANTED)
        needs = [dep for tool in tools for dep in tool.depends if dep.split()[0] not in unwanted]
        specs = [*_of(major, (*_CLANG, *_AROUND_CLANG)), *others, *needs]
        return [*self.channels.solve(specs), *tools]

    def _libraries(self, major: int) -> list[Pin]:
        libraries = self._headers(pins.LIBRARIES, f"{major}.*")
        for pin in libraries:
            if not pin.version.startswith(f"{major}."):
                raise WaveccError(
                    f"{pin.name} {pin.version} does not go with the headers of HIP {major}"
                )
        return libraries

    def _headers(self, part: str, versions: str) -> list[Pin]:
        """Returns packages of one source, without their dependency, AMD's own compiler."""
        title, in_conda, in_debian = _HEADERS[part]
        records = [self.channels.newest(f"{name} {versions}") for name in in_conda]
        if all(records):
            self.report(f"Choosing {title} from {self.channels}")
            return [conda.pin(part, record) for record in records if record]
        self.report(f"Choosing {title} from Debian {debian.SUITE}")
        return debian.select(part, in_debian, self.debian_mirror, self.work)

    def _newest(self, spec: str) -> Record:
        record = self.channels.newest(spec)
        if record is None:
            raise WaveccError(f"cannot find a toolchain in {self.channels}: there is no {spec}")
        return record


def offers_llvm(channels: Channels, major: int) -> bool:
    return all(map(channels.newest, _of(major, _CLANG)))


def _of(major: int, specs: Iterable[str]) -> list[str]:
    return [spec.format(major) for spec in specs]
