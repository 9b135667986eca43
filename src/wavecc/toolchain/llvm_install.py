"""This module finds LLVMs. A libLLVM is from clang's own installation, and lld need not be."""

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.system import process
from wavecc.targets.processors import FEATURES, Processor, unlisted
from wavecc.toolchain import SearchedPlace, folders

MAJOR = 22  # of the one that `wavetool setup` installs
OLDEST_CLANG = 17
NAMED, OF_SDK, OF_SETUP = "WAVECC_LLVM", "the SDK's own", "wavetool setup"
LIBRARY_FOLDERS = ("lib", "lib64", "lib/x86_64-linux-gnu")

# By full name: conda's ROCm runtime brings another libLLVM into the same folder.
_LIBRARIES = ("libLLVM.so.{}.1", "libLLVM.so.{}.0git", "libLLVM.so.{}.0", "libLLVM-{}.so")
# Debian has its libraries beside the root, and only a package for developers links to them.
_LIBLLVM_FOLDERS = (*LIBRARY_FOLDERS, "../x86_64-linux-gnu")
_IN_SDK = ("lib/llvm", "llvm", "lib64/rocm/llvm", "")


class Version(NamedTuple):
    """These fields are all that differs between the releases of LLVM."""

    device_libs: tuple[str, ...]  # those that clang links, and that some sets lack
    declares_ocml: bool  # clang's headers have all that HIP's call, up to 7.2
    has_size_pipelines: bool  # or -Os is -O2 with an attribute on each function
    # The features that only the code generator consults, as read in llvm/lib/Target/AMDGPU. The
    # size of the register file is not one, as the optimiser moves arrays into registers by it.
    code_generator_features: tuple[str, ...] | None
    defines_wave_size: bool = False  # as the macro that HIP 6's headers read
    prefers_code_object_6: bool = True  # in upstream's release or in AMD's
    compresses_bundles: bool = True
    can_inline_all: bool = True  # by an option, which the profile `all` needs
    runs_our_back_end: bool = True  # in its libLLVM
    has_old_driver: bool = True  # for offloading
    prefers_new_driver: bool = False  # in upstream's release
    builds_for_module: bool = False  # and a builder of IR cannot be made for a context alone
    isa_layout: str = "<II"  # of the major and the minor number in AMDGPU::IsaVersion
    has_fusion_option: bool = True  # in a target machine, or only the IR allows fused operations
    # Under -g, a class is only declared until clang has seen its constexpr constructor's body.
    homes_constexpr_classes: bool = False


_DEVICE_LIBS = ("ocml.bc", "oclc_abi_version_600.bc")
_ONLY_GENERATED = ("point-sample-accel", "sramecc", "user-sgpr-init16-bug", "xnack")
TESTED = {
    22: Version(
        device_libs=(*_DEVICE_LIBS, "oclc_correctly_rounded_sqrt_on.bc"),
        declares_ocml=True,
        has_size_pipelines=True,
        code_generator_features=_ONLY_GENERATED,
    ),
    23: Version(
        device_libs=_DEVICE_LIBS,
        declares_ocml=False,
        has_size_pipelines=False,
        code_generator_features=_ONLY_GENERATED,
        prefers_new_driver=True,
    ),
    24: Version(
        device_libs=_DEVICE_LIBS,
        declares_ocml=False,
        has_size_pipelines=False,
        code_generator_features=_ONLY_GENERATED,
        has_old_driver=False,
        prefers_new_driver=True,
        builds_for_module=True,
        isa_layout="<BB",
        has_fusion_option=False,
        homes_constexpr_classes=True,
    ),
}
OLDEST = min(TESTED)  # of those whose libLLVM we can call


def version_of(major: int) -> Version:
    """Any but those of `TESTED` is used without its libLLVM."""
    if major < OLDEST:
        return TESTED[OLDEST]._replace(
            runs_our_back_end=False,
            device_libs=("ocml.bc",),
            can_inline_all=False,
            defines_wave_size=True,
            prefers_code_object_6=major >= 19,
            compresses_bundles=major >= 18,
        )
    newer = TESTED[max(TESTED)]._replace(runs_our_back_end=False, code_generator_features=None)
    return TESTED.get(major, newer)


