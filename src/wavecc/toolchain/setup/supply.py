"""The files of pinned packages come from their addresses, or from a folder."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain.setup import conda, debian, pins, retries, wheels
from wavecc.toolchain.setup.pins import Pin


class Supply(NamedTuple):
    downloads: str
    folder: str | None = None  # then nothing is downloaded

    def install(self, packages: Sequence[Pin], folder: str, final_folder: str) -> None:
        """Installs conda's packages, with the paths inside their files set for `final_folder`."""
        if self.folder:
            packages = [pin._replace(url=Path(self.path_of(pin)).as_uri()) for pin in packages]
        conda.install(packages, folder, final_folder, self.downloads)

    def path_of(self, package: Pin) -> str:
        """Returns the path of its file, which has been verified."""
        if not self.folder:
            return download(package, self.downloads)
        path = os.path.join(self.folder, package.file)
        if not package.is_at(path):
            fault = "has another SHA-256 than in the lock file"
            if not os.path.exists(path):
                fault = "is missing"
            raise WaveccError(f"{path} {fault}", "'wavetool setup --save' fetches it")
        return path


def download(package: Pin, folder: str) -> str:
    path = os.path.join(folder, package.file)
    if package.is_at(path):
        return path
    os.makedirs(folder, exist_ok=True)
    retries.patiently(lambda failures: _fetch(package, folder, failures))
    return path


def _fetch(package: Pin, folder: str, failures: int) -> None:
    with tempfile.TemporaryDirectory(".partial", dir=folder) as aside:
        arrived = os.path.join(aside, package.file)
        if package.part == pins.CUDA:
            wheels.download(package, aside)
        elif package.is_debian:
            debian.download(package, arrived)
        else:
            conda.download(package, arrived, failures)
        if not package.is_at(arrived):
            raise WaveccError(f"{package.file} arrived with the wrong SHA-256")
        os.replace(arrived, os.path.join(folder, package.file))
