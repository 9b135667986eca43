"""Solving and installing conda packages."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

import rattler

from wavecc.errors import WaveccError

T = TypeVar("T")
Record = rattler.RepoDataRecord


class Channels:
    """Conda channels, of which an earlier one hides a later one's packages of the same name."""

    def __init__(self, names: Sequence[str], downloads: str) -> None:
        self._names = [os.path.abspath(name) if os.path.isdir(name) else name for name in names]
        self._packages = Path(downloads, "packages")
        self._gateway = rattler.Gateway(cache_dir=Path(downloads, "indexes"))

    def __str__(self) -> str:
        return ", ".join(self._names)

    def newest(self, spec: str) -> Record | None:
        found = self._await(
            f"read the index of {self}",
            lambda: self._gateway.query(
                self._names, ["linux-64", "noarch"], [spec], recursive=False
            ),
        )
        records = [record for subdir in found for record in subdir]
        return max(records, key=lambda each: (each.version, each.build_number), default=None)

    def solve(self, specs: Sequence[str]) -> list[Record]:
        return self._await(
            f"find a toolchain in {self}",
            lambda: rattler.solve(
                self._names,
                specs,
                gateway=self._gateway,
                virtual_packages=rattler.VirtualPackage.detect(),
            ),
        )

    def install(self, records: list[Record], folder: str, final_folder: str) -> None:
        """Install into `folder`, with the paths inside the files set for `final_folder`."""
        for record in records:
            if not record.sha256:
                raise WaveccError(f"the channel has no SHA-256 to verify {record.file_name} with")
        self._await(
            "install the packages",
            lambda: rattler.install(
                records,
                folder,
                cache_dir=self._packages,
                alternative_target_prefix=final_folder,
                show_progress=os.isatty(2),
            ),
        )

    def _await(self, purpose: str, start: Callable[[], Awaitable[T]]) -> T:
        async def outcome() -> T:
            return await start()

        try:
            return asyncio.run(outcome())
        except Exception as error:  # rattler's errors share no base class
            raise WaveccError(f"cannot {purpose}: {str(error).strip()}") from None


def versions(records: Sequence[Record]) -> dict[str, str]:
    return {record.name.normalized: str(record.version) for record in records}
