"""LLVM's demangler, for symbols that clang has just made."""

import ctypes
import os

from wavecc.llvm.library import api
from wavecc.llvm.marshalling import sized

_free = ctypes.CDLL(None).free


def demangle(symbol: str, with_signature: bool = True) -> str:
    """With no signature, a function loses its result and parameters, but not its `<arguments>`."""
    text, size = sized(symbol)
    found = api.itaniumDemangle(size, text, with_signature) if symbol.startswith("_Z") else None
    if not found:
        return symbol
    name = os.fsdecode(ctypes.string_at(found))
    _free(ctypes.c_void_p(found))
    return name
