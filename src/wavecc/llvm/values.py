"""LLVM's values as Python objects. Each is its own address, and lives as long as its module."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from ctypes import c_size_t, c_uint, c_void_p
from enum import IntEnum
from typing import NamedTuple, TypeVar

from wavecc.llvm.library import api

T = TypeVar("T", bound=int)

_OF_FUNCTION = 0xFFFFFFFF  # LLVMAttributeFunctionIndex
_AMDGPU_KERNEL = 91  # a calling convention
_HIDDEN = 1
_free = ctypes.CDLL(None).free


class Linkage(IntEnum):
    EXTERNAL = 0
    AVAILABLE_EXTERNALLY = 1
    LINK_ONCE = 2
    LINK_ONCE_ODR = 3
    WEAK = 5
    WEAK_ODR = 6
    APPENDING = 7
    INTERNAL = 8
    PRIVATE = 9


class Opcode(IntEnum):
    RETURN = 1
    INVOKE = 5
    UNREACHABLE = 7
    ALLOCA = 26
    ELEMENT_POINTER = 29
    BIT_CAST = 41
    CALL = 45
    EXTRACT_ELEMENT = 50
    ADDRESS_SPACE_CAST = 60


class Type(int):
    @property
    def is_pointer(self) -> bool:
        return bool(api.GetTypeKind(self) == 12)

    @property
    def is_vector(self) -> bool:
        return bool(api.GetTypeKind(self) == 13)

    def poison(self) -> "Value":
        return Value(api.GetPoison(self))

    @property
    def address_space(self) -> int:
        return int(api.GetPointerAddressSpace(self))


class Place(NamedTuple):
    file: str
    line: int
    column: int


class Value(int):
    @property
    def name(self) -> str:
        size = c_size_t()
        return _text(api.GetValueName2(self, size), size)

    @property
    def type(self) -> Type:
        return Type(api.TypeOf(self))

    def operand(self, index: int) -> "Value":
        return wrap(api.GetOperand(self, index))

    def operands(self) -> list["Value"]:
        return [self.operand(index) for index in range(api.GetNumOperands(self))]

    def users(self) -> Iterator["Value"]:
        """One for each use, the newest first."""
        for use in chain(api.GetFirstUse(self), api.GetNextUse, int):
            yield wrap(api.GetUser(use))

    def replace_uses(self, other: "Value") -> None:
        api.ReplaceAllUsesWith(self, other)


class Argument(Value):
    pass


class InlineAssembly(Value):
    pass


class Integer(Value):
    @property
    def value(self) -> int:
        return int(api.ConstIntGetZExtValue(self))


class Text(Value):
    """A constant array of bytes."""

    @property
    def value(self) -> str:
        size = c_size_t()
        return _text(api.GetAsString(self, size), size).removesuffix("\0")


class Global(Value):
    @property
    def is_defined(self) -> bool:
        return not api.IsDeclaration(self)

    @property
    def linkage(self) -> int:
        return int(api.GetLinkage(self))

    @property
    def is_local(self) -> bool:
        return self.linkage in (Linkage.INTERNAL, Linkage.PRIVATE)

    def relink(self, linkage: Linkage) -> None:
        """A local symbol that becomes external is hidden: only the code object's parts see it."""
        was_local = self.is_local
        if isinstance(self, Function | Variable):  # the C API does not check
            api.SetComdat(self, None)
        api.SetLinkage(self, linkage)
        if was_local and not self.is_local:
            api.SetVisibility(self, _HIDDEN)

    def rename(self, name: str) -> None:
        api.SetValueName2(self, *_sized(name))


class Alias(Global):
    @property
    def target(self) -> Value:
        return wrap(api.AliasGetAliasee(self))


class Variable(Global):
    @property
    def initialiser(self) -> Value | None:
        return wrap(found) if (found := api.GetInitializer(self)) else None

    @property
    def is_constant(self) -> bool:
        """For the host too."""
        return bool(api.IsGlobalConstant(self)) and not api.IsExternallyInitialized(self)

    @property
    def address_matters(self) -> bool:
        return not api.GetUnnamedAddress(self)

    def drop_definition(self) -> None:
        api.SetInitializer(self, None)
        self.relink(Linkage.EXTERNAL)


class Function(Global):
    @property
    def is_kernel(self) -> bool:
        return bool(api.GetFunctionCallConv(self) == _AMDGPU_KERNEL)

    def parameters(self) -> list[Argument]:
        return [Argument(api.GetParam(self, index)) for index in range(api.CountParams(self))]

    def blocks(self) -> Iterator["Block"]:
        return chain(api.GetFirstBasicBlock(self), api.GetNextBasicBlock, Block)

    def instructions(self) -> Iterator["Instruction"]:
        for block in self.blocks():
            yield from block.instructions()

    def calls(self) -> Iterator["Instruction"]:
        """Those that it makes."""
        return (each for each in self.instructions() if each.is_call)

    def call_sites(self) -> Iterator["Instruction"]:
        """The direct calls of it, the newest first."""
        for user in self.users():
            if isinstance(user, Instruction) and user.is_call and user.callee == self:
                yield user

    def attribute(self, key: str) -> str | None:
        found, size = api.GetStringAttributeAtIndex(self, _OF_FUNCTION, *_sized(key)), c_uint()
        return _text(api.GetStringAttributeValue(found, size), size) if found else None

    def set_attribute(self, key: str, value: object) -> None:
        api.AddAttributeAtIndex(self, _OF_FUNCTION, _attribute(self, key, value))

    def attributes(self, with_flags: Iterable[str]) -> tuple[int, ...]:
        """Those that have a key and a value. Equal ones have the same address."""
        found = (c_void_p * api.GetAttributeCountAtIndex(self, _OF_FUNCTION))()
        api.GetAttributesAtIndex(self, _OF_FUNCTION, found)
        flags = (api.GetEnumAttributeAtIndex(self, _OF_FUNCTION, _flag(f)) for f in with_flags)
        return (*filter(api.IsStringAttribute, found), *filter(None, flags))

    def add_attributes(self, attributes: Iterable[int]) -> None:
        for each in attributes:
            api.AddAttributeAtIndex(self, _OF_FUNCTION, each)

    def has_flag(self, name: str) -> bool:
        return bool(api.GetEnumAttributeAtIndex(self, _OF_FUNCTION, _flag(name)))

    def add_flag(self, name: str) -> None:
        flag = api.CreateEnumAttribute(api.GetTypeContext(self.type), _flag(name), 0)
        api.AddAttributeAtIndex(self, _OF_FUNCTION, flag)

    def remove_flag(self, name: str) -> None:
        api.RemoveEnumAttributeAtIndex(self, _OF_FUNCTION, _flag(name))

    def drop_definition(self) -> None:
        api.deleteBody(self, False)
        self.relink(Linkage.EXTERNAL)


