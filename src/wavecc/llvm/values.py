"""LLVM's values as Python objects. Each is its own address, and lives as long as its module."""

import functools
import os
from collections.abc import Iterable, Iterator
from ctypes import c_size_t, c_void_p
from enum import IntEnum

from wavecc.errors import Place
from wavecc.llvm.library import api, array, chain, sized, text_of
from wavecc.llvm.types import Space, Type

OF_FUNCTION = 0xFFFFFFFF  # LLVMAttributeFunctionIndex
_KERNELS = (91, 71, 76)  # the calling conventions of AMDGPU, NVPTX and SPIR
_SHADERS = (87, 88, 89, 90, 93, 95, 96, 104, 105)  # and those of AMDGPU's graphics
_HIDDEN = 1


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
    SWITCH = 3
    INVOKE = 5
    UNREACHABLE = 7
    ADD = 8
    SUBTRACT = 10
    UNSIGNED_DIVIDE = 14
    SIGNED_DIVIDE = 15
    UNSIGNED_REMAINDER = 17
    SIGNED_REMAINDER = 18
    SHIFT_LEFT = 20
    SHIFT_RIGHT = 21
    SIGNED_SHIFT_RIGHT = 22
    AND = 23
    OR = 24
    XOR = 25
    ALLOCA = 26
    LOAD = 27
    STORE = 28
    ELEMENT_POINTER = 29
    TRUNCATE = 30
    ZERO_EXTEND = 31
    SIGN_EXTEND = 32
    FLOAT_TO_UNSIGNED = 33
    FLOAT_TO_SIGNED = 34
    FLOAT_TRUNCATE = 37
    FLOAT_EXTEND = 38
    POINTER_TO_INTEGER = 39
    INTEGER_TO_POINTER = 40
    BIT_CAST = 41
    COMPARE_INTEGERS = 42
    PHI = 44
    CALL = 45
    SELECT = 46
    VARIABLE_ARGUMENT = 49
    EXTRACT_ELEMENT = 50
    INSERT_ELEMENT = 51
    SHUFFLE = 52
    EXTRACT_VALUE = 53
    FENCE = 55
    COMPARE_EXCHANGE = 56
    ATOMIC_UPDATE = 57
    ADDRESS_SPACE_CAST = 60
    FREEZE = 68


class Value(int):
    @property
    def name(self) -> str:
        return text_of(api.GetValueName2, self)

    @property
    def type(self) -> Type:
        return Type(api.TypeOf(self))

    def operand(self, index: int) -> "Value":
        return wrap(api.GetOperand(self, index))

    def operands(self) -> list["Value"]:
        return [self.operand(index) for index in range(api.GetNumOperands(self))]

    def users(self) -> Iterator["Value"]:
        """Yields the user of each use, the newest first."""
        for use in chain(api.GetFirstUse(self), api.GetNextUse, int):
            yield wrap(api.GetUser(use))

    @property
    def is_undefined(self) -> bool:
        return bool(api.IsUndef(self))

    @property
    def is_alloca(self) -> bool:
        return isinstance(self, Instruction) and self.opcode == Opcode.ALLOCA

    def replace_uses(self, other: "Value") -> None:
        api.ReplaceAllUsesWith(self, other)


class Argument(Value):
    pass


class InlineAssembly(Value):
    @property
    def text(self) -> str:
        return text_of(api.GetInlineAsmAsmString, self)


class Expression(Value):
    """A constant that is computed from others."""

    @property
    def opcode(self) -> int:
        return int(api.GetConstOpcode(self))


class Integer(Value):
    @property
    def value(self) -> int:
        return int(api.ConstIntGetZExtValue(self))


