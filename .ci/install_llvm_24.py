"""`install_llvm_24.py FOLDER PATCHELF` unpacks Debian's snapshot of LLVM 24, without root.

It needs a newer C library than many systems have, so its programs are bound to Debian's newest.
"""

import os
import subprocess
import sys
import tempfile

from wavecc.toolchain.setup import debian, supply

PACKAGES = {
    "experimental": """clang-24 lld-24 clang-tools-24 llvm-24 libllvm24 libclang-cpp24
        libclang-common-24-dev""",
    "forky": """libc6 libgcc-s1 libstdc++6 libedit2 libbsd0 libmd0 libtinfo6 libffi8 liblzma5
        libxml2-16 libz3-4 libzstd1 zlib1g""",
}
PROGRAMS = "clang lld llc clang-linker-wrapper clang-offload-bundler llvm-offload-binary"

if __name__ == "__main__":
    folder, patchelf = os.path.abspath(sys.argv[1]), sys.argv[2]
    libraries = f"{folder}/lib/x86_64-linux-gnu"
    with tempfile.TemporaryDirectory(dir=os.path.dirname(folder)) as work:
        for suite, names in PACKAGES.items():
            for package in debian.select("", names.split(), None, f"{work}/{suite}", suite):
                debian.extract(supply.download(package, work), f"{work}/tree")
        os.symlink("x86_64-linux-gnu", f"{work}/tree/usr/lib/lib")  # libLLVM looks in ../lib
        loader = ("--set-interpreter", f"{libraries}/ld-linux-x86-64.so.2")
        for name in PROGRAMS.split():
            path = f"{work}/tree/usr/lib/llvm-24/bin/{name}"
            subprocess.run(
                [patchelf, *loader, "--force-rpath", "--set-rpath", libraries, path], check=True
            )
        os.rename(f"{work}/tree/usr", folder)
