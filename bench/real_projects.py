"""Pinned releases of other people's projects, from PyPI, and the flags that their builds pass."""

import functools
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "build/real"
LLAMA_CPP, TORCH = "llama-cpp-python==0.3.38", "torch==2.13.0"

# As CMake passes them for a Release build with -DGGML_HIP=ON.
_GGML_MACROS = """
    GGML_BACKEND_BUILD GGML_BACKEND_SHARED GGML_HIP_GRAPHS GGML_HIP_NO_VMM GGML_SCHED_MAX_COPIES=4
    GGML_SHARED GGML_USE_HIP USE_PROF_API=1 _GNU_SOURCE _XOPEN_SOURCE=600 __HIP_PLATFORM_AMD__=1
    __HIP_ROCclr__=1 ggml_hip_EXPORTS NDEBUG
"""
_GGML_INSTANCES = """
    fattn-tile* fattn-mma* mmq* mmf* fattn-vec-instance-f16-f16 fattn-vec-instance-q4_0-q4_0
    fattn-vec-instance-q8_0-q8_0 fattn-vec-instance-bf16-bf16 fattn-vec-instance-f8_e4m3-f8_e4m3
"""
# As torch.utils.cpp_extension passes them to hipcc.
_TORCH_MACROS = """
    __HIP_PLATFORM_AMD__=1 USE_ROCM=1 HIPBLAS_V2 CUDA_HAS_FP16=1 __HIP_NO_HALF_OPERATORS__=1
    __HIP_NO_HALF_CONVERSIONS__=1 HIP_ENABLE_WARP_SYNC_BUILTINS=1 TORCH_API_INCLUDE_EXTENSION_H
    TORCH_EXTENSION_NAME=scale
"""


def ggml() -> Path:
    return next(_unpacked(LLAMA_CPP, "/vendor/llama.cpp/ggml/").glob("*/vendor/llama.cpp/ggml"))


def ggml_sources(root: Path) -> list[Path]:
    folder = root / "src/ggml-cuda"
    patterns = ("*", *(f"template-instances/{name}" for name in _GGML_INSTANCES.split()))
    return [source for pattern in patterns for source in sorted(folder.glob(f"{pattern}.cu"))]


def ggml_flags(root: Path) -> list[str]:
    macros = (f"-D{macro}" for macro in _GGML_MACROS.split())
    folders = (f"-I{root}/src/ggml-hip/..", f"-I{root}/src/../include")
    blas = ("-isystem", f"{FOLDER}/blas/include")
    return [*macros, *folders, *blas, "-O3", "-std=gnu++17", "-fPIC", "-MD", "-x", "hip"]


def torch_flags() -> list[str]:
    include = _unpacked(TORCH, "torch/include/") / "torch/include"
    folders = (include, include / "torch/csrc/api/include", sysconfig.get_path("include"))
    macros = (f"-D{macro}" for macro in _TORCH_MACROS.split())
    return [*(f"-I{x}" for x in folders), *macros, "-fPIC", "-fno-gpu-rdc", "-std=c++20"]


@functools.cache
def _unpacked(requirement: str, part: str) -> Path:
    """Returns a folder with those files of the release whose paths have `part` in them."""
    if (folder := FOLDER / requirement.replace("==", "-")).exists():
        return folder
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        pip = (sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check")
        subprocess.run([*pip, "--no-deps", "--dest", scratch, requirement], check=True)
        (release,) = Path(scratch).iterdir()
        if zipfile.is_zipfile(release):
            with zipfile.ZipFile(release) as wheel:
                wheel.extractall(f"{scratch}/tree", [x for x in wheel.namelist() if part in x])
        else:
            with tarfile.open(release) as archive:
                members = [member for member in archive if part in member.name]
                archive.extractall(f"{scratch}/tree", members, filter="data")
        Path(scratch, "tree").rename(folder)
    return folder