class Text(Value):
    """A constant array of bytes."""

    @property
    def value(self) -> str:
        return text_of(api.GetAsString, self).removesuffix("\0")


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

    @property
    def is_hidden(self) -> bool:
        return bool(api.GetVisibility(self) == _HIDDEN)

    def relink(self, linkage: Linkage) -> None:
        """Sets the linkage. A local symbol that becomes external is hidden from all but units."""
        was_local = self.is_local
        if isinstance(self, Function | Variable):  # the C API does not check
            api.SetComdat(self, None)
        api.SetLinkage(self, linkage)
        if was_local and not self.is_local:
            api.SetVisibility(self, _HIDDEN)

    @property
    def value_type(self) -> Type:
        return Type(api.GlobalGetValueType(self))

    @property
    def place(self) -> Place | None:
        if not (line := api.GetDebugLocLine(self)):
            return None
        return Place(_path(self, api.GetDebugLocDirectory, api.GetDebugLocFilename), line, 0)

    def tag(self, kind: str) -> int | None:
        """Returns the first number in its metadata of this kind."""
        nodes = self.attachments(kind)
        return _number_in(api.MetadataAsValue(self.type.context, nodes[-1])) if nodes else None

    def attachments(self, kind: str) -> list[int]:
        count, wanted = c_size_t(), _kind_of_metadata(self, kind)
        entries = api.GlobalCopyAllMetadata(self, count)
        places = (
            at
            for at in range(count.value)
            if api.ValueMetadataEntriesGetKind(entries, at) == wanted
        )
        nodes = [api.ValueMetadataEntriesGetMetadata(entries, at) for at in places]
        api.DisposeValueMetadataEntries(entries)
        return nodes

    def attach(self, kind: str, node: int) -> None:
        api.GlobalAddMetadata(self, _kind_of_metadata(self, kind), node)

    def set_tag(self, kind: str, *numbers: int) -> None:
        api.GlobalSetMetadata(self, _kind_of_metadata(self, kind), _node_of(self, numbers))

    def drop_tag(self, kind: str) -> None:
        api.GlobalEraseMetadata(self, _kind_of_metadata(self, kind))

    def rename(self, name: str) -> None:
        api.SetValueName2(self, *sized(name))


class Alias(Global):
    @property
    def target(self) -> Value:
        return wrap(api.AliasGetAliasee(self))


class Variable(Global):
    @property
    def initialiser(self) -> Value | None:
        return wrap(address) if (address := api.GetInitializer(self)) else None

    @property
    def is_in_lds(self) -> bool:
        return self.type.address_space == Space.LDS

    @property
    def is_constant(self) -> bool:
        """Returns whether nothing can write it, not even the host."""
        return bool(api.IsGlobalConstant(self)) and not api.IsExternallyInitialized(self)

    @property
    def alignment(self) -> int:
        layout = api.GetModuleDataLayout(api.GetGlobalParent(self))
        return int(api.GetAlignment(self) or api.ABIAlignmentOfType(layout, self.value_type))

    @property
    def address_matters(self) -> bool:
        return not api.GetUnnamedAddress(self)

    @property
    def section(self) -> bytes:
        return api.GetSection(self) or b""

    def printed_initialiser(self) -> bytes:
        return api.take_bytes(api.PrintValueToString(api.GetInitializer(self)))

    def initialise(self, value: Value | None) -> None:
        api.SetInitializer(self, value)

    def drop_definition(self) -> None:
        self.initialise(None)
        self.relink(Linkage.EXTERNAL)


