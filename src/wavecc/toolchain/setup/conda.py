"""This module solves and installs conda packages."""

import asyncio
import os
import shutil
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import rattler
from rattler import package_streaming
from rattler.networking import RetryMiddleware

from wavecc.errors import WaveccError
from wavecc.toolchain.setup import retries
from wavecc.toolchain.setup.pins import Pin

Record = rattler.RepoDataRecord
T = TypeVar("T")

# rattler can limit only the whole of a download, and so cannot tell a stalled one from a slow one.
# Hence each attempt gets longer, and the last has no limit.
_PACKAGE_SECONDS = (300, 1800, None)
_INDEX_SECONDS = 900


class Channels:
    """Conda channels, of which an earlier one hides a later one's packages of the same name."""

    def __init__(self, names: Sequence[str], downloads: str) -> None:
        self._names = [os.path.abspath(name) if os.path.isdir(name) else name for name in names]
        self._gateway = rattler.Gateway(Path(downloads, "indexes"), client=_client(_INDEX_SECONDS))

    def __str__(self) -> str:
        return ", ".join(self._names)

    def newest(self, spec: str) -> Record | None:
        def query() -> Coroutine[Any, Any, Sequence[list[Record]]]:
            return self._gateway.query(self._names, ["linux-64", "noarch"], [spec], recursive=False)

        subdirs = retries.patiently(lambda _: _run(f"read the index of {self}", query()))
        records = [record for subdir in subdirs for record in subdir]
        return max(records, key=lambda record: (record.version, record.build_number), default=None)

    def solve(self, specs: Sequence[str]) -> list[Record]:
        async def solve() -> list[Record]:
            machine = rattler.VirtualPackage.detect()
            return await rattler.solve(self._names, specs, self._gateway, virtual_packages=machine)

        return retries.patiently(lambda _: _run(f"find a toolchain in {self}", solve()))


def pin(part: str, record: Record) -> Pin:
    if not record.sha256:
        raise WaveccError(f"the channel has no SHA-256 to verify {record.file_name} with")
    name, version, digest = record.name.normalized, str(record.version), record.sha256.hex()
    return Pin(part, name, version, record.file_name, record.url, digest, record.size or 0)


def install(packages: Sequence[Pin], folder: str, final_folder: str, downloads: str) -> None:
    """Installs into `folder`, with the paths inside the files set for `final_folder`."""

    async def install(failures: int) -> None:
        await rattler.install(
            [_record(package) for package in sorted(packages)],
            folder,
            cache_dir=Path(downloads, "packages"),
            alternative_target_prefix=final_folder,
            show_progress=os.isatty(2),
            client=_client(_PACKAGE_SECONDS[failures]),
        )

    retries.patiently(lambda failures: _run("install the packages", install(failures)))


def download(package: Pin, path: str, failures: int) -> None:
    if package.url.startswith("file:"):
        shutil.copyfile(unquote(urlsplit(package.url).path), path)
        return
    client = _client(_PACKAGE_SECONDS[failures])
    task = package_streaming.download_to_path(client, package.url, Path(path))
    _run(f"download {package.file}", task)


def _client(seconds: int | None) -> rattler.Client:
    return rattler.Client([RetryMiddleware()], timeout=seconds)


def _record(package: Pin) -> Record:
    stem = package.file.removesuffix(".conda").removesuffix(".tar.bz2")
    build = rattler.BuildString(stem.rpartition("-")[2])
    digest = bytes.fromhex(package.sha256)
    facts = rattler.PackageRecord(
        package.name, package.version, build, 0, "linux-64", sha256=digest, size=package.size
    )
    return Record(facts, package.file, package.url, package.url.rsplit("/", 2)[0])


def _run(purpose: str, task: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(task)
    except Exception as error:  # rattler's errors share no base class
        raise WaveccError(f"cannot {purpose}: {str(error).strip()}") from None
