"""The toolchain of one command is an LLVM, an SDK and the device libraries."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain import CudaToolkit, folders, llvm_install
from wavecc.toolchain.llvm_install import Llvm
from wavecc.toolchain.sdk import ROOT_SETTINGS, Sdk, find, find_device_libs

_NO_SDK_CURE = "run 'wavetool setup', or name a ROCm SDK with --rocm-path or ROCM_PATH"


class Toolchain(NamedTuple):
    llvm: Llvm
    sdk: Sdk | None
    device_libs: str | None
    home: str  # the folder that `wavetool setup` installs
    cuda: CudaToolkit | None = None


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
    named = [folders.typed_path(settings[name]) for name in ROOT_SETTINGS if settings.get(name)]
    owners = [owner.root for owner in (sdk, llvm) if owner]
    major = llvm.major if llvm else llvm_install.MAJOR
    return find_device_libs(settings, [*named, *owners, folders.home(settings).sdk], major)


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
