"""All that the driver asks of a vendor's tools. `amdgpu.py` and `nvptx.py` each answer it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from wavecc.clang_driver import amdgpu, nvptx
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import Graph
from wavecc.errors import Declined
from wavecc.request.request import Request
from wavecc.targets import platforms
from wavecc.targets.platforms import Platform
from wavecc.toolchain.discovery import Toolchain


class DeviceToolchain(Protocol):
    def early_flags(self, request: Request, toolchain: Toolchain, /) -> Iterator[str]:
        """For clang, ahead of the user's, which outrank them."""

    def late_flags(self, request: Request, toolchain: Toolchain, /) -> Iterator[str]:
        """After them, so that the user's own folders and libraries are searched first."""

    def pass_flags(
        self, request: Request, toolchain: Toolchain, command: Argv, scratch: str, /
    ) -> tuple[str, ...]:
        """More early ones, which depend on what clang makes of the rest."""

    def device_link_flags(
        self, request: Request, command: Argv, scratch: str, /
    ) -> tuple[str, ...]:
        """The last of all, which depend on the files that the command links."""

    def include_folder(self, toolchain: Toolchain, /) -> str | None:
        """Of the runtime's headers."""

    def recognise(
        self, request: Request, toolchain: Toolchain, jobs: Sequence[Argv], /
    ) -> Graph | Declined: ...


_BY_PLATFORM: Mapping[Platform, DeviceToolchain] = {platforms.HIP: amdgpu, platforms.CUDA: nvptx}


def of(request: Request) -> DeviceToolchain:
    return _BY_PLATFORM[request.platform]
