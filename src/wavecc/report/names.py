"""Readable names for mangled symbols."""

import functools
import re
import resource
import shutil
import string
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence

from wavecc import system
from wavecc.binary import name_length
from wavecc.binary.kernel_names import Matcher
from wavecc.errors import WaveccError
from wavecc.toolchain import llvm_install

# A short symbol can stand for a name of any length, so the demangler is held to these.
_MAX_MEMORY, _MAX_CPU_SECONDS = 1 << 25, 20
_SLACK = 4  # on the size of its output, as some names are written only to be found too long
_STAND_IN = re.compile(r"\$+[A-Za-z]")
_matcher = functools.cache(Matcher)


def readable(symbols: Iterable[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Returns each symbol's name. It stands for itself if that is too long, or if no program
    can demangle it."""
    names = {symbol: symbol for symbol in symbols}
    mangled = [symbol for symbol in names if symbol.startswith("_Z") and symbol.isprintable()]
    program = _demangler(environ) if mangled else None
    if not program:
        return names
    # Measuring takes longer than demangling, so it is left for when that has failed.
    affordable = filter(name_length.is_affordable, mangled)
    demangled = _run(program, mangled) or _run(program, [*affordable])
    for symbol, name in demangled.items():
        if len(name) <= name_length.limit(symbol):
            names[symbol] = name
    return names


def matches(symbol: str, name: str, globs: Sequence[str] | None) -> bool:
    """Returns whether any glob matches the kernel. No globs match all."""
    return not globs or bool(_matcher(tuple(globs)).matching(symbol, name))


def in_natural_order(name: str) -> list[str]:
    """Returns a key by which 16 comes before 104."""
    parts = re.split(r"(\d+)", name.removeprefix("void "))
    return [f"{len(part):09}{part}" if part.isdigit() else part for part in parts]


def _demangler(environ: Mapping[str, str]) -> str | None:
    try:
        ours = llvm_install.find(environ).tool("llvm-cxxfilt")
    except WaveccError:
        ours = None
    return ours or shutil.which("llvm-cxxfilt") or shutil.which("c++filt")


def _run(program: str, symbols: Sequence[str]) -> dict[str, str]:
    """Returns no names if the program fails."""
    limits = {
        resource.RLIMIT_FSIZE: _SLACK * sum(map(name_length.limit, symbols)) + (1 << 20),
        resource.RLIMIT_DATA: _MAX_MEMORY,
        resource.RLIMIT_CPU: _MAX_CPU_SECONDS,
        resource.RLIMIT_CORE: 0,
    }
    stand_ins = {symbol: _stand_ins(symbol) for symbol in symbols if not symbol.isascii()}
    asked = [x.translate(str.maketrans(stand_ins[x])) if x in stand_ins else x for x in symbols]
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL
        ) as child:
            for kind, limit in limits.items():  # it has read nothing yet
                hard = resource.getrlimit(kind)[1]
                soft = limit if hard < 0 else min(limit, hard)
                system.set_limit(child.pid, kind, soft, hard)
            child.communicate("\n".join([*asked, ""]).encode())
        if child.returncode:
            return {}
        output.seek(0)
        names = output.read().decode(errors="replace").splitlines()
    if len(names) != len(symbols):
        return {}
    demangled = dict(zip(symbols, names, strict=True))
    for symbol, of_letters in stand_ins.items():
        for letter, stand_in in of_letters.items():
            demangled[symbol] = demangled[symbol].replace(stand_in, letter)
    return demangled


def _stand_ins(symbol: str) -> dict[str, str]:
    """The program ends a symbol at a letter outside ASCII, so each gives way to as many bytes."""
    letters = sorted({letter for letter in symbol if not letter.isascii()})
    if _STAND_IN.search(symbol) or len(letters) > len(string.ascii_letters):
        return {}
    pairs = zip(letters, string.ascii_letters, strict=False)
    return {letter: mark.rjust(len(letter.encode()), "$") for letter, mark in pairs}
