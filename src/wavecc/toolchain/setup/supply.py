"""Where the files of pinned packages come from: their addresses, or a folder."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain.setup import conda, debian, pins, wheels
from wavecc.toolchain.setup.pins import Pin


class Supply(NamedTuple):
    downloads: str
    folder: str | None = None  # then nothing is downloaded

    def install(self, packages: Sequence[Pin], folder: str, final_folder: str) -> None:
        """conda's. The paths inside their files are set for `final_folder`."""
        if self.folder:
            packages = [x._replace(url=Path(self.path_of(x)).as_uri()) for x in packages]
        conda.install(packages, folder, final_folder, self.downloads)

    def path_of(self, package: Pin) -> str:
        """Of its file, which has been verified."""
        if not self.folder:
            return download(package, self.downloads)
        path = os.path.join(self.folder, package.file)
        if not package.is_at(path):
            fault = "has another SHA-256 than in the lock file" if os.path.exists(path) else None
            raise WaveccError(
                f"{path} {fault or 'is missing'}", "'wavetool setup --save' fetches it"
            )
        return path


def download(package: Pin, folder: str) -> str:
    path = os.path.join(folder, package.file)
    if package.is_at(path):
        return path
    os.makedirs(folder, exist_ok=True)
    aside = f"{path}.{os.getpid()}.partial"
    try:
        others = debian if package.is_debian else conda
        (wheels if package.part == pins.CUDA else others).download(package, aside)
        if not package.is_at(aside):
            raise WaveccError(f"{package.file} arrived with the wrong SHA-256")
        os.replace(aside, path)
    finally:
        for each in (aside, f"{aside}.FAILED"):  # apt leaves the second
            with contextlib.suppress(OSError):
                os.unlink(each)
    return path
