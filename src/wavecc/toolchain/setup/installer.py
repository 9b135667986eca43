"""Installing a toolchain: under a lock, built aside, and put in place by one rename."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain import manifest
from wavecc.toolchain.folders import Home
from wavecc.toolchain.llvm_install import MAJOR
from wavecc.toolchain.setup import cmake_packages, conda, device_libs, headers, runtime, selection

_CONDA_HIP_VERSIONS = ">=6.3,<7"


class Wishes(NamedTuple):
    libraries: bool
    channels: Sequence[str]
    debian_mirror: str | None


def install(home: Home, wishes: Wishes, report: Callable[[str], None]) -> bool:
    """Bring `home` up to the wishes. False if it was there already."""
    with _locked(home, report):
        staged = Home(os.path.join(home.root, ".staging"))
        downloads = os.path.join(home.root, ".downloads")  # they outlast an interruption
        shutil.rmtree(staged.root, ignore_errors=True)
        present = manifest.load(home)
        intact = present if present and not present.damaged_file(home) else None
        is_complete = intact and (intact.libraries or not wishes.libraries)
        if is_complete and cmake_packages.are_in(home.sdk):
            return False
        os.makedirs(staged.toolchain)
        channels = conda.Channels(wishes.channels, downloads)
        fetcher = headers.Fetcher(channels, wishes.debian_mirror, f"{staged.root}/work", report)
        libraries = wishes.libraries or bool(present and present.libraries)
        try:
            if intact:
                shutil.copytree(
                    home.toolchain,
                    staged.toolchain,
                    symlinks=True,
                    copy_function=_link_or_copy,
                    dirs_exist_ok=True,
                )
            packages = intact.packages if intact else _install_base(staged, home, fetcher)
            if libraries and not (intact and intact.libraries):
                packages = packages | _install_libraries(staged, fetcher)
            cmake_packages.copy_into(staged.sdk)
            manifest.write(staged, packages, libraries)
            if os.path.lexists(home.toolchain):
                os.rename(home.toolchain, f"{staged.root}/replaced")
            os.rename(staged.toolchain, home.toolchain)
        finally:
            shutil.rmtree(staged.root, ignore_errors=True)
        shutil.rmtree(downloads, ignore_errors=True)
    return True


def _install_base(staged: Home, home: Home, fetcher: headers.Fetcher) -> dict[str, str]:
    packages = fetcher.add(headers.HIP, _CONDA_HIP_VERSIONS, staged.sdk)
    major = headers.hip_version(staged.sdk)[0]
    fetcher.report(f"Choosing LLVM {MAJOR} and the HIP {major} runtime from {fetcher.channels}")
    records = selection.choose(fetcher.channels, major)
    size = sum(record.size or 0 for record in records) / 2**20
    fetcher.report(f"Downloading and verifying {len(records)} packages ({size:.0f} MiB)")
    fetcher.channels.install(records, staged.packages, home.packages)
    if not os.path.lexists(f"{staged.packages}/bin/clang"):  # the linker wrapper runs it by name
        os.symlink(f"clang-{MAJOR}", f"{staged.packages}/bin/clang")
    runtime.link_into(staged.sdk, staged.packages)
    device_libs.copy_into(staged.sdk, staged.packages)
    return packages | conda.versions(records)


def _install_libraries(staged: Home, fetcher: headers.Fetcher) -> dict[str, str]:
    major = headers.hip_version(staged.sdk)[0]
    packages = fetcher.add(headers.LIBRARIES, f"{major}.*", staged.sdk)
    for name, version in packages.items():
        if not version.startswith(f"{major}."):
            raise WaveccError(f"{name} {version} does not go with the headers of HIP {major}")
    return packages


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


@contextlib.contextmanager
def _locked(home: Home, report: Callable[[str], None]) -> Iterator[None]:
    os.makedirs(home.root, exist_ok=True)
    with open(os.path.join(home.root, ".lock"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            report("Waiting for another 'wavetool setup' to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
