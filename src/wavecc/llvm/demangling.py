"""LLVM's demangler, for symbols that clang has just made."""

from wavecc.binary import kernel_names, name_length
from wavecc.llvm.library import api, sized
from wavecc.llvm.values import Function


def demangle(symbol: str) -> str:
    """Returns the whole name, or the symbol if that name is too long to show."""
    return _demangled(symbol, with_signature=True) or symbol


def readable(function: Function | str) -> str:
    """Returns a function's name less its result and parameters, but with its `<arguments>`."""
    symbol = function if isinstance(function, str) else function.name
    return _demangled(symbol, with_signature=False) or kernel_names.abbreviated(symbol)


def _demangled(symbol: str, with_signature: bool) -> str | None:
    if not symbol.startswith("_Z") or not name_length.is_affordable(symbol):
        return None
    name = api.cxx.demangle(sized(symbol)[0], with_signature)
    return name if name and len(name) <= name_length.limit(symbol) else None
