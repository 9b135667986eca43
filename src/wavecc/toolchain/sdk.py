"""This module finds the ROCm SDK, which has HIP's headers and runtime."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.targets.processors import Processor
from wavecc.toolchain import SearchedPlace, folders, llvm_install

STANDS_FOR = ".wavecc-sdk"  # in a root from `wavetool shims`, the link to the real one
OLDEST_HIP = (6, 0)
NEWEST_CODE_OBJECT = 6  # which clang writes unless it is told otherwise
DROPPED_DECLARATIONS = os.path.join(os.path.dirname(__file__), "dropped_declarations.h")

# The first outranks the rest. Flags and variables share a namespace, as their names cannot clash.
ROOT_SETTINGS = ("--hip-path", "--rocm-path", "HIP_PATH", "ROCM_PATH", "ROCM_HOME")


class Runtime(NamedTuple):
    """A release of the HIP runtime can load these things, by the sources of clr and comgr."""

    release: tuple[int, ...]  # major and minor

    def __str__(self) -> str:
        return f"the runtime of HIP {dotted(self.release)}"

    @property
    def newest_code_object(self) -> int:
        return NEWEST_CODE_OBJECT if self.release >= (6, 3) else 5

    @property
    def reads_compression(self) -> bool:
        return self.release >= (6, 2)

    def rejects_compression(self, version: int) -> bool:
        return not self.reads_compression or (version >= 3 and self.release < (6, 4))

    @property
    def surely_reads_compression_3(self) -> bool:
        """We have no evidence about 6.4."""
        return self.release >= (7,)

    @property
    def loads_portable_code(self) -> bool:
        """An older runtime takes only code for the device's own processor."""
        return self.release >= (6, 4)

    def looks_for(self, processor: Processor) -> bool:
        return self.loads_portable_code or not processor.is_portable

    @property
    def may_merge_printf_tables(self) -> bool:
        """comgr learnt this in March 2026, after ROCm 7.2 (ROCm/llvm-project 1695)."""
        return self.release > (7, 2)


def runtime_of(path: str) -> Runtime | None:
    """Returns the release in a libamdhip64.so's real name. One from a wheel has none."""
    numbers = re.search(r"\.so\.(\d+)\.(\d+)", os.path.basename(os.path.realpath(path)))
    return Runtime((int(numbers[1]), int(numbers[2]))) if numbers else None


class Sdk(NamedTuple):
    root: str
    origin: str
    version: tuple[int, ...]  # major, minor, patch
    runtime: str | None

    @property
    def include(self) -> str:
        return os.path.join(self.root, "include")

    @property
    def full_version(self) -> str:
        """This is hipcc's form of it, which ends in the commit, or in 9999 for lack of one."""
        with open(f"{self.include}/hip/hip_version.h", errors="replace") as file:
            commit = re.search(r'HIP_VERSION_GITHASH\s+"(\w+)"', file.read())
        return f"{dotted(self.version)}-{commit[1] if commit else 9999}"

    @property
    def library_include(self) -> str | None:
        return self.include if os.path.isdir(f"{self.include}/rocprim") else None

    @property
    def needs_wave_size_macro(self) -> bool:
        """Headers before HIP 7 read a macro that clang no longer defines."""
        return self.version < (7,)

    @property
    def needs_ocml_declared(self) -> bool:
        """Its headers for half and bfloat16 leave that to clang's."""
        return self.version < (7, 3)

    @property
    def hip_runtime(self) -> Runtime:
        """The library may be older than the headers, and then it sets the limits."""
        of_headers = Runtime(self.version[:2])
        of_library = runtime_of(self.runtime) if self.runtime else None
        return min(of_headers, of_library or of_headers)


def find(settings: Mapping[str, str], system: str = "/") -> tuple[Sdk | None, list[SearchedPlace]]:
    """Returns the first usable SDK. One that the user names is used or refused."""
    if name := next(filter(settings.get, ROOT_SETTINGS), None):
        root = folders.typed_path(settings[name])
        if isinstance(sdk := examine(root, name), str):
            raise WaveccError(
                f"cannot use the ROCm SDK in {root} (from {name}): {sdk}",
                f"correct {name}, or leave it out to have an SDK looked for",
            )
        return sdk, [SearchedPlace(root, name, "chosen")]
    looks: list[SearchedPlace] = []
    for root, origin in _usual_roots(settings, system):
        sdk = examine(root, origin)
        if isinstance(sdk, Sdk) and sdk.runtime:
            return sdk, [*looks, SearchedPlace(root, origin, "chosen")]
        verdict = sdk if isinstance(sdk, str) else "no libamdhip64.so"
        looks.append(SearchedPlace(root, origin, verdict))
    return None, looks


def examine(root: str, origin: str) -> Sdk | str:
    """Returns the SDK at `root`, or why there is none."""
    if os.path.islink(link := f"{root}/{STANDS_FOR}"):  # or its clang would be wavecc again
        root = os.readlink(link)
    if not (version := header_version(f"{root}/include")):
        return "no include/hip/hip_version.h" if os.path.isdir(root) else "no such folder"
    if version < OLDEST_HIP:
        return f"HIP {dotted(version[:2])} is older than {dotted(OLDEST_HIP)}"
    libraries = (
        f"{root}/{folder}/{name}"
        for name in ("libamdhip64.so", f"libamdhip64.so.{version[0]}")
        for folder in llvm_install.LIBRARY_FOLDERS
    )
    return Sdk(root, origin, version, next(filter(os.path.isfile, libraries), None))


def header_version(include: str) -> tuple[int, ...]:
    """Returns the version of the HIP headers in a folder, or nothing if it has none."""
    try:
        with open(f"{include}/hip/hip_version.h", errors="replace") as file:
            numbers = dict(re.findall(r"#\s*define\s+HIP_VERSION_(\w+)\s+(\d+)", file.read()))
    except OSError:
        return ()
    return tuple(int(numbers.get(part, 0)) for part in ("MAJOR", "MINOR", "PATCH"))


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _usual_roots(settings: Mapping[str, str], system: str) -> Iterator[tuple[str, str]]:
    yield os.path.join(system, "opt/rocm"), "vendor"
    for layout in ("opt/rocm/core-*", "opt/rocm-*"):
        yield from ((root, "vendor") for root in folders.newest_first(system, layout))
    for prefix in ("usr/local", "usr"):
        yield os.path.join(system, prefix), "distribution"
    if settings.get("CONDA_PREFIX"):
        yield settings["CONDA_PREFIX"], "conda"
    for root in folders.of_pip(settings, "_rocm_sdk_devel", "_rocm_sdk_core"):
        yield root, "pip"
    yield folders.home(settings).sdk, llvm_install.OF_SETUP
