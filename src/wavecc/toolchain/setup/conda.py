"""This module solves and installs conda packages."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

import rattler
from rattler import package_streaming

from wavecc.errors import WaveccError
from wavecc.toolchain.setup.pins import Pin

Record = rattler.RepoDataRecord


class Channels:
    """Conda channels, of which an earlier one hides a later one's packages of the same name."""

    def __init__(self, names: Sequence[str], downloads: str) -> None:
        self._names = [os.path.abspath(name) if os.path.isdir(name) else name for name in names]
        self._gateway = rattler.Gateway(cache_dir=Path(downloads, "indexes"))

    def __str__(self) -> str:
        return ", ".join(self._names)

    def newest(self, spec: str) -> Record | None:
        with _in_order_to(f"read the index of {self}"):
            query = self._gateway.query(
                self._names, ["linux-64", "noarch"], [spec], recursive=False
            )
            records = [record for subdir in asyncio.run(query) for record in subdir]
        return max(records, key=lambda record: (record.version, record.build_number), default=None)

    def solve(self, specs: Sequence[str]) -> list[Record]:
        with _in_order_to(f"find a toolchain in {self}"):
            machine = rattler.VirtualPackage.detect()
            task = rattler.solve(self._names, specs, self._gateway, virtual_packages=machine)
            return asyncio.run(task)


def pin(part: str, record: Record) -> Pin:
    if not record.sha256:
        raise WaveccError(f"the channel has no SHA-256 to verify {record.file_name} with")
    name, version, digest = record.name.normalized, str(record.version), record.sha256.hex()
    return Pin(part, name, version, record.file_name, record.url, digest, record.size or 0)


def install(packages: Sequence[Pin], folder: str, final_folder: str, downloads: str) -> None:
    """Installs into `folder`, with the paths inside the files set for `final_folder`."""
    with _in_order_to("install the packages"):
        task = rattler.install(
            [_record(package) for package in sorted(packages)],
            folder,
            cache_dir=Path(downloads, "packages"),
            alternative_target_prefix=final_folder,
            show_progress=os.isatty(2),
        )
        asyncio.run(task)


def download(package: Pin, path: str) -> None:
    if package.url.startswith("file:"):
        shutil.copyfile(unquote(urlsplit(package.url).path), path)
        return
    with _in_order_to(f"download {package.file}"):
        asyncio.run(package_streaming.download_to_path(rattler.Client(), package.url, Path(path)))


def _record(package: Pin) -> Record:
    stem = package.file.removesuffix(".conda").removesuffix(".tar.bz2")
    build = rattler.BuildString(stem.rpartition("-")[2])
    digest = bytes.fromhex(package.sha256)
    facts = rattler.PackageRecord(
        package.name, package.version, build, 0, "linux-64", sha256=digest, size=package.size
    )
    return Record(facts, package.file, package.url, package.url.rsplit("/", 2)[0])


@contextlib.contextmanager
def _in_order_to(purpose: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rattler's errors share no base class
        raise WaveccError(f"cannot {purpose}: {str(error).strip()}") from None