class Function(Global):
    @property
    def is_kernel(self) -> bool:
        return api.GetFunctionCallConv(self) in _KERNELS

    @property
    def is_shader(self) -> bool:
        return api.GetFunctionCallConv(self) in _SHADERS

    @property
    def intrinsic(self) -> str:
        """Returns its name as one of LLVM's intrinsics, without the types, or else nothing."""
        number = api.GetIntrinsicID(self)
        return text_of(api.IntrinsicGetName, number) if number else ""

    def parameter_type(self, index: int, flag: str) -> Type | None:
        """Returns the type in an attribute such as `byref`."""
        attribute = api.GetEnumAttributeAtIndex(self, index + 1, attribute_kind(flag))
        return Type(api.GetTypeAttributeValue(attribute)) if attribute else None

    def parameters(self) -> list[Argument]:
        return [Argument(api.GetParam(self, index)) for index in range(api.CountParams(self))]

    def blocks(self) -> Iterator["Block"]:
        return chain(api.GetFirstBasicBlock(self), api.GetNextBasicBlock, Block)

    def instructions(self) -> Iterator["Instruction"]:
        for block in self.blocks():
            yield from block.instructions()

    def calls(self) -> Iterator["Instruction"]:
        """Returns the calls that it makes."""
        return (call for call in self.instructions() if call.is_call)

    def call_sites(self) -> Iterator["Instruction"]:
        """Yields the direct calls of it, the newest first."""
        for user in self.users():
            if isinstance(user, Instruction) and user.is_call and user.callee == self:
                yield user

    def attribute(self, key: str) -> str | None:
        attribute = api.GetStringAttributeAtIndex(self, OF_FUNCTION, *sized(key))
        return text_of(api.GetStringAttributeValue, attribute) if attribute else None

    def set_attribute(self, key: str, value: object) -> None:
        api.AddAttributeAtIndex(self, OF_FUNCTION, _attribute(self, key, value))

    def remove_attribute(self, key: str) -> None:
        api.RemoveStringAttributeAtIndex(self, OF_FUNCTION, *sized(key))

    def attributes(self, with_flags: Iterable[str]) -> tuple[int, ...]:
        """Returns the string attributes, and these flags. Equal ones have the same address."""
        every = (c_void_p * api.GetAttributeCountAtIndex(self, OF_FUNCTION))()
        api.GetAttributesAtIndex(self, OF_FUNCTION, every)
        kinds = map(attribute_kind, with_flags)
        flags = (api.GetEnumAttributeAtIndex(self, OF_FUNCTION, kind) for kind in kinds)
        return (*filter(api.IsStringAttribute, every), *filter(None, flags))

    def add_attributes(self, attributes: Iterable[int]) -> None:
        for attribute in attributes:
            api.AddAttributeAtIndex(self, OF_FUNCTION, attribute)

    def has_flag(self, name: str) -> bool:
        return bool(api.GetEnumAttributeAtIndex(self, OF_FUNCTION, attribute_kind(name)))

    def add_flag(self, name: str) -> None:
        flag = api.CreateEnumAttribute(self.type.context, attribute_kind(name), 0)
        api.AddAttributeAtIndex(self, OF_FUNCTION, flag)

    def remove_flag(self, name: str) -> None:
        api.RemoveEnumAttributeAtIndex(self, OF_FUNCTION, attribute_kind(name))

    def drop_definition(self) -> None:
        api.cxx.delete_body(self)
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
        return next(self.places(), None)

    def places(self) -> Iterator[Place]:
        """Yields its own place, then that of each call through which it was inlined."""
        for frame in chain(api.InstructionGetDebugLoc(self), api.DILocationGetInlinedAt, int):
            file = api.DIScopeGetFile(api.DILocationGetScope(frame))
            if file and (line := api.DILocationGetLine(frame)):
                path = _path(file, api.DIFileGetDirectory, api.DIFileGetFilename)
                yield Place(path, line, api.DILocationGetColumn(frame))

    @property
    def following(self) -> "Instruction":
        return Instruction(api.GetNextInstruction(self))

    @property
    def is_volatile(self) -> bool:
        return bool(api.GetVolatile(self))

    def set_operand(self, index: int, value: Value) -> None:
        api.SetOperand(self, index, value)

    def replace(self, result: Value | None) -> None:
        if result:
            self.replace_uses(result)
        self.erase()

    def has_metadata(self, kind: str) -> bool:
        return bool(api.GetMetadata(self, _kind_of_metadata(self, kind)))

    def tag(self, kind: str) -> int | None:
        """Returns the number in its metadata of this kind."""
        return _number_in(api.GetMetadata(self, _kind_of_metadata(self, kind)))

    def set_tag(self, kind: str, number: int) -> None:
        node = api.MetadataAsValue(self.type.context, _node_of(self, [number]))
        api.SetMetadata(self, _kind_of_metadata(self, kind), node)

    def earlier(self) -> Iterator["Instruction"]:
        """Returns the instructions before it in its block, the nearest first."""
        return chain(api.GetPreviousInstruction(self), api.GetPreviousInstruction, Instruction)

    def erase(self) -> None:
        api.InstructionEraseFromParent(self)

    @property
    def allocated_type(self) -> Type:
        return Type(api.GetAllocatedType(self))

    @property
    def callee(self) -> Value:
        return wrap(api.GetCalledValue(self))

    @property
    def signature(self) -> Type:
        return Type(api.GetCalledFunctionType(self))

    def set_callee(self, callee: Function) -> None:
        self.set_operand(api.GetNumOperands(self) - 1, callee)

    @property
    def argument_count(self) -> int:
        return int(api.GetNumArgOperands(self))

    def arguments(self) -> list[Value]:
        return [self.operand(index) for index in range(self.argument_count)]

    def set_attribute(self, key: str, value: object) -> None:
        api.AddCallSiteAttribute(self, OF_FUNCTION, _attribute(self, key, value))

    def remove_attribute(self, key: str) -> None:
        api.RemoveCallSiteStringAttribute(self, OF_FUNCTION, *sized(key))

    def remove_flag(self, name: str) -> None:
        api.RemoveCallSiteEnumAttribute(self, OF_FUNCTION, attribute_kind(name))


