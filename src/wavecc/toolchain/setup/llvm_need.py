"""This module tells whether the user's SDK needs a newer LLVM than `setup` always installs."""

import contextlib
import glob
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.binary import bitcode_producer
from wavecc.errors import WaveccError
from wavecc.system import files
from wavecc.toolchain import discovery, folders, llvm_install
from wavecc.toolchain.llvm_install import MAJOR, NAMED, OF_SDK, Llvm
from wavecc.toolchain.sdk import Sdk

# Builtins that HIP's headers call, and the first release of clang that has each.
_BUILTINS = {"__builtin_amdgcn_is_invocable": 23, "__builtin_amdgcn_processor_is": 23}


class Need(NamedTuple):
    major: int
    reason: str

    def __str__(self) -> str:
        return f"{self.reason}, so LLVM {self.major} is needed"


def find(settings: Mapping[str, str]) -> Need | None:
    """An LLVM that the user has named may meet the need already, and then there is none."""
    try:
        sdk = discovery.sdk_of(settings)
        needs = [*_of_device_libs(settings, sdk), *_of_headers(sdk)] if sdk else []
    except (WaveccError, OSError):
        return None  # the check after the install reports it, unless the install has cured it
    need = max(needs, default=None)
    return need if need and need.major > max(MAJOR, _named_major(settings)) else None


def _of_device_libs(settings: Mapping[str, str], sdk: Sdk) -> Iterator[Need]:
    """LLVM reads no bitcode newer than itself. An SDK may have a set for each of several."""
    for major in (MAJOR, sys.maxsize):
        folder = discovery.device_libs(settings, Llvm(sdk.root, OF_SDK, major, "", "", ""), sdk)
        if folder and not folder.startswith(f"{folders.home(settings).sdk}/"):
            if producer := bitcode_producer.major_of(f"{folder}/ocml.bc"):
                yield Need(producer, f"LLVM {producer} built the device libraries in {folder}")
            return


def _of_headers(sdk: Sdk) -> Iterator[Need]:
    """A header that asks whether clang has a builtin can do without it."""
    for path in glob.glob(f"{glob.escape(sdk.include)}/hip/amd_detail/*.h"):
        text = files.read(path).decode(errors="replace")
        for name, major in _BUILTINS.items():
            if f"{name}(" in text and f"__has_builtin({name})" not in text:
                yield Need(major, f"the HIP headers in {sdk.include} call {name}")


def _named_major(settings: Mapping[str, str]) -> int:
    with contextlib.suppress(WaveccError):
        llvms, _ = llvm_install.candidates(settings, None)
        return next((llvm.major for llvm in llvms if llvm.origin == NAMED), 0)
    return 0