class Block(Value):
    @property
    def function(self) -> Function:
        return Function(api.GetBasicBlockParent(self))

    @property
    def terminator(self) -> "Instruction":
        return Instruction(api.GetBasicBlockTerminator(self))

    @property
    def branches(self) -> bool:
        return bool(api.GetNumSuccessors(self.terminator) > 1)

    def successors(self) -> list["Block"]:
        end = self.terminator
        return [Block(api.GetSuccessor(end, index)) for index in range(api.GetNumSuccessors(end))]

    def predecessors(self) -> list["Block"]:
        return [user.block for user in self.users() if isinstance(user, Instruction)]

    def instructions(self) -> Iterator["Instruction"]:
        return chain(api.GetFirstInstruction(self), api.GetNextInstruction, Instruction)


class Instruction(Value):
    @property
    def opcode(self) -> int:
        return int(api.GetInstructionOpcode(self))

    @property
    def is_call(self) -> bool:
        return api.GetInstructionOpcode(self) in _CALLS

    @property
    def block(self) -> Block:
        return Block(api.GetInstructionParent(self))

    @property
    def function(self) -> Function:
        return Function(api.GetBasicBlockParent(api.GetInstructionParent(self)))

    @property
    def place(self) -> Place | None:
        size = c_uint()
        file = _text(api.GetDebugLocFilename(self, size), size)
        folder = _text(api.GetDebugLocDirectory(self, size), size)
        path = file if folder in ("", ".", os.getcwd()) else os.path.join(folder, file)
        line = api.GetDebugLocLine(self)
        return Place(path, line, api.GetDebugLocColumn(self)) if line else None

    def earlier(self) -> Iterator["Instruction"]:
        """Those before it in its block, the nearest first."""
        return chain(api.GetPreviousInstruction(self), api.GetPreviousInstruction, Instruction)

    def erase(self) -> None:
        api.InstructionEraseFromParent(self)

    @property
    def allocated_type(self) -> Type:
        return Type(api.GetAllocatedType(self))

    @property
    def callee(self) -> Value:
        return wrap(api.GetCalledValue(self))

    def arguments(self) -> list[Value]:
        return [self.operand(index) for index in range(api.GetNumArgOperands(self))]

    def set_attribute(self, key: str, value: object) -> None:
        api.AddCallSiteAttribute(self, _OF_FUNCTION, _attribute(self, key, value))

    def remove_attribute(self, key: str) -> None:
        api.RemoveCallSiteStringAttribute(self, _OF_FUNCTION, *_sized(key))


_CALLS = (int(Opcode.CALL), int(Opcode.INVOKE))
# By LLVMValueKind.
_CLASSES: dict[int, type[Value]] = {
    0: Argument,
    1: Block,
    5: Function,
    6: Alias,
    8: Variable,
    16: Text,
    18: Integer,
    23: InlineAssembly,
    24: Instruction,
}


def wrap(address: int) -> Value:
    return _CLASSES.get(api.GetValueKind(address), Value)(address)


def chain(
    first: int | None, following: Callable[[int], int | None], kind: Callable[[int], T]
) -> Iterator[T]:
    while first:
        yield kind(first)
        first = following(first)


def array(values: Iterable[int]) -> "ctypes.Array[c_void_p]":
    items = list(values)
    return (c_void_p * len(items))(*items)


def demangle(symbol: str, with_signature: bool = True) -> str:
    """With no signature, a function loses its result and parameters, but not its `<arguments>`."""
    text, size = _sized(symbol)
    found = api.itaniumDemangle(size, text, with_signature) if symbol.startswith("_Z") else None
    if not found:
        return symbol
    name = os.fsdecode(ctypes.string_at(found))
    _free(c_void_p(found))
    return name


def _text(address: int | None, size: c_size_t | c_uint) -> str:
    return os.fsdecode(ctypes.string_at(address, size.value)) if address else ""


def _sized(text: str) -> tuple[bytes, int]:
    encoded = os.fsencode(text)
    return encoded, len(encoded)


@functools.cache
def _flag(name: str) -> int:
    return int(api.GetEnumAttributeKindForName(*_sized(name)))


def _attribute(owner: Value, key: str, value: object) -> int:
    context = api.GetTypeContext(owner.type)
    return int(api.CreateStringAttribute(context, *_sized(key), *_sized(str(value))))
