"""`install_amd_llvm.py FOLDER` makes an LLVM of AMD's libLLVM and the clang of `wavetool setup`.

AMD publishes no clang on PyPI. Its library is a snapshot of LLVM 23, which cannot read the debug
information of that release's clang. So an older one stands in, and the library is named after it.
That clang keeps its own libLLVM, which it finds by its real path.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from wavecc.toolchain import folders
from wavecc.toolchain.llvm_install import MAJOR

WHEEL = "rocm-bindings-compiler==10.0.0.0.1.2"
# The wheel lacks AMD's builds of zlib and zstd. Only clang compresses, so stubs are enough.
STUBS, STUB_VERSION = ("librocm_sysdeps_z.so.1", "librocm_sysdeps_zstd.so.1"), "AMDROCM_SYSDEPS_1.0"


def install_library(work, library):
    pip = (sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    # We take no Python code from it, so one wheel serves every Python.
    choice = ("--no-deps", "--no-compile", "--only-binary=:all:", "--python-version=3.11")
    subprocess.run([*pip, *choice, "--target", work / "wheel", WHEEL], check=True)
    (work / "wheel/rocm/bindings/llvm/libLLVM.so").rename(library)


def write_stubs(work, library):
    undefined = subprocess.check_output(["nm", "--dynamic", "--undefined-only", library], text=True)
    names = re.findall(rf"(\w+)@{STUB_VERSION}", undefined)
    source, versions = work / "stubs.c", work / "versions"
    source.write_text("".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    versions.write_text(f"{STUB_VERSION} {{ global: *; }};")
    for stub in STUBS:
        flags = ("-shared", "-fPIC", f"-Wl,--version-script={versions},-soname,{stub}")
        subprocess.run(["g++", *flags, "-xc", source, "-o", library.with_name(stub)], check=True)


if __name__ == "__main__":
    folder, upstream = Path(sys.argv[1]).absolute(), Path(folders.home(os.environ).packages)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        work = Path(temporary)
        for part in (f"bin/clang-{MAJOR}", "lib/clang"):
            (link := work / "tree" / part).parent.mkdir(parents=True)
            link.symlink_to(upstream / part)
        library = work / f"tree/lib/libLLVM.so.{MAJOR}.0git"
        install_library(work, library)
        write_stubs(work, library)
        (work / "tree").rename(folder)
