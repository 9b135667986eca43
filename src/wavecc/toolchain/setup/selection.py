"""Which conda packages make a toolchain."""

from wavecc.errors import WaveccError
from wavecc.toolchain.llvm_install import MAJOR
from wavecc.toolchain.setup.conda import Channels, Record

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


def choose(channels: Channels, hip_major: int) -> list[Record]:
    tools = [_newest(channels, f"{name} {MAJOR}.*") for name in _TOOLS]
    needs = [spec for tool in tools for spec in tool.depends if spec.split()[0] not in _UNWANTED]
    runtime = f"hip-runtime-amd >=6.3,{hip_major}.*"  # HIP keeps its ABI within a major version
    return [*channels.solve([*_SPECS, runtime, *needs]), *tools]


def _newest(channels: Channels, spec: str) -> Record:
    record = channels.newest(spec)
    if record is None:
        raise WaveccError(f"cannot find a toolchain in {channels}: there is no {spec}")
    return record
