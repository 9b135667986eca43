"""Solving and installing conda packages."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import rattler
from rattler import package_streaming

from wavecc.errors import WaveccError
from wavecc.toolchain.setup.pins import Pin

T = TypeVar("T")
Record = rattler.RepoDataRecord


class Channels:
    """Conda channels, of which an earlier one hides a later one's packages of the same name."""

    def __init__(self, names: Sequence[str], downloads: str) -> None:
        self._names = [os.path.abspath(name) if os.path.isdir(name) else name for name in names]
        self._gateway = rattler.Gateway(cache_dir=Path(downloads, "indexes"))

    def __str__(self) -> str:
        return ", ".join(self._names)

    def newest(self, spec: str) -> Record | None:
        found = _await(
            f"read the index of {self}",
            lambda: self._gateway.query(
                self._names, ["linux-64", "noarch"], [spec], recursive=False
            ),
        )
        records = [record for subdir in found for record in subdir]
        return max(records, key=lambda each: (each.version, each.build_number), default=None)

    def solve(self, specs: Sequence[str]) -> list[Record]:
        return _await(
            f"find a toolchain in {self}",
            lambda: rattler.solve(
                self._names,
                specs,
                gateway=self._gateway,
                virtual_packages=rattler.VirtualPackage.detect(),
            ),
        )


def pin(part: str, record: Record) -> Pin:
    if not record.sha256:
        raise WaveccError(f"the channel has no SHA-256 to verify {record.file_name} with")
    named = (record.name.normalized, str(record.version), record.file_name, record.url)
    return Pin(part, *named, record.sha256.hex(), record.size or 0)


def install(packages: Sequence[Pin], folder: str, final_folder: str, downloads: str) -> None:
    """Install into `folder`, with the paths inside the files set for `final_folder`."""
    _await(
        "install the packages",
        lambda: rattler.install(
            [_record(each) for each in sorted(packages)],
            folder,
            cache_dir=Path(downloads, "packages"),
            alternative_target_prefix=final_folder,
            show_progress=os.isatty(2),
        ),
    )


def download(package: Pin, path: str) -> None:
    if package.url.startswith("file:"):
        shutil.copyfile(unquote(urlsplit(package.url).path), path)
        return
    _await(
        f"download {package.file}",
        lambda: package_streaming.download_to_path(rattler.Client(), package.url, Path(path)),
    )


def _record(package: Pin) -> Record:
    stem = package.file.removesuffix(".conda").removesuffix(".tar.bz2")
    build = rattler.BuildString(stem.rpartition("-")[2])
    digest = bytes.fromhex(package.sha256)
    facts = rattler.PackageRecord(
        package.name, package.version, build, 0, "linux-64", sha256=digest, size=package.size
    )
    return Record(facts, package.file, package.url, package.url.rsplit("/", 2)[0])


def _await(purpose: str, start: Callable[[], Awaitable[T]]) -> T:
    async def outcome() -> T:
        return await start()

    try:
        return asyncio.run(outcome())
    except Exception as error:  # rattler's errors share no base class
        raise WaveccError(f"cannot {purpose}: {str(error).strip()}") from None
