"""Finding LLVMs. clang and libLLVM always come from one installation; lld need not."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.system import process
from wavecc.targets.processors import FEATURES, Processor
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
    # Where a build with libstdc++ for x86-64 keeps TargetOptions::StackUsageOutput in a
    # TargetMachine, and the bytes from there on: see `TargetMachine.fuse_everywhere`.
    options_window: int | None


_DEVICE_LIBS = ("ocml.bc", "oclc_abi_version_600.bc")
TESTED = {
    22: Version(
        driver_flags=(),
        device_libs=(*_DEVICE_LIBS, "oclc_correctly_rounded_sqrt_on.bc"),
        declares_ocml=True,
        has_size_pipelines=True,
        options_window=1192,
    ),
    23: Version(
        driver_flags=("--no-offload-new-driver",),
        device_libs=_DEVICE_LIBS,
        declares_ocml=False,
        has_size_pipelines=False,
        options_window=1344,
    ),
}
OLDEST = min(TESTED)


def version_of(major: int) -> Version:
    """One that we never tested is taken to be like the newest, but its memory is left alone."""
    return TESTED.get(major) or TESTED[max(TESTED)]._replace(options_window=None)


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
        """The folder of programs that serves, if this LLVM has no lld."""
        folder = os.path.dirname(self.lld)
        return None if folder == f"{self.root}/bin" else folder

    @property
    def has_gold_plugin(self) -> bool:
        """GNU ld needs it to link with -flto. conda's LLVM has none."""
        return any(os.path.isfile(f"{self.root}/{each}/LLVMgold.so") for each in LIBRARY_FOLDERS)

    @property
    def builtins(self) -> str | None:
        """compiler-rt's. An old libgcc lacks its conversions of half and bfloat16."""
        names = (
            "linux/libclang_rt.builtins-x86_64.a",
            "x86_64-unknown-linux-gnu/libclang_rt.builtins.a",
        )
        return _first_file(f"{self.root}/lib/clang/{self.major}/lib/{each}" for each in names)

    def tool(self, name: str) -> str | None:
        own = _program(self.root, name, self.major)
        return (
            own
            or (self.borrowed_lld_folder and _first_file([f"{self.borrowed_lld_folder}/{name}"]))
            or None
        )


def find(environ: Mapping[str, str]) -> Llvm:
    """The first, for work that involves no SDK."""
    return require(candidates(environ, None)[0], environ)


def require(found: list[Llvm], environ: Mapping[str, str]) -> Llvm:
    if found:
        return found[0]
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
    """In order of precedence, and the places that hold none. A named one must be whole."""
    named = [folders.typed_path(environ[NAMED])] if environ.get(NAMED) else []
    places = dict.fromkeys(named, NAMED)
    for root in roots_in(sdk_root) if sdk_root else ():
        places.setdefault(root, OF_SDK)
    places.setdefault(folders.home(environ).packages, OF_SETUP)
    on_path = (each for each in environ.get("PATH", "").split(":") if os.path.isabs(each))
    lenders = [*(f"{root}/bin" for root in places), *on_path]
    found, looks = [], []
    for root, origin in places.items():
        if isinstance(result := _examine(root, origin, lenders), Llvm):
            found.append(result)
        elif origin == NAMED:
            cure = f"{NAMED} must name the root of an LLVM {OLDEST} or later"
            raise WaveccError(
                f"{root} (from {NAMED}) has {result}", f"{cure}, such as /usr/lib/llvm-{MAJOR}"
            )
        else:
            looks.append(SearchedPlace(root, origin, result))
    return found, looks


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
    features = tuple(each for each in FEATURES if knows(f"{name}:{each}+"))
    return Processor(name, (), 0, features, "", name, None)


def roots_in(sdk_root: str) -> list[str]:
    """Of the compilers that came with an SDK. Debian's is the one that has the device libraries."""
    pattern = f"{glob.escape(sdk_root)}/lib/llvm-*/lib/clang/*/amdgcn"
    debians = (each.rsplit("/", 4)[0] for each in sorted(glob.glob(pattern), reverse=True))
    roots = (*debians, *(os.path.join(sdk_root, each).rstrip("/") for each in _IN_SDK))
    return [*{os.path.realpath(x): x for x in roots if clang_in(x)}.values()]


def clang_in(root: str) -> str | None:
    return next(filter(None, (_program(root, "clang", each) for each in _majors(root))), None)


def _majors(root: str) -> list[int]:
    """Those for which it has clang's own headers, the newest first."""
    names = [name for each in ("lib", "lib64") for name in _names_in(f"{root}/{each}/clang")]
    return sorted({int(x) for x in names if x.isascii() and x.isdigit()}, reverse=True) or [MAJOR]


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _examine(root: str, origin: str, lenders: Iterable[str]) -> Llvm | str:
    """The LLVM at `root`, or what it has in the place of one."""
    majors = _majors(root)
    if majors[0] < OLDEST:
        return f"LLVM {majors[0]}, which is older than {OLDEST}"
    faults = []
    for major in (each for each in majors if each >= OLDEST):
        clang, libllvm = _program(root, "clang", major), _first_file(_libraries(root, major))
        lld = _program(root, "lld", major) or _first_file(f"{each}/lld" for each in lenders)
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
