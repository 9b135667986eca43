"""`install_debian_llvm.py FOLDER SUITE MAJOR PATCHELF` unpacks Debian's LLVM, without root.

It needs a newer C library than many systems have, so its programs are bound to that of its suite.
So is a copy of this Python, which can then load its libLLVM. `wavecc/bin` has our programs for it.
"""

import os
import shutil
import subprocess
import sys
import tempfile

from wavecc.toolchain.setup import debian, supply

LLVM = (
    "clang-{0} lld-{0} clang-tools-{0} llvm-{0} libllvm{0} libclang-cpp{0} libclang-common-{0}-dev"
)
LIBRARIES = """libc6 libgcc-s1 libstdc++6 libedit2 libbsd0 libmd0 libtinfo6 libffi8 liblzma5
    libxml2-16 libz3-4 libzstd1 zlib1g"""
PROGRAMS = """clang lld llc clang-linker-wrapper clang-offload-bundler llvm-offload-binary llvm-ar
    llvm-cxxfilt llvm-dwarfdump llvm-objcopy llvm-objdump llvm-readobj llvm-symbolizer"""


def bind(program: str, libraries: str, patchelf: str) -> None:
    own = subprocess.check_output([patchelf, "--print-rpath", program], text=True).strip()
    loader = ("--set-interpreter", f"{libraries}/ld-linux-x86-64.so.2")
    path = ":".join(filter(None, (libraries, own)))
    # The loader comes last, and alone. Otherwise Debian's own Python, which is no PIE, crashes.
    subprocess.run([patchelf, "--force-rpath", "--set-rpath", path, program], check=True)
    subprocess.run([patchelf, *loader, program], check=True)


def copy_environment(copy: str, final: str) -> None:
    """The copy shares the packages of this virtual environment."""
    os.makedirs(f"{copy}/bin")
    os.symlink(f"{sys.prefix}/lib", f"{copy}/lib")
    shutil.copy(f"{sys.prefix}/pyvenv.cfg", copy)
    shutil.copy(sys.executable, f"{copy}/bin/python")
    for name in ("wavecc", "wavec++", "wavetool", "wavecc-python"):
        shutil.copy(f"{sys.prefix}/bin/{name}", f"{copy}/bin")
    with open(f"{sys.prefix}/bin/wavecc-python") as old:
        _, *lines = old
    with open(f"{copy}/bin/wavecc-python", "w") as new:
        new.writelines([f"#!{final}/bin/python\n", *lines])


if __name__ == "__main__":
    folder, (suite, major, patchelf) = os.path.abspath(sys.argv[1]), sys.argv[2:]
    # Debian's experimental suite has only what differs from its unstable one.
    packages = [(suite, LLVM.format(major)), ("sid", LIBRARIES)]
    with tempfile.TemporaryDirectory(dir=os.path.dirname(folder)) as work:
        for origin, names in packages:
            for package in debian.select("", names.split(), None, f"{work}/{origin}", origin):
                debian.extract(supply.download(package, work), f"{work}/tree")
        tree = f"{work}/tree/usr"
        os.symlink("x86_64-linux-gnu", f"{tree}/lib/lib")  # libLLVM looks in ../lib
        copy_environment(f"{tree}/wavecc", f"{folder}/wavecc")
        programs = [f"{tree}/lib/llvm-{major}/bin/{name}" for name in PROGRAMS.split()]
        # Python's own libraries have a search path, and would load the system's first.
        needed = ("--add-needed", "libm.so.6", "--add-needed", "libstdc++.so.6")
        subprocess.run([patchelf, *needed, f"{tree}/wavecc/bin/python"], check=True)
        for program in (*programs, f"{tree}/wavecc/bin/python"):
            bind(program, f"{folder}/lib/x86_64-linux-gnu", patchelf)
        shutil.rmtree(folder, ignore_errors=True)
        os.rename(tree, folder)
