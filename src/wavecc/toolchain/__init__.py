"""This package finds and installs LLVM, the ROCm SDK and the CUDA toolkit."""

import os
import re
from typing import NamedTuple

CUDA_PATH_FLAG = "--cuda-path"

_CUDA_VERSION = re.compile(rb"#define CUDA_VERSION (\d+)")
_HEAD_BYTES = 64 << 10  # of cuda.h, which has over a megabyte


class SearchedPlace(NamedTuple):
    """We looked in this place for a part of the toolchain."""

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
        paths = (f"{self.root}/lib64", f"{self.root}/lib")
        return next((path for path in paths if os.path.isfile(f"{path}/libcudart_static.a")), None)

    def version(self) -> tuple[int, int]:
        try:
            with open(f"{self.include}/cuda.h", "rb") as file:
                number = _CUDA_VERSION.search(file.read(_HEAD_BYTES))
        except OSError:
            number = None
        return divmod(int(number[1]) // 10, 100) if number else (0, 0)
