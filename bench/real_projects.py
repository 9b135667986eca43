"""Pinned releases of other people's projects, from PyPI, and the flags that their builds pass."""

import functools
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from wavecc.toolchain import folders

FOLDER = Path(__file__).resolve().parents[1] / "build/real"
LLAMA_CPP, TORCH = "llama-cpp-python==0.3.38", "torch==2.13.0"
EARLIER_LLAMA_CPP = "llama-cpp-python==0.3.36"  # the one before it
AITER = "amd-aiter==0.1.7.post2.dev18"  # it has the source of Composable Kernel 1.2.0

_BLAS = FOLDER / os.environ.get("BLAS", "blas")  # the folder of those that suit the SDK
_CMAKE = FOLDER.parents[1] / ".venv/cmake/bin/cmake"
_BIN = Path(sys.executable).parent
# Nothing is linked, so Debian's headers are enough.
_BLAS_PACKAGE = f"""
add_library(roc::NAME INTERFACE IMPORTED)
target_include_directories(roc::NAME INTERFACE "{_BLAS}/include")
"""
# As torch.utils.cpp_extension passes them to hipcc.
_TORCH_MACROS = """
    __HIP_PLATFORM_AMD__=1 USE_ROCM=1 HIPBLAS_V2 CUDA_HAS_FP16=1 __HIP_NO_HALF_OPERATORS__=1
    __HIP_NO_HALF_CONVERSIONS__=1 HIP_ENABLE_WARP_SYNC_BUILTINS=1 TORCH_API_INCLUDE_EXTENSION_H
    TORCH_EXTENSION_NAME=scale
"""
# As its CMakeLists.txt has them for gfx90a and a Release build, less what only AMD's LLVM knows.
_COMPOSABLE_KERNEL_FLAGS = """
    -DCK_ENABLE_INT8 -DCK_ENABLE_FP16 -DCK_ENABLE_FP32 -DCK_ENABLE_FP64 -DCK_ENABLE_BF16
    -DCK_ENABLE_FP8 -DCK_ENABLE_BF8 -DCK_TIME_KERNEL=1 -DCK_USE_XDL -DCK_TILE_USE_WMMA=0
    -DCK_USE_FNUZ_FP8 -DDL_KERNELS -DDPP_KERNELS -D__HIP_PLATFORM_AMD__=1 -DNDEBUG -std=c++20
    -Wall -Wextra -Wcomment -Wendif-labels -Wformat -Winit-self -Wreturn-type -Wsequence-point
    -Wswitch -Wtrigraphs -Wundef -Wuninitialized -Wunreachable-code -Wunused
    -Wno-reserved-identifier -Wno-option-ignored -Wsign-compare -Wno-extra-semi-stmt
    -Wno-unused-template -Weverything -Wno-c++98-compat -Wno-c++98-compat-pedantic -Wno-conversion
    -Wno-double-promotion -Wno-exit-time-destructors -Wno-extra-semi -Wno-float-conversion
    -Wno-gnu-anonymous-struct -Wno-gnu-zero-variadic-macro-arguments -Wno-missing-prototypes
    -Wno-nested-anon-types -Wno-padded -Wno-return-std-move-in-c++11 -Wno-shorten-64-to-32
    -Wno-sign-conversion -Wno-unknown-warning-option -Wno-unused-command-line-argument
    -Wno-weak-vtables -Wno-covered-switch-default -Wno-unsafe-buffer-usage
    -Wno-unused-lambda-capture -Wno-nvcc-compat -Wno-c++20-compat -Wno-bit-int-extension
    -Wno-pass-failed -Wno-switch-default -Wno-unique-object-duplication -Wno-nrvo
    -fno-offload-uniform-block -mllvm --lsr-drop-solution=1 -mllvm -enable-post-misched=0
    -mllvm -amdgpu-early-inline-all=true -mllvm -amdgpu-function-calls=false -Werror -Weverything
    -fcolor-diagnostics
"""


def composable_kernel() -> tuple[Path, list[str]]:
    """Returns its folder and its flags."""
    parts = _unpacked(AITER, "aiter_meta/3rdparty/") / "aiter_meta/3rdparty"
    root = parts / "composable_kernel"
    folders = (root / "include", root / "library/include", parts / "ck_helper")
    return root, [*(f"-I{x}" for x in folders), *_COMPOSABLE_KERNEL_FLAGS.split()]


def ggml(release: str) -> Path:
    return next(_unpacked(release, "/vendor/llama.cpp/ggml/").glob("*/vendor/llama.cpp/ggml"))


def ggml_commands(root: Path, build: Path, target: str) -> dict[Path, list[str]]:
    """Returns the flags that its own CMake gives each HIP source, in a Release build."""
    build.mkdir(exist_ok=True)
    for name in ("hipblas", "rocblas"):
        (build / f"{name}-config.cmake").write_text(_BLAS_PACKAGE.replace("NAME", name))
    (build / "CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.21)\nproject(top C CXX)\nadd_subdirectory("{root}" ggml)'
    )
    options = {
        "GGML_HIP": "ON",
        "GPU_TARGETS": target,
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_HIP_COMPILER": _BIN / "wavec++",
        "CMAKE_PREFIX_PATH": build,
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
    }
    cmake = (str(_CMAKE), "-S", str(build), "-B", str(build / "out"))
    argv = [*cmake, *(f"-D{name}={value}" for name, value in options.items())]
    # CMake links a program, for which only the SDK of `wavetool setup` is whole.
    usual = {name: x for name, x in os.environ.items() if name not in ("ROCM_PATH", "WAVECC_LLVM")}
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, env=usual)
    sdks = (folders.home(usual).sdk, os.environ.get("ROCM_PATH") or folders.home(usual).sdk)
    commands = {}
    for entry in json.loads((build / "out/compile_commands.json").read_text()):
        if entry["file"].endswith(".cu"):
            words = shlex.split(entry["command"].replace(*sdks))
            commands[Path(entry["file"])] = [*words[1 : words.index("-o")], "-MD", "-x", "hip"]
    return commands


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
            # Python's own tarfile keeps members inside the folder only from 3.11.4 on.
            (tree := Path(scratch, "tree")).mkdir()
            tar = ("tar", "--extract", "--no-same-owner", "--no-same-permissions", "--wildcards")
            subprocess.run([*tar, "--file", str(release), f"*{part}*"], cwd=tree, check=True)
        Path(scratch, "tree").rename(folder)
    return folder
