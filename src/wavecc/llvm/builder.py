"""Writing new functions and instructions."""

from collections.abc import Iterable
from typing import Self

from wavecc.llvm import values
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api
from wavecc.llvm.values import Function, Instruction, Linkage, Type, Value


class Builder:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._context = module.context.handle
        self._handle = api.CreateBuilderInContext(self._context)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        api.DisposeBuilder(self._handle)

    def begin_procedure(self, name: str, parameters: Iterable[Type] = ()) -> Function:
        """An internal function with no result. What is built next goes into it."""
        types = values.array(parameters)
        signature = api.FunctionType(api.VoidTypeInContext(self._context), types, len(types), False)
        function = Function(api.AddFunction(self._module.handle, name.encode(), signature))
        function.relink(Linkage.INTERNAL)
        block = api.AppendBasicBlockInContext(self._context, function, b"")
        api.PositionBuilderAtEnd(self._handle, block)
        api.SetCurrentDebugLocation2(self._handle, None)
        return function

    def move_before(self, instruction: Instruction) -> None:
        api.PositionBuilderBefore(self._handle, instruction)

    def call(self, callee: Function, arguments: Iterable[Value] = ()) -> Instruction:
        given, signature = values.array(arguments), api.GlobalGetValueType(callee)
        call = Instruction(api.BuildCall2(self._handle, signature, callee, given, len(given), b""))
        api.SetInstructionCallConv(call, api.GetFunctionCallConv(callee))
        return call

    def finish_procedure(self) -> None:
        api.BuildRetVoid(self._handle)


def erase_function(function: Function) -> None:
    """With any calls of it, which must have no result."""
    for call in list(function.call_sites()):
        call.erase()
    api.DeleteFunction(function)
