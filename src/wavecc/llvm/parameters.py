"""What the attributes of a parameter say about its value."""

import ctypes
import struct

from wavecc.llvm.library import api
from wavecc.llvm.values import Function, attribute_kind

Range = tuple[int, int]  # unsigned, from the first up to the second, and it may wrap

_CONSTANT_RANGE = struct.Struct("<QI4xQI")  # two APInts, as each is up to 64 bits


def range_of(function: Function, index: int) -> Range | None:
    if not (attribute := _attribute(function, index, "range")):
        return None
    address = api.getRange(ctypes.c_void_p(attribute))
    lower, bits, upper, _ = _CONSTANT_RANGE.unpack(ctypes.string_at(address, _CONSTANT_RANGE.size))
    return (lower, upper) if bits <= 64 else None


def set_range(function: Function, index: int, bits: int, known: Range) -> None:
    lower, upper = (ctypes.byref(ctypes.c_uint64(end)) for end in known)
    context, kind = function.type.context, attribute_kind("range")
    made = api.CreateConstantRangeAttribute(context, kind, bits, lower, upper)
    api.AddAttributeAtIndex(function, index + 1, made)


def is_never_null(function: Function, index: int) -> bool:
    return bool(_attribute(function, index, "nonnull"))


def set_never_null(function: Function, index: int) -> None:
    made = api.CreateEnumAttribute(function.type.context, attribute_kind("nonnull"), 0)
    api.AddAttributeAtIndex(function, index + 1, made)


def _attribute(function: Function, index: int, name: str) -> int | None:
    return api.GetEnumAttributeAtIndex(function, index + 1, attribute_kind(name)) or None