class Llvm(NamedTuple):
    root: str
    origin: str
    major: int
    clang: str
    libllvm: str  # it is empty if there is none that we can use, and clang then does all the work
    lld: str

    @property
    def version(self) -> Version:
        return version_of(self.major)

    @property
    def is_tested(self) -> bool:
        """A snapshot is no release, and what comes with an SDK may be AMD's fork."""
        is_release = self.libllvm.endswith(".1") and self.origin != OF_SDK
        return is_release and self.major in TESTED

    @property
    def name(self) -> str:
        return f"clang {self.major} in {self.root}"

    @property
    def is_condas(self) -> bool:
        return os.path.isdir(f"{os.path.dirname(os.path.realpath(self.clang))}/../conda-meta")

    @property
    def borrowed_lld_folder(self) -> str | None:
        """Returns the folder of programs that serves, if this LLVM has no lld."""
        folder = os.path.dirname(self.lld)
        return None if folder == f"{self.root}/bin" else folder

    @property
    def may_default_to_new_driver(self) -> bool:
        """That cannot work without its own lld and wrapper, which conda's LLVM 23 lacks."""
        if not self.version.prefers_new_driver or not self.version.has_old_driver:
            return self.version.prefers_new_driver
        return not self.borrowed_lld_folder and bool(self.tool("clang-linker-wrapper"))

    @property
    def has_gold_plugin(self) -> bool:
        """GNU ld needs it to link with -flto. conda's LLVM has none."""
        return any(os.path.isfile(f"{self.root}/{lib}/LLVMgold.so") for lib in LIBRARY_FOLDERS)

    @property
    def builtins(self) -> str | None:
        """Returns compiler-rt's library. An old libgcc cannot convert half and bfloat16."""
        names = (
            "linux/libclang_rt.builtins-x86_64.a",
            "x86_64-unknown-linux-gnu/libclang_rt.builtins.a",
        )
        folder = _resource_folders(self.root).get(self.major)
        return _first_file(f"{folder}/lib/{name}" for name in names) if folder else None

    def folder_of(self, library: str) -> str | None:
        paths = (f"{self.root}/{folder}/{library}" for folder in LIBRARY_FOLDERS)
        return os.path.dirname(_first_file(paths) or "") or None

    def tool(self, name: str) -> str | None:
        own = _program(self.root, name, self.major)
        if own or not self.borrowed_lld_folder:
            return own
        return _first_file([f"{self.borrowed_lld_folder}/{name}"])


def find(environ: Mapping[str, str]) -> Llvm:
    """Returns the first LLVM, for work that involves no SDK."""
    return require(candidates(environ, None)[0], environ)


def require(llvms: list[Llvm], environ: Mapping[str, str]) -> Llvm:
    if llvms:
        return llvms[0]
    home = folders.home(environ)
    if os.path.isdir(home.toolchain):
        fault = _examine(home.packages, OF_SETUP, ())
        raise WaveccError(
            f"{home.packages} (from {OF_SETUP}) has {fault}", "run 'wavetool setup' to repair it"
        )
    raise WaveccError(
        f"no toolchain is installed in {home.root}",
        f"run 'wavetool setup', or set {NAMED} to the root of an LLVM {OLDEST_CLANG} or later",
    )


def candidates(
    environ: Mapping[str, str], sdk_root: str | None
) -> tuple[list[Llvm], list[SearchedPlace]]:
    """Returns the LLVMs, the best first, and the places with none. A named one must be whole."""
    places = {folders.typed_path(environ[NAMED]): NAMED} if environ.get(NAMED) else {}
    if sdk_root:
        places |= {root: OF_SDK for root in roots_in(sdk_root) if root not in places}
    home = folders.home(environ)
    if sdk_root not in (None, home.sdk) and os.path.isdir(home.newer_llvm):
        places.setdefault(home.newer_llvm, OF_SETUP)
    places.setdefault(home.packages, OF_SETUP)
    on_path = filter(os.path.isabs, environ.get("PATH", "").split(":"))
    lld_folders = [*(f"{root}/bin" for root in places), *on_path]
    llvms, looks = [], []
    for root, origin in places.items():
        if isinstance(result := _examine(root, origin, lld_folders), Llvm):
            llvms.append(result)
        elif origin == NAMED:
            cure = f"{NAMED} must name the root of an LLVM {OLDEST_CLANG} or later"
            raise WaveccError(
                f"{root} (from {NAMED}) has {result}", f"{cure}, with bin/clang in it"
            )
        else:
            looks.append(SearchedPlace(root, origin, result))
    return llvms, looks


