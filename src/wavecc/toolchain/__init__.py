"""This package finds and installs LLVM, the ROCm SDK and the CUDA toolkit."""

import os
import re
from typing import NamedTuple

CUDA_PATH_FLAG = "--cuda-path"

_CUDA_VERSION = re.compile(rb"#define CUDA_VERSION (\d+)")
_HEAD_BYTES = 64 << 10  # of cuda.h, which has over a megabyte


class SearchedPlace(NamedTuple):
    """One place where we looked for a part of the toolchain."""

    path: str
    origin: str
    verdict: str


class CudaToolkit(NamedTuple):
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
                found = _CUDA_VERSION.search(file.read(_HEAD_BYTES))
        except OSError:
            found = None
        return divmod(int(found[1]) // 10, 100) if found else (0, 0)
