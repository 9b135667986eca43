"""This module finds NVIDIA's toolkit: the headers, libdevice, ptxas and fatbinary."""

import os
from collections.abc import Iterator, Mapping

from wavecc.errors import WaveccError
from wavecc.toolchain import CUDA_PATH_FLAG, CudaToolkit, SearchedPlace, folders
from wavecc.toolchain.llvm_install import OF_SETUP

CURE = f"run 'wavetool setup --cuda', or name a CUDA toolkit with {CUDA_PATH_FLAG} or CUDA_PATH"

_OF_DEBIAN = "/usr/lib/cuda"  # it has libdevice, and the rest is in /usr
_VARIABLES = ("CUDA_PATH", "CUDA_HOME")
_PARTS = ("include/cuda.h", "nvvm/libdevice/libdevice.10.bc", "bin/ptxas", "bin/fatbinary")
_OF_CURAND = "include/curand_mtgp32_kernel.h"  # clang's wrapper includes it


def find(settings: Mapping[str, str]) -> tuple[CudaToolkit | None, list[SearchedPlace]]:
    """The flag is taken as it is, as a command may need only a part. clang judges that."""
    if settings.get(CUDA_PATH_FLAG):
        root = folders.typed_path(settings[CUDA_PATH_FLAG])
        return CudaToolkit(root, CUDA_PATH_FLAG), [SearchedPlace(root, CUDA_PATH_FLAG, "chosen")]
    looks: list[SearchedPlace] = []
    for root, origin in _roots(settings):
        missing = next((part for part in (*_PARTS, _OF_CURAND) if not _has(root, part)), None)
        if not missing:
            return CudaToolkit(root, origin), [*looks, SearchedPlace(root, origin, "chosen")]
        verdict = f"no {missing}" if os.path.isdir(root) else "no such folder"
        looks.append(SearchedPlace(root, origin, verdict))
    return None, looks


def require(toolkit: CudaToolkit | None) -> CudaToolkit:
    if toolkit is None:
        raise WaveccError("cannot find a CUDA toolkit", CURE)
    return toolkit


def _has(root: str, part: str) -> bool:
    prefixes = (root, "/usr") if root == _OF_DEBIAN else (root,)
    return any(os.path.isfile(f"{prefix}/{part}") for prefix in prefixes)


def _roots(settings: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name in filter(settings.get, _VARIABLES):
        yield folders.typed_path(settings[name]), name
    for folder in settings.get("PATH", "").split(":"):
        if os.path.isabs(folder) and os.path.isfile(program := f"{folder}/ptxas"):
            yield os.path.dirname(os.path.dirname(os.path.realpath(program))), "PATH"
    yield "/usr/local/cuda", "vendor"
    yield from ((root, "vendor") for root in folders.newest_first("/usr/local", "cuda-*"))
    yield from ((root, "distribution") for root in (_OF_DEBIAN, "/opt/cuda"))
    yield from ((root, "pip") for root in folders.of_pip(settings, "nvidia/cu[0-9]*"))
    yield folders.home(settings).cuda, OF_SETUP