def cure_for_library(llvm: Llvm) -> str:
    if llvm.origin == NAMED:
        return f"name an LLVM {OLDEST} to {max(TESTED)} that has one in {NAMED}, or unset that"
    return "'wavetool doctor' shows the LLVMs that were tried, and 'wavetool setup' installs one"


def learn_processor(clang: str, name: str) -> Processor | None:
    """Returns a processor that our table lacks, with its features and no other facts."""

    def knows(target_id: str) -> bool:
        flags = ("-###", "--target=amdgcn-amd-amdhsa", f"-mcpu={target_id}", "-nogpulib")
        done = process.run((clang, *flags, "-c", "-x", "c", os.devnull), {})
        if done.failed_by_chance:
            raise done.error("clang's driver")
        return done.ok

    if not knows(name):
        return None
    return unlisted(name, tuple(feature for feature in FEATURES if knows(f"{name}:{feature}+")))


def roots_in(sdk_root: str) -> list[str]:
    """Returns the roots of an SDK's own compilers. Debian's is the one with device libraries."""
    pattern = f"{glob.escape(sdk_root)}/lib/llvm-*/lib/clang/*/amdgcn"
    debians = (path.rsplit("/", 4)[0] for path in sorted(glob.glob(pattern), reverse=True))
    roots = (*debians, *(os.path.join(sdk_root, path).rstrip("/") for path in _IN_SDK))
    return [*{os.path.realpath(root): root for root in roots if clang_in(root)}.values()]


def clang_in(root: str) -> str | None:
    return next(filter(None, (_program(root, "clang", major) for major in _majors(root))), None)


def _majors(root: str) -> list[int]:
    """Returns the versions for which it has clang's own headers, the newest first."""
    return sorted(_resource_folders(root), reverse=True) or [MAJOR]


def _resource_folders(root: str) -> dict[int, str]:
    found: dict[int, str] = {}
    for parent in (f"{root}/lib64/clang", f"{root}/lib/clang"):
        with contextlib.suppress(OSError):
            versions = (re.fullmatch(r"([0-9]+)[.0-9]*", name) for name in os.listdir(parent))
            found |= {int(name[1]): f"{parent}/{name[0]}" for name in versions if name}
    return found


def _examine(root: str, origin: str, lld_folders: Iterable[str]) -> Llvm | str:
    """Returns the LLVM at `root`, or what is there in the place of one."""
    majors = _majors(root)
    if majors[0] < OLDEST_CLANG:
        return f"LLVM {majors[0]}, which is older than {OLDEST_CLANG}"
    faults = []
    for major in (major for major in majors if major >= OLDEST_CLANG):
        clang, libllvm = _program(root, "clang", major), _libllvm(root, major)
        lld = _program(root, "lld", major) or _first_file(f"{path}/lld" for path in lld_folders)
        parts = {"bin/clang": clang, "bin/lld": lld}
        if origin == OF_SETUP and version_of(major).runs_our_back_end:
            parts[f"lib/libLLVM.so.{major}.1"] = libllvm
        elif not libllvm:  # only the folder's name tells the version then
            parts["lib/clang"] = _resource_folders(root).get(major)
        if clang and lld and all(parts.values()):
            return Llvm(root, origin, major, clang, libllvm or "", lld)
        faults.append("no " + ", ".join(name for name, path in parts.items() if path is None))
    return faults[0]


def _libllvm(root: str, major: int) -> str | None:
    names = (name.format(major) for name in _LIBRARIES if version_of(major).runs_our_back_end)
    return _first_file(f"{root}/{folder}/{name}" for name in names for folder in _LIBLLVM_FOLDERS)


def _program(root: str, name: str, major: int) -> str | None:
    return _first_file((f"{root}/bin/{name}-{major}", f"{root}/bin/{name}"))


def _first_file(paths: Iterable[str]) -> str | None:
    return next(filter(os.path.isfile, paths), None)