_SEE_THROUGH = (Opcode.ELEMENT_POINTER, Opcode.BIT_CAST, Opcode.ADDRESS_SPACE_CAST)
_CALLS = (int(Opcode.CALL), int(Opcode.INVOKE))
_CLASSES: dict[str, type[Value]] = {
    "Instruction": Instruction,
    "Argument": Argument,
    "BasicBlock": Block,
    "Function": Function,
    "GlobalAlias": Alias,
    "GlobalVariable": Variable,
    "ConstantExpr": Expression,
    "ConstantDataArray": Text,
    "ConstantInt": Integer,
    "InlineAsm": InlineAssembly,
}
_BY_KIND: dict[int, type[Value]] = {}  # learned, as releases renumber LLVMValueKind


def constant(kind: Type, number: int) -> Integer:
    return Integer(api.ConstInt(kind, number % 2**64, number < 0))


def poison(kind: Type) -> Value:
    return Value(api.GetPoison(kind))


def origin(pointer: Value) -> Value:
    """Returns what a pointer is made from by offsets and casts."""
    seen = set()  # in unreachable code a value may be made from itself
    while isinstance(pointer, Instruction | Expression) and pointer not in seen:
        if pointer.opcode not in _SEE_THROUGH:
            break
        seen.add(pointer)
        pointer = pointer.operand(0)
    return pointer


def wrap(address: int) -> Value:
    if (kind := api.GetValueKind(address)) not in _BY_KIND:
        fitting = (cls for name, cls in _CLASSES.items() if getattr(api, f"IsA{name}")(address))
        _BY_KIND[kind] = next(fitting, Value)
    return _BY_KIND[kind](address)


def _path(owner: int, get_folder: object, get_name: object) -> str:
    folder, name = text_of(get_folder, owner), text_of(get_name, owner)
    return name if folder in ("", ".", os.getcwd()) else os.path.join(folder, name)


def _kind_of_metadata(owner: Value, name: str) -> int:
    return int(api.GetMDKindIDInContext(owner.type.context, *sized(name)))


def _node_of(owner: Value, numbers: Iterable[int]) -> int:
    parts = array(api.ValueAsMetadata(constant(owner.type.integer(32), n)) for n in numbers)
    return int(api.MDNodeInContext2(owner.type.context, parts, len(parts)))


def _number_in(node: int | None) -> int | None:
    return Integer(api.GetOperand(node, 0)).value if node else None


@functools.cache
def attribute_kind(name: str) -> int:
    return int(api.GetEnumAttributeKindForName(*sized(name)))


def _attribute(owner: Value, key: str, value: object) -> int:
    return int(api.CreateStringAttribute(owner.type.context, *sized(key), *sized(str(value))))
