"""Readable names for mangled symbols."""

import fnmatch
import re
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence

from wavecc.errors import WaveccError
from wavecc.execute import system_calls
from wavecc.toolchain import llvm_install

# A short symbol can stand for a name of any length, so the demangler is held to these.
_MAX_GROWTH, _MAX_MEMORY, _MAX_CPU_SECONDS = 200, 1 << 28, 20


def readable(symbols: Iterable[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Each symbol's name. With no program to demangle them, they stand for themselves."""
    names = {symbol: symbol for symbol in symbols}
    mangled = [symbol for symbol in names if symbol.startswith("_Z") and symbol.isprintable()]
    if mangled and (program := _demangler(environ)):
        demangled = _run(program, "\n".join([*mangled, ""]).encode())
        if len(demangled) == len(mangled):
            names.update(zip(mangled, demangled, strict=True))
    return names


def matches(symbol: str, name: str, globs: Sequence[str] | None) -> bool:
    """No globs match all. People name a kernel without its result, namespace and parameters."""
    head = re.split(r"[<(]", name.replace("(anonymous namespace)::", ""), maxsplit=1)[0]
    bare = head.removeprefix("void ")
    forms = (symbol, name, name.removeprefix("void "), bare, bare.rpartition("::")[2])
    return not globs or any(x == g or fnmatch.fnmatchcase(x, g) for g in globs for x in forms)


def _demangler(environ: Mapping[str, str]) -> str | None:
    try:
        ours = llvm_install.find(environ).tool("llvm-cxxfilt")
    except WaveccError:
        ours = None
    return ours or shutil.which("llvm-cxxfilt") or shutil.which("c++filt")


def _run(program: str, lines: bytes) -> list[str]:
    limits = {
        resource.RLIMIT_FSIZE: _MAX_GROWTH * len(lines) + (1 << 20),
        resource.RLIMIT_DATA: _MAX_MEMORY,
        resource.RLIMIT_CPU: _MAX_CPU_SECONDS,
        resource.RLIMIT_CORE: 0,
    }
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL
        ) as child:
            for kind, limit in limits.items():  # it has read nothing yet
                hard = resource.getrlimit(kind)[1]
                soft = limit if hard < 0 else min(limit, hard)
                system_calls.set_limit(child.pid, kind, soft, hard)
            child.communicate(lines)
        output.seek(0)
        return [] if child.returncode else output.read().decode(errors="replace").splitlines()
