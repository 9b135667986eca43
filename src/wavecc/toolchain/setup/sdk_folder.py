"""These steps fill the SDK's folder, `root`, with headers, libraries and packages for CMake."""

import filecmp
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from wavecc.binary import Region, symbol_versions
from wavecc.binary.elf import Elf
from wavecc.binary.libraries import DT_NEEDED, DT_SONAME
from wavecc.errors import WaveccError
from wavecc.toolchain import sdk
from wavecc.toolchain.llvm_install import MAJOR
from wavecc.toolchain.setup import debian
from wavecc.toolchain.setup.pins import Pin
from wavecc.toolchain.setup.supply import Supply

# Debian's suite moves on. Headers after these call builtins that our clang lacks.
_OLDEST, _NEWEST = (6, 3), (7, 2)
_KEPT_FOLDERS = ("include", "share/hip", "share/rocm", "share/rocmcmakebuildtools")
# Where the system's libstdc++ is older than GCC 12's, a linker must see that of the runtime.
_LINKED_BY_NAME = ("libamdhip64.so", "libhiprtc.so", "libstdc++.so", "libomp.so")
_LOADED_AT_RUN_TIME = ("libamd_comgr.so", "libhiprtc-builtins.so")
_NEEDING_GCC_14 = ("libamdhip64.so", "libhiprtc.so", "libhsa-runtime64.so.1", "libamd_comgr.so")
_HSA = "libhsa-runtime64.so"
_SANITIZER = "asanrtl.bc"
_USED_LIST = re.compile(rb"^@llvm\.compiler\.used = .*", re.MULTILINE)
_PRIVATE_CAST = re.compile(rb"ptr addrspace\(5\) addrspacecast \((ptr @\w+) to [^)]+\)\)")
_CMAKE = Path(__file__).with_name("cmake")


def add_headers(packages: Sequence[Pin], supply: Supply, work: str, root: str) -> None:
    if of_conda := [package for package in packages if not package.is_debian]:
        supply.install(of_conda, f"{work}/usr", root)
    for package in packages:
        if package.is_debian:
            debian.extract(supply.path_of(package), work)
    for folder in _KEPT_FOLDERS:
        if os.path.isdir(f"{work}/usr/{folder}"):
            shutil.copytree(f"{work}/usr/{folder}", f"{root}/{folder}", dirs_exist_ok=True)
    # Older builds have hip_add_library from this module. The packages beside it hold full paths.
    for module in Path(work).glob("usr/lib/**/cmake/hip/FindHIP.cmake"):
        shutil.copytree(module.with_suffix(""), f"{root}/lib/cmake/hip/FindHIP", dirs_exist_ok=True)
        shutil.copy(module, f"{root}/lib/cmake/hip")


def hip_version(root: str) -> tuple[int, ...]:
    """Returns the version of the headers that were fetched, if our clang can compile them."""
    fetched = sdk.examine(root, "wavetool setup")
    if isinstance(fetched, str):
        raise WaveccError(f"the HIP headers that were fetched are of no use: {fetched}")
    if not _OLDEST <= fetched.version[:2] <= _NEWEST:
        raise WaveccError(
            f"the headers on offer are HIP {sdk.dotted(fetched.version)}, and wavecc needs "
            f"{sdk.dotted(_OLDEST)} to {sdk.dotted(_NEWEST)}"
        )
    return fetched.version


def link_runtime(root: str, packages: str) -> None:
    """Fills the SDK's `lib` folder with links to the HIP runtime and what it loads.

    Programs get this folder as their run path. With conda's whole `lib` there, its zlib, OpenSSL
    and the like would take the place of the system's. `packages` is a sibling of `root`, and the
    links are relative, so the two can move together.
    """
    up = f"../../{os.path.basename(packages)}/lib"
    os.makedirs(f"{root}/lib", exist_ok=True)
    waiting = [*_LINKED_BY_NAME, *_LOADED_AT_RUN_TIME]
    while waiting:
        name = waiting.pop()
        if os.path.isfile(f"{packages}/lib/{name}") and not os.path.islink(f"{root}/lib/{name}"):
            os.symlink(f"{up}/{name}", f"{root}/lib/{name}")
            library = Elf(Region.of_path(f"{packages}/lib/{name}"))
            waiting += library.dynamic_names(DT_SONAME) + library.dynamic_names(DT_NEEDED)


