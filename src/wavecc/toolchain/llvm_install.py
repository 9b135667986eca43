"""Finding clang, lld and libLLVM, which always come from one installation."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.toolchain import folders

MAJOR = 22

# By full name: conda's ROCm runtime brings another libLLVM into the same folder.
_LIBRARY = f"libLLVM.so.{MAJOR}.1"
LIBRARY_FOLDERS = ("lib", "lib64", "lib/x86_64-linux-gnu")


class Llvm(NamedTuple):
    root: str
    origin: str
    clang: str
    lld: str
    libllvm: str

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
        return _first_file(*(f"{self.root}/lib/clang/{MAJOR}/lib/{each}" for each in names))

    def tool(self, name: str) -> str | None:
        return _program(self.root, name)


def place(environ: Mapping[str, str]) -> tuple[str, str]:
    """The one root that is looked at, and why."""
    if named := environ.get("WAVECC_LLVM"):
        return folders.typed_path(named), "WAVECC_LLVM"
    return folders.home(environ).packages, "wavetool setup"


def find(environ: Mapping[str, str]) -> Llvm:
    if environ.get("WAVECC_LLVM"):
        cure = f"WAVECC_LLVM must name the root of an LLVM {MAJOR}, such as /usr/lib/llvm-{MAJOR}"
        return _at(*place(environ), cure)
    home = folders.home(environ)
    if not os.path.isdir(home.toolchain):
        raise WaveccError(
            f"no toolchain is installed in {home.root}",
            f"run 'wavetool setup', or set WAVECC_LLVM to the root of an installed LLVM {MAJOR}",
        )
    return _at(*place(environ), "run 'wavetool setup' to repair it")


def _at(root: str, origin: str, cure: str) -> Llvm:
    clang, lld = _program(root, "clang"), _program(root, "lld")
    libllvm = _first_file(*(os.path.join(root, each, _LIBRARY) for each in LIBRARY_FOLDERS))
    if clang and lld and libllvm:
        return Llvm(root, origin, clang, lld, libllvm)
    parts = {"bin/clang": clang, "bin/lld": lld, f"lib/{_LIBRARY}": libllvm}
    missing = ", ".join(name for name, path in parts.items() if path is None)
    raise WaveccError(f"{root} (from {origin}) has no {missing}", cure)


def _program(root: str, name: str) -> str | None:
    return _first_file(f"{root}/bin/{name}-{MAJOR}", f"{root}/bin/{name}")


def _first_file(*paths: str) -> str | None:
    return next((path for path in paths if os.path.isfile(path)), None)
