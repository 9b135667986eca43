"""Finding NVIDIA's toolkit: the headers, libdevice, ptxas and fatbinary."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain import folders
from wavecc.toolchain.folders import Look
from wavecc.toolchain.llvm_install import OF_SETUP

FLAG = "--cuda-path"
CURE = f"run 'wavetool setup --cuda', or name a CUDA toolkit with {FLAG} or CUDA_PATH"

_OF_DEBIAN = "/usr/lib/cuda"  # it has libdevice, and the rest is in /usr
_VARIABLES = ("CUDA_PATH", "CUDA_HOME")
_OF_CURAND = "include/curand_mtgp32_kernel.h"  # clang's wrapper includes it
_PARTS = (
    "include/cuda.h",
    "nvvm/libdevice/libdevice.10.bc",
    "bin/ptxas",
    "bin/fatbinary",
    _OF_CURAND,
)
_VERSION = re.compile(rb"#define CUDA_VERSION (\d+)")
_HEAD_BYTES = 64 << 10  # of cuda.h, which has over a megabyte


class Toolkit(NamedTuple):
    root: str
    origin: str

    @property
    def include(self) -> str:
        return f"{self.root}/include"

    @property
    def library_folder(self) -> str | None:
        found = (f"{self.root}/{each}" for each in ("lib64", "lib"))
        return next((x for x in found if os.path.isfile(f"{x}/libcudart_static.a")), None)

    def version(self) -> tuple[int, int]:
        try:
            with open(f"{self.include}/cuda.h", "rb") as file:
                found = _VERSION.search(file.read(_HEAD_BYTES))
        except OSError:
            found = None
        return divmod(int(found[1]) // 10, 100) if found else (0, 0)


def find(settings: Mapping[str, str]) -> tuple[Toolkit | None, list[Look]]:
    """The flag is taken as it is, as a command may need only a part. clang judges that."""
    if settings.get(FLAG):
        root = folders.typed_path(settings[FLAG])
        return Toolkit(root, FLAG), [Look(root, FLAG, "chosen")]
    looks: list[Look] = []
    for root, origin in _roots(settings):
        homes = (root, "/usr") if root == _OF_DEBIAN else (root,)
        lacking = (x for x in _PARTS if not any(os.path.isfile(f"{y}/{x}") for y in homes))
        missing = next(lacking, None)
        if not missing:
            return Toolkit(root, origin), [*looks, Look(root, origin, "chosen")]
        verdict = f"no {missing}" if os.path.isdir(root) else "no such folder"
        looks.append(Look(root, origin, verdict))
    return None, looks


def require(found: Toolkit | None) -> Toolkit:
    if found is None:
        raise WaveccError("cannot find a CUDA toolkit", CURE)
    return found


def _roots(settings: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name in (each for each in _VARIABLES if settings.get(each)):
        yield folders.typed_path(settings[name]), name
    for folder in settings.get("PATH", "").split(":"):
        if os.path.isabs(folder) and os.path.isfile(program := f"{folder}/ptxas"):
            yield os.path.dirname(os.path.dirname(os.path.realpath(program))), "PATH"
    yield "/usr/local/cuda", "vendor"
    yield from ((root, "vendor") for root in folders.newest_first("/usr/local", "cuda-*"))
    yield from ((root, "distribution") for root in (_OF_DEBIAN, "/opt/cuda"))
    yield from ((root, "pip") for root in folders.of_pip(settings, "nvidia/cu[0-9]*"))
    yield folders.home(settings).cuda, OF_SETUP
