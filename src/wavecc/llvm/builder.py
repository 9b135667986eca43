"""Writing new functions and instructions."""

import os
from collections.abc import Iterable, Sequence
from typing import Self

from wavecc.llvm import values
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api, array, sized
from wavecc.llvm.types import Type
from wavecc.llvm.values import Block, Function, Instruction, Linkage, Opcode, Value, Variable

EQUAL, UNEQUAL = 32, 33  # LLVMIntPredicate; those below it compare floats


class Builder:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._context = context = module.context.handle
        if api.version.builds_for_module:
            self._handle = api.CreateBuilderForModule(module.handle)
        else:
            self._handle = api.CreateBuilderInContext(context)
        self.void = Type(api.VoidTypeInContext(context))
        self.float = Type(api.FloatTypeInContext(context))
        self.i1, self.i32, self.i64 = map(self.void.integer, (1, 32, 64))
        self.pointer = self.pointer_into(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        api.DisposeBuilder(self._handle)

    def pointer_into(self, space: int) -> Type:
        return Type(api.PointerTypeInContext(self._context, space))

    def word(self, number: int) -> Value:
        return values.constant(self.i32, number)

    def long(self, number: int) -> Value:
        return values.constant(self.i64, number)

    def declare(self, name: str, result: Type, parameters: Iterable[Type]) -> Function:
        """Declares a function. A name that is taken gets a suffix."""
        types = array(parameters)
        signature = api.FunctionType(result, types, len(types), False)
        return Function(api.AddFunction(self.module.handle, name.encode(), signature))

    def variable(
        self, name: str, kind: Type, space: int, alignment: int, contents: Value | None
    ) -> Variable:
        """Adds an internal variable, or with no contents declares one. A taken name is suffixed."""
        made = api.AddGlobalInAddressSpace(self.module.handle, kind, os.fsencode(name), space)
        api.SetAlignment(made, alignment)
        if contents:
            api.SetInitializer(made, contents)
            api.SetLinkage(made, Linkage.INTERNAL)
        return Variable(made)

    def table(self, name: str, words: Iterable[Value], space: int) -> Variable:
        entries = array(words)
        contents = Value(api.ConstArray2(self.i32, entries, len(entries)))
        made = self.variable(name, contents.type, space, 4, contents)
        api.SetGlobalConstant(made, True)
        return made

    def intrinsic(self, name: str, *overloads: Type) -> Function:
        number, types = api.LookupIntrinsicID(*sized(name)), array(overloads)
        return Function(api.GetIntrinsicDeclaration(self.module.handle, number, types, len(types)))

    def begin_procedure(self, name: str, parameters: Iterable[Type]) -> Function:
        """Adds an internal function with no result. What is built next goes into it."""
        function = self.declare(name, self.void, parameters)
        function.relink(Linkage.INTERNAL)
        block = api.AppendBasicBlockInContext(self._context, function, b"")
        api.PositionBuilderAtEnd(self._handle, block)
        api.SetCurrentDebugLocation2(self._handle, None)
        return function

    def finish_procedure(self) -> None:
        api.BuildRetVoid(self._handle)

    def move_before(self, instruction: Instruction) -> None:
        api.PositionBuilderBefore(self._handle, instruction)

    def move_to_entry(self, function: Function) -> None:
        """Moves ahead of all but the function's first allocas."""
        self.move_before(next(at for at in function.instructions() if at.opcode != Opcode.ALLOCA))

    def call(self, callee: Function, arguments: Iterable[Value] = ()) -> Instruction:
        given, signature = array(arguments), callee.value_type
        call = Instruction(api.BuildCall2(self._handle, signature, callee, given, len(given), b""))
        api.SetInstructionCallConv(call, api.GetFunctionCallConv(callee))
        return call

    def call_named(self, name: str, result: Type, *arguments: Value) -> Instruction:
        """Calls the function of this name, which its first call declares."""
        types = (argument.type for argument in arguments)
        return self.call(self.module.function(name) or self.declare(name, result, types), arguments)

    def mention(self, tag: str, value: Value) -> None:
        """Adds a use of the value that does nothing."""
        bundle = api.CreateOperandBundle(*sized(tag), array([value]), 1)
        callee = self.intrinsic("llvm.donothing")
        api.BuildCallWithOperandBundles(
            self._handle, callee.value_type, callee, None, 0, array([bundle]), 1, b""
        )
        api.DisposeOperandBundle(bundle)

    def element(self, kind: Type, start: Value, index: Value) -> Value:
        return values.wrap(api.BuildInBoundsGEP2(self._handle, kind, start, array([index]), 1, b""))

    def cast(self, opcode: Opcode, value: Value, kind: Type) -> Value:
        """Returns the value with this type, which it may have already."""
        return values.wrap(api.BuildCast(self._handle, opcode, value, kind, b""))

    def combine(self, opcode: Opcode, left: Value, right: Value) -> Value:
        return values.wrap(api.BuildBinOp(self._handle, opcode, left, right, b""))

    def compare(self, predicate: int, left: Value, right: Value) -> Value:
        build = api.BuildICmp if predicate >= EQUAL else api.BuildFCmp
        return values.wrap(build(self._handle, predicate, left, right, b""))

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return values.wrap(api.BuildSelect(self._handle, condition, if_true, if_false, b""))

    def freeze(self, value: Value) -> Instruction:
        return Instruction(api.BuildFreeze(self._handle, value, b""))

    def extract(self, aggregate: Value, index: int) -> Value:
        return values.wrap(api.BuildExtractValue(self._handle, aggregate, index, b""))

    def phi(self, incoming: Sequence[tuple[Value, Block]]) -> Instruction:
        phi = Instruction(api.BuildPhi(self._handle, incoming[0][0].type, b""))
        given, blocks = map(array, zip(*incoming, strict=True))
        api.AddIncoming(phi, given, blocks, len(incoming))
        return phi

    def allocate(self, kind: Type, count: Value) -> Instruction:
        return Instruction(api.BuildArrayAlloca(self._handle, kind, count, b""))

    def load(self, kind: Type, pointer: Value) -> Instruction:
        return Instruction(api.BuildLoad2(self._handle, kind, pointer, b""))

    def store(self, value: Value, pointer: Value) -> Instruction:
        return Instruction(api.BuildStore(self._handle, value, pointer))

    def move_bytes(self, destination: Value, source: Value, size: Value) -> None:
        api.BuildMemMove(self._handle, destination, 1, source, 1, size)

    def set_bytes(self, destination: Value, byte: Value, size: Value) -> None:
        api.BuildMemSet(self._handle, destination, byte, size, 1)

    def as_integer(self, value: Value, kind: Type) -> Value:
        """Returns the bits of a scalar or a vector, cut or filled with zeros to fit."""
        if value.type.is_pointer:
            return self.cast(Opcode.POINTER_TO_INTEGER, value, kind)
        bits = self.module.bits_of(value.type)
        value = self.cast(Opcode.BIT_CAST, value, kind.integer(bits))
        is_wider = bits > self.module.bits_of(kind)
        return self.cast(Opcode.TRUNCATE if is_wider else Opcode.ZERO_EXTEND, value, kind)

    def from_integer(self, value: Value, kind: Type) -> Value:
        if kind.is_pointer:
            return self.cast(Opcode.INTEGER_TO_POINTER, value, kind)
        fitted = self.as_integer(value, kind.integer(self.module.bits_of(kind)))
        return self.cast(Opcode.BIT_CAST, fitted, kind)


def erase_function(function: Function) -> None:
    """Erases a function that has no result, with any calls of it."""
    for call in list(function.call_sites()):
        call.erase()
    api.DeleteFunction(function)


def expand_constant_users(constants: Iterable[Value]) -> None:
    """Turns the constants in functions that are made from these into instructions."""
    api.cxx.expand_constant_users([*constants])
