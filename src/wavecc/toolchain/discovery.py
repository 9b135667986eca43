"""The toolchain of one command: an LLVM, an SDK and the device libraries."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain import CudaToolkit, folders, llvm_install, sdk

_NO_SDK_CURE = "run 'wavetool setup', or name a ROCm SDK with --rocm-path or ROCM_PATH"


class Toolchain(NamedTuple):
    llvm: llvm_install.Llvm
    sdk: sdk.Sdk | None
    device_libs: str | None
    home: str  # the folder that `wavetool setup` installs
    cuda: CudaToolkit | None = None


def sdk_of(settings: Mapping[str, str]) -> sdk.Sdk | None:
    """`settings` holds the environment, and the path flags of the command line by name."""
    found, _ = sdk.find(settings)
    runtime = f"{folders.typed_path(settings.get('HIP_LIB_PATH', ''))}/libamdhip64.so"
    if found and settings.get("HIP_LIB_PATH") and os.path.isfile(runtime):
        return found._replace(runtime=runtime)
    return found


def with_llvm(
    settings: Mapping[str, str], llvm: llvm_install.Llvm, found: sdk.Sdk | None
) -> Toolchain:
    return Toolchain(
        llvm, found, device_libs(settings, llvm, found), folders.home(settings).toolchain
    )


def device_libs(
    settings: Mapping[str, str], llvm: llvm_install.Llvm | None, found: sdk.Sdk | None
) -> str | None:
    """The SDK's own if it has them. They are linked into kernels, so others may stand in."""
    named = [folders.typed_path(settings[name]) for name in sdk.ROOT_SETTINGS if settings.get(name)]
    owners = [owner.root for owner in (found, llvm) if owner]
    major = llvm.major if llvm else llvm_install.MAJOR
    return sdk.find_device_libs(settings, [*named, *owners, folders.home(settings).sdk], major)


def require_headers(found: sdk.Sdk | None) -> sdk.Sdk:
    if found is None:
        raise WaveccError("cannot find the HIP headers", _NO_SDK_CURE)
    return found


def require_device_libs(folder: str | None) -> None:
    if folder is None:
        raise WaveccError(
            "cannot find ROCm device libraries that this clang can use",
            "run 'wavetool setup', or name them with --rocm-device-lib-path",
        )


def require_runtime(found: sdk.Sdk | None) -> str:
    if not found or not found.runtime:
        raise WaveccError("cannot find the HIP runtime, libamdhip64.so, to link with", _NO_SDK_CURE)
    return found.runtime
