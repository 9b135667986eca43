"""Readable names for mangled symbols."""

import contextlib
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping

from wavecc.errors import WaveccError
from wavecc.toolchain import llvm_install

# A short symbol can stand for a name of any length, so the demangler is held to these.
_MAX_GROWTH, _MAX_MEMORY, _MAX_CPU_SECONDS = 200, 1 << 28, 20


def readable(batches: Iterable[Iterable[str]], environ: Mapping[str, str]) -> dict[str, str]:
    """Each symbol's name. One batch is demangled while the caller makes the next.

    If there is no program to demangle them, or it fails, they stand for themselves.
    """
    if not (program := _demangler(environ)):
        return {symbol: symbol for batch in batches for symbol in batch}
    names: dict[str, str] = {}
    mangled: list[str] = []
    allowance = 1 << 20
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [program], bufsize=0, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL
        ) as child:
            for batch in batches:
                new = {symbol: symbol for symbol in batch if symbol not in names}
                names |= new
                wanted = [each for each in new if each.startswith("_Z") and each.isprintable()]
                mangled += wanted
                lines = "\n".join([*wanted, ""]).encode()
                allowance += _MAX_GROWTH * len(lines)
                _feed(child, lines, allowance)
        output.seek(0)
        demangled = output.read().decode(errors="replace").splitlines()
    if child.returncode == 0 and len(demangled) == len(mangled):
        names.update(zip(mangled, demangled, strict=True))
    return names


def _demangler(environ: Mapping[str, str]) -> str | None:
    try:
        ours = llvm_install.find(environ).tool("llvm-cxxfilt")
    except WaveccError:
        ours = None
    return ours or shutil.which("llvm-cxxfilt") or shutil.which("c++filt")


def _feed(child: "subprocess.Popen[bytes]", lines: bytes, allowance: int) -> None:
    limits = {
        resource.RLIMIT_FSIZE: allowance,
        resource.RLIMIT_DATA: _MAX_MEMORY,
        resource.RLIMIT_CPU: _MAX_CPU_SECONDS,
        resource.RLIMIT_CORE: 0,
    }
    with contextlib.suppress(BrokenPipeError, ProcessLookupError):  # its status will tell
        for kind, limit in limits.items():
            hard = resource.getrlimit(kind)[1]
            resource.prlimit(child.pid, kind, (limit if hard < 0 else min(limit, hard), hard))
        if child.stdin:
            child.stdin.write(lines)
