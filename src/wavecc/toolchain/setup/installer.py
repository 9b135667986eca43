"""A toolchain is installed under a lock: it is built aside, and put in place by one rename."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wavecc.errors import listed
from wavecc.toolchain import manifest
from wavecc.toolchain.folders import Home
from wavecc.toolchain.llvm_install import MAJOR
from wavecc.toolchain.manifest import InstallRecord
from wavecc.toolchain.setup import conda, ownership, pins, sdk_folder, selection, wheels
from wavecc.toolchain.setup.pins import Pin
from wavecc.toolchain.setup.selection import Selector
from wavecc.toolchain.setup.supply import Supply

_REPLACED = "replaced"  # the former toolchain, in the staging folder


class Wishes(NamedTuple):
    extras: set[str]  # the optional parts
    channels: Sequence[str]
    debian_mirror: str | None
    pinned: Sequence[Pin] | None = None  # exactly these
    folder: str | None = None  # that holds their files
    wants_pins: bool = False  # a toolchain that does not record them will not do
    llvm: int = MAJOR  # a newer one is added, if the channels have it


def install(home: Home, wishes: Wishes, report: Callable[[str], None]) -> tuple[bool, list[Pin]]:
    """Brings `home` up to the wishes. Returns whether that changed it, and what it now holds."""
    with _locked(home, report):
        staged = Home(os.path.join(home.root, ".wavecc-staging"))
        downloads = os.path.join(home.root, ".wavecc-downloads")  # they outlast an interruption
        _clear_staging(staged, home)
        present = manifest.load(home)
        channels = conda.Channels(wishes.channels, downloads)
        llvm = _llvm_to_hold(present, wishes, channels)
        kept = present if present and _may_stay(present, home, wishes, llvm) else None
        held = pins.from_json(kept.pins) if kept else []
        # What a damaged toolchain had is installed again.
        lacking = (_extras(present) | wishes.extras) - _extras(kept)
        lacks_llvm = llvm > llvm_of(kept)
        is_whole = kept and not lacking and not lacks_llvm
        if is_whole and sdk_folder.is_finished(home.sdk, home.packages):
            shutil.rmtree(downloads, ignore_errors=True)
            return False, held
        ownership.require_replaceable(home)
        os.makedirs(staged.toolchain)
        try:
            added = [] if kept else list(wishes.pinned or ())
            if wishes.pinned is None:
                selector = Selector(channels, wishes.debian_mirror, f"{staged.root}/apt", report)
                kept_major = sdk_folder.hip_version(home.sdk)[0] if kept else None
                added = selector.select(lacking, kept_major)
                if lacks_llvm:
                    added += selector.newer_llvm(llvm)
            if kept:
                ownership.copy_ours(home, staged)
            _add(added, Supply(downloads, wishes.folder), staged, home, report)
            held = [] if kept and not held else [*held, *added]
            _record(staged, kept, added, held)
            _put_in_place(staged, home, report)
        finally:
            _clear_staging(staged, home)
        shutil.rmtree(downloads, ignore_errors=True)
    return True, held


def llvm_of(held: InstallRecord | None) -> int:
    """Returns the major version of its newest LLVM."""
    return max(MAJOR, pins.newest_clang(held.packages if held else ()))


def _llvm_to_hold(present: InstallRecord | None, wishes: Wishes, channels: conda.Channels) -> int:
    if wishes.pinned is not None:
        return max(MAJOR, pins.newest_clang(pin.name for pin in wishes.pinned))
    if wishes.llvm > llvm_of(present) and selection.offers_llvm(channels, wishes.llvm):
        return wishes.llvm
    return llvm_of(present)


def _may_stay(present: InstallRecord, home: Home, wishes: Wishes, llvm: int) -> bool:
    if MAJOR < llvm_of(present) < llvm:
        return False  # there is room for one newer LLVM
    try:
        held = {pin.sha256 for pin in pins.from_json(present.pins)}
    except ValueError:
        return False
    if wishes.pinned is not None and held != {pin.sha256 for pin in wishes.pinned}:
        return False
    return bool(held or not wishes.wants_pins) and not present.damaged_file(home)


def _extras(held: InstallRecord | None) -> set[str]:
    if not held:
        return set()
    is_held = {
        pins.LIBRARIES: held.libraries,
        pins.ROCM_CMAKE: "rocm-cmake" in held.packages,
        pins.CUDA: held.has_cuda,
    }
    return {part for part in is_held if is_held[part]}


def _add(
    packages: Sequence[Pin], supply: Supply, staged: Home, home: Home, report: Callable[[str], None]
) -> None:
    for part in (pins.HIP, pins.LIBRARIES, pins.ROCM_CMAKE):
        chosen = [pin for pin in packages if pin.part == part]
        sdk_folder.add_headers(chosen, supply, f"{staged.root}/{part}", staged.sdk)
    sdk_folder.hip_version(staged.sdk)
    if compiler := [pin for pin in packages if pin.part == pins.COMPILER]:
        _add_llvm(compiler, supply, staged.packages, home.packages, report)
        sdk_folder.link_runtime(staged.sdk, staged.packages)
        sdk_folder.copy_device_libs(staged.sdk, staged.packages)
    if newer := [pin for pin in packages if pin.part == pins.NEWER_LLVM]:
        _add_llvm(newer, supply, staged.newer_llvm, home.newer_llvm, report)
    if toolkit := [pin for pin in packages if pin.part == pins.CUDA]:
        report(f"Unpacking {len(toolkit)} wheels of NVIDIA's, which are under NVIDIA's licence")
        wheels.unpack([*map(supply.path_of, toolkit)], f"{staged.root}/wheels", staged.cuda)
    sdk_folder.finish(staged.sdk, staged.packages)


def _add_llvm(
    packages: Sequence[Pin],
    supply: Supply,
    folder: str,
    final_folder: str,
    report: Callable[[str], None],
) -> None:
    size = sum(pin.size for pin in packages) / 2**20
    verb = "Verifying" if supply.folder else "Downloading and verifying"
    report(f"{verb} {len(packages)} packages ({size:.0f} MiB)")
    supply.install(packages, folder, final_folder)
    major = pins.newest_clang(pin.name for pin in packages)
    if not os.path.lexists(clang := f"{folder}/bin/clang"):
        os.symlink(f"clang-{major}", clang)  # the linker wrapper runs it by name


def _record(
    staged: Home, kept: InstallRecord | None, added: Sequence[Pin], held: Sequence[Pin]
) -> None:
    versions = (kept.packages if kept else {}) | {pin.name: pin.version for pin in added}
    libraries = bool(kept and kept.libraries) or any(pin.part == pins.LIBRARIES for pin in added)
    manifest.write(staged, versions, libraries, pins.as_json(held))


def _put_in_place(staged: Home, home: Home, report: Callable[[str], None]) -> None:
    """The user's files in the former toolchain stay where they are, or are set aside."""
    ownership.require_replaceable(home)  # much time may have passed
    foreign = ownership.foreign_files(home)
    if displaced := ownership.carry_over(foreign, home.toolchain, staged.toolchain):
        folder = tempfile.mkdtemp(prefix="set-aside-", dir=home.root)
        ownership.carry_over(displaced, home.toolchain, folder)
        report(f"Moved {listed(displaced, 3)} to {folder}, as the toolchain needs the name")
    if ownership.has_lost_its_manifest(home):
        folder = tempfile.mkdtemp(prefix="set-aside-", dir=home.root)
        os.rename(home.toolchain, folder)
        report(f"Moved the damaged toolchain to {folder}; delete it unless it has files of yours")
    elif os.path.lexists(home.toolchain):
        os.rename(home.toolchain, f"{staged.root}/{_REPLACED}")
    os.rename(staged.toolchain, home.toolchain)


def _clear_staging(staged: Home, home: Home) -> None:
    """After an interruption between the two renames, the former toolchain gets its place back."""
    former = f"{staged.root}/{_REPLACED}"
    if os.path.isdir(former) and not os.path.lexists(home.toolchain):
        os.rename(former, home.toolchain)
    shutil.rmtree(staged.root, ignore_errors=True)


@contextlib.contextmanager
def _locked(home: Home, report: Callable[[str], None]) -> Iterator[None]:
    os.makedirs(home.root, exist_ok=True)
    with open(os.path.join(home.root, ".lock"), "a") as lock:  # it may be a file of the user's
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            report("Waiting for another 'wavetool setup' to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
