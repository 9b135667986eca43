"""The SDK's device libraries: conda's, with one of them mended."""

import os
import re
import subprocess

from wavecc.toolchain.llvm_install import MAJOR

_SANITIZER = "asanrtl.bc"
_USED_LIST = re.compile(rb"^@llvm\.compiler\.used = .*", re.MULTILINE)
_PRIVATE_CAST = re.compile(rb"ptr addrspace\(5\) addrspacecast \((ptr @\w+) to [^)]+\)\)")


def copy_into(root: str, packages: str) -> None:
    source, folder = f"{packages}/lib/amdgcn/bitcode", f"{root}/amdgcn/bitcode"
    os.makedirs(folder)
    for name in os.listdir(source):
        mended = _mended(f"{source}/{name}", packages) if name == _SANITIZER else None
        with open(f"{source}/{name}", "rb") as original, open(f"{folder}/{name}", "wb") as copy:
            copy.write(mended or original.read())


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
