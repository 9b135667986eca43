"""The toolchain of one command is an LLVM, an SDK and the device libraries."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain import CudaToolkit, folders, llvm_install
from wavecc.toolchain.llvm_install import Llvm
from wavecc.toolchain.sdk import ROOT_SETTINGS, Sdk, find

_NO_SDK_CURE = "run 'wavetool setup', or name a ROCm SDK with --rocm-path or ROCM_PATH"
_DEVICE_LIB_SETTINGS = ("--rocm-device-lib-path", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH")
_DEVICE_LIB_LAYOUTS = (
    "amdgcn/bitcode",
    "lib*/amdgcn/bitcode",
    "lib/llvm/amdgcn/bitcode",
    "lib/x86_64-linux-gnu/amdgcn/bitcode",
    "lib/clang/*/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/lib/amdgcn/bitcode",
    "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",
)


class Toolchain(NamedTuple):
    llvm: Llvm
    sdk: Sdk | None
    device_libs: str | None
    home: str  # the folder that `wavetool setup` installs
    cuda: CudaToolkit | None = None  # then there is no SDK

    @property
    def runtime_include(self) -> str | None:
        vendor = self.cuda or self.sdk
        return vendor.include if vendor else None


def sdk_of(settings: Mapping[str, str]) -> Sdk | None:
    """`settings` holds the environment, and the path flags of the command line by name."""
    sdk, _ = find(settings)
    runtime = f"{folders.typed_path(settings.get('HIP_LIB_PATH', ''))}/libamdhip64.so"
    if sdk and settings.get("HIP_LIB_PATH") and os.path.isfile(runtime):
        return sdk._replace(runtime=runtime)
    return sdk


def with_llvm(settings: Mapping[str, str], llvm: Llvm, sdk: Sdk | None) -> Toolchain:
    return Toolchain(llvm, sdk, device_libs(settings, llvm, sdk), folders.home(settings).toolchain)


def device_libs(settings: Mapping[str, str], llvm: Llvm | None, sdk: Sdk | None) -> str | None:
    """Returns the SDK's own if it has them. They go into kernels, so others may stand in."""
    if name := next(filter(settings.get, _DEVICE_LIB_SETTINGS), None):
        folder = folders.typed_path(settings[name])
        if not os.path.isfile(f"{folder}/ocml.bc"):
            raise WaveccError(f"{folder} (from {name}) holds no device library ocml.bc")
        return folder
    named = [folders.typed_path(settings[name]) for name in ROOT_SETTINGS if settings.get(name)]
    owners = [owner.root for owner in (sdk, llvm) if owner]
    major = llvm.major if llvm else llvm_install.MAJOR
    for root in (*named, *owners, folders.home(settings).sdk):
        for layout in _DEVICE_LIB_LAYOUTS:
            for folder in folders.newest_first(root, layout):
                if _suits(folder, major):
                    return folder
    return None


def require_headers(sdk: Sdk | None) -> Sdk:
    if sdk is None:
        raise WaveccError("cannot find the HIP headers", _NO_SDK_CURE)
    return sdk


def require_device_libs(folder: str | None) -> None:
    if folder is None:
        raise WaveccError(
            "cannot find ROCm device libraries that this clang can use",
            "run 'wavetool setup', or name them with --rocm-device-lib-path",
        )


def require_runtime(sdk: Sdk | None) -> str:
    if not sdk or not sdk.runtime:
        raise WaveccError("cannot find the HIP runtime, libamdhip64.so, to link with", _NO_SDK_CURE)
    return sdk.runtime


def _suits(folder: str, major: int) -> bool:
    built_by = re.search(r"/clang/(\d+)", folder)
    if built_by and int(built_by[1]) > major:
        return False  # LLVM reads no bitcode newer than itself
    needed = llvm_install.version_of(major).device_libs
    return all(os.path.isfile(f"{folder}/{name}") for name in needed)