def _with_new_needs(root: str) -> Iterator[tuple[str, bytes]]:
    paths = (os.path.realpath(f"{root}/lib/{name}") for name in _NEEDING_GCC_14)
    for path in filter(os.path.isfile, paths):
        if changed := symbol_versions.for_older_libstdcxx(Region.of_path(path)):
            yield path, changed


def finish(root: str, packages: str) -> None:
    """These steps need no download, so they also bring up to date what an earlier wavecc made."""
    _adapt_runtime(root)
    _copy_cmake_packages(root)
    if _lacks_hsa_link(root):
        os.symlink(f"{_HSA}.1", f"{root}/lib/{_HSA}")
    if _lacks_hsa_headers(root, packages):
        shutil.copytree(f"{packages}/include/hsa", f"{root}/include/hsa")


def is_finished(root: str, packages: str) -> bool:
    if _lacks_hsa_link(root) or _lacks_hsa_headers(root, packages):
        return False
    return _has_cmake_packages(root) and not any(_with_new_needs(root))


def _lacks_hsa_link(root: str) -> bool:
    """Kokkos and others link HSA's runtime beside HIP's."""
    return os.path.exists(f"{root}/lib/{_HSA}.1") and not os.path.lexists(f"{root}/lib/{_HSA}")


def _lacks_hsa_headers(root: str, packages: str) -> bool:
    return os.path.isdir(f"{packages}/include/hsa") and not os.path.lexists(f"{root}/include/hsa")


def _adapt_runtime(root: str) -> None:
    """Puts changed copies in the place of the links to libraries that need the newest libstdc++.

    A program that the system's g++ links, or a Python, has the system's loaded first.
    """
    for original, changed in [*_with_new_needs(root)]:
        copy = Path(root, "lib", os.path.basename(original))
        links = [x for x in copy.parent.iterdir() if os.path.realpath(x) == original]
        for link in links:
            link.unlink()
        copy.write_bytes(changed)
        for link in {*links} - {copy}:
            link.symlink_to(copy.name)


def _cmake_files() -> list[str]:
    return [str(path.relative_to(_CMAKE)) for path in _CMAKE.glob("*/*.cmake")]


def _has_cmake_packages(root: str) -> bool:
    names = _cmake_files()
    return filecmp.cmpfiles(_CMAKE, f"{root}/lib/cmake", names, shallow=False)[0] == names


def _copy_cmake_packages(root: str) -> None:
    """Our packages for CMake are small, and hold no absolute path."""
    for name in _cmake_files():
        Path(root, "lib/cmake", name).unlink(missing_ok=True)  # it may be a link to a file in use
    shutil.copytree(_CMAKE, f"{root}/lib/cmake", dirs_exist_ok=True)


def copy_device_libs(root: str, packages: str) -> None:
    source, folder = f"{packages}/lib/amdgcn/bitcode", f"{root}/amdgcn/bitcode"
    os.makedirs(folder)
    for name in os.listdir(source):
        mended = _mended(f"{source}/{name}", packages) if name == _SANITIZER else None
        Path(folder, name).write_bytes(mended or Path(source, name).read_bytes())


def _mended(library: str, packages: str) -> bytes | None:
    """conda-forge's 6.4 build lists the functions to keep as pointers to private memory.

    clang lists its own as plain pointers and cannot merge the two, so -fsanitize=address fails.
    """
    text = _convert(f"{packages}/bin/llvm-dis-{MAJOR}", library, b"") or b""
    mended = _USED_LIST.sub(_as_plain_pointers, text)
    return _convert(f"{packages}/bin/llvm-as-{MAJOR}", "-", mended) if mended != text else None


def _as_plain_pointers(line: re.Match[bytes]) -> bytes:
    return _PRIVATE_CAST.sub(rb"\1", line[0]).replace(b" x ptr addrspace(5)]", b" x ptr]")


def _convert(program: str, source: str, stdin: bytes) -> bytes | None:
    argv = (program, source, "-o", "-")
    done = subprocess.run(argv, input=stdin, capture_output=True, check=False)
    return None if done.returncode else done.stdout
