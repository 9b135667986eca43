"""This module finds LLVMs. clang and libLLVM come from one installation, and lld need not."""

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.system import process
from wavecc.targets.processors import FEATURES, Processor, unlisted
from wavecc.toolchain import SearchedPlace, folders

MAJOR = 22  # of the one that `wavetool setup` installs
NAMED, OF_SDK, OF_SETUP = "WAVECC_LLVM", "the SDK's own", "wavetool setup"
LIBRARY_FOLDERS = ("lib", "lib64", "lib/x86_64-linux-gnu")

# By full name: conda's ROCm runtime brings another libLLVM into the same folder.
_LIBRARIES = ("libLLVM.so.{}.1", "libLLVM.so.{}.0git", "libLLVM.so.{}.0", "libLLVM-{}.so")
_IN_SDK = ("lib/llvm", "llvm", "lib64/rocm/llvm", "")


class Version(NamedTuple):
    """These fields are all that differs between the releases of LLVM."""

    driver_flags: tuple[str, ...]  # with which clang lists the jobs that we recognise
    device_libs: tuple[str, ...]  # those that clang links, and that some sets lack
    declares_ocml: bool  # clang's headers have all that HIP's call, up to 7.2
    has_size_pipelines: bool  # or -Os is -O2 with an attribute on each function
    # The features that only the code generator consults, as read in llvm/lib/Target/AMDGPU. The
    # size of the register file is not one, as the optimiser moves arrays into registers by it.
    code_generator_features: tuple[str, ...] | None


_DEVICE_LIBS = ("ocml.bc", "oclc_abi_version_600.bc")
_ONLY_GENERATED = ("point-sample-accel", "sramecc", "user-sgpr-init16-bug", "xnack")
TESTED = {
    22: Version(
        driver_flags=(),
        device_libs=(*_DEVICE_LIBS, "oclc_correctly_rounded_sqrt_on.bc"),
        declares_ocml=True,
        has_size_pipelines=True,
        code_generator_features=_ONLY_GENERATED,
    ),
    23: Version(
        driver_flags=("--no-offload-new-driver",),
        device_libs=_DEVICE_LIBS,
        declares_ocml=False,
        has_size_pipelines=False,
        code_generator_features=_ONLY_GENERATED,
    ),
}
OLDEST = min(TESTED)


def version_of(major: int) -> Version:
    """A release that we never tested counts as the newest, but for what needs its source."""
    unread = TESTED[max(TESTED)]._replace(code_generator_features=None)
    return TESTED.get(major, unread)


class Llvm(NamedTuple):
    root: str
    origin: str
    major: int
    clang: str
    libllvm: str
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
    def borrowed_lld_folder(self) -> str | None:
        """Returns the folder of programs that serves, if this LLVM has no lld."""
        folder = os.path.dirname(self.lld)
        return None if folder == f"{self.root}/bin" else folder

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
        return _first_file(f"{self.root}/lib/clang/{self.major}/lib/{name}" for name in names)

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
        f"run 'wavetool setup', or set {NAMED} to the root of an LLVM {OLDEST} or later",
    )


def candidates(
    environ: Mapping[str, str], sdk_root: str | None
) -> tuple[list[Llvm], list[SearchedPlace]]:
    """Returns the LLVMs, the best first, and the places with none. A named one must be whole."""
    places = {folders.typed_path(environ[NAMED]): NAMED} if environ.get(NAMED) else {}
    if sdk_root:
        places |= {root: OF_SDK for root in roots_in(sdk_root) if root not in places}
    places.setdefault(folders.home(environ).packages, OF_SETUP)
    on_path = filter(os.path.isabs, environ.get("PATH", "").split(":"))
    lld_folders = [*(f"{root}/bin" for root in places), *on_path]
    llvms, looks = [], []
    for root, origin in places.items():
        if isinstance(result := _examine(root, origin, lld_folders), Llvm):
            llvms.append(result)
        elif origin == NAMED:
            cure = f"{NAMED} must name the root of an LLVM {OLDEST} or later"
            raise WaveccError(
                f"{root} (from {NAMED}) has {result}", f"{cure}, such as /usr/lib/llvm-{MAJOR}"
            )
        else:
            looks.append(SearchedPlace(root, origin, result))
    return llvms, looks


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
    majors: set[int] = set()
    for folder in (f"{root}/lib/clang", f"{root}/lib64/clang"):
        with contextlib.suppress(OSError):
            majors |= {int(name) for name in os.listdir(folder) if re.fullmatch("[0-9]+", name)}
    return sorted(majors, reverse=True) or [MAJOR]


def _examine(root: str, origin: str, lld_folders: Iterable[str]) -> Llvm | str:
    """Returns the LLVM at `root`, or what is there in the place of one."""
    majors = _majors(root)
    if majors[0] < OLDEST:
        return f"LLVM {majors[0]}, which is older than {OLDEST}"
    faults = []
    for major in (major for major in majors if major >= OLDEST):
        clang, libllvm = _program(root, "clang", major), _first_file(_libraries(root, major))
        lld = _program(root, "lld", major) or _first_file(f"{path}/lld" for path in lld_folders)
        if clang and libllvm and lld:
            return Llvm(root, origin, major, clang, libllvm, lld)
        parts = {"bin/clang": clang, "bin/lld": lld, f"lib/libLLVM.so.{major}.1": libllvm}
        faults.append("no " + ", ".join(name for name, path in parts.items() if path is None))
    return faults[0]


def _libraries(root: str, major: int) -> Iterator[str]:
    for name in _LIBRARIES:
        yield from (f"{root}/{folder}/{name.format(major)}" for folder in LIBRARY_FOLDERS)


def _program(root: str, name: str, major: int) -> str | None:
    return _first_file((f"{root}/bin/{name}-{major}", f"{root}/bin/{name}"))


def _first_file(paths: Iterable[str]) -> str | None:
    return next(filter(os.path.isfile, paths), None)
