"""LLVM's types. Each is its own address, so equal types are equal numbers."""

from ctypes import c_void_p
from enum import IntEnum

from wavecc.llvm.library import api

_VOID, _HALF, _FLOAT, _DOUBLE, _INTEGER = 0, 1, 2, 3, 8  # LLVMTypeKind
_STRUCT, _ARRAY, _POINTER, _VECTOR = 10, 11, 12, 13


class Space(IntEnum):
    """AMDGPU's address spaces."""

    GENERIC = 0
    GLOBAL = 1
    LDS = 3
    CONSTANT = 4
    PRIVATE = 5


class Type(int):
    @property
    def context(self) -> int:
        return int(api.GetTypeContext(self))

    @property
    def text(self) -> str:
        return api.take_message(api.PrintTypeToString(self)).partition(" = type ")[0]

    @property
    def is_void(self) -> bool:
        return bool(api.GetTypeKind(self) == _VOID)

    @property
    def is_integer(self) -> bool:
        return bool(api.GetTypeKind(self) == _INTEGER)

    @property
    def is_float(self) -> bool:
        return api.GetTypeKind(self) in (_HALF, _FLOAT, _DOUBLE)

    @property
    def is_aggregate(self) -> bool:
        return api.GetTypeKind(self) in (_STRUCT, _ARRAY)

    @property
    def is_pointer(self) -> bool:
        return bool(api.GetTypeKind(self) == _POINTER)

    @property
    def is_vector(self) -> bool:
        return bool(api.GetTypeKind(self) == _VECTOR)

    @property
    def length(self) -> int:
        """Returns the length of a vector, or 1 for any other type."""
        return int(api.GetVectorSize(self)) if self.is_vector else 1

    @property
    def fields(self) -> int:
        """Returns the length of a struct or an array, or 1 for any other type."""
        if api.GetTypeKind(self) == _STRUCT:
            return len(self.parts())
        return int(api.GetArrayLength2(self)) if self.is_aggregate else 1

    @property
    def address_space(self) -> int:
        return int(api.GetPointerAddressSpace(self))

    @property
    def is_unnamed_struct(self) -> bool:
        """Returns whether it is a struct with an identity of its own, but no name."""
        is_struct = api.GetTypeKind(self) == _STRUCT
        return is_struct and not api.IsLiteralStruct(self) and not api.GetStructName(self)

    def parts(self) -> list["Type"]:
        addresses = (c_void_p * api.GetNumContainedTypes(self))()
        api.GetSubtypes(self, addresses)
        return list(map(Type, addresses))

    def integer(self, bits: int) -> "Type":
        """Returns an integer type of the same context."""
        return Type(api.IntTypeInContext(self.context, bits))

    def array(self, length: int) -> "Type":
        return Type(api.ArrayType2(self, length))

    def shaped_like(self, other: "Type") -> "Type":
        return Type(api.VectorType(self, other.length)) if other.is_vector else self
