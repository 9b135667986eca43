"""Readable names for mangled symbols."""

import shutil
import subprocess
from collections.abc import Iterable


def readable(symbols: Iterable[str], demangler: str | None) -> dict[str, str]:
    """Each symbol's name. With no program to demangle them, they stand for themselves."""
    names = {symbol: symbol for symbol in symbols}
    mangled = [symbol for symbol in names if symbol.startswith("_Z") and symbol.isprintable()]
    program = demangler or shutil.which("c++filt")
    if mangled and program:
        lines = "\n".join(mangled) + "\n"
        done = subprocess.run([program], input=lines, capture_output=True, text=True, check=False)
        if len(demangled := done.stdout.splitlines()) == len(mangled):
            names.update(zip(mangled, demangled, strict=True))
    return names
