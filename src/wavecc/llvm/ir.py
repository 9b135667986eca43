"""Contexts and the modules that they own."""

from ctypes import c_void_p
from typing import NamedTuple, Self

from wavecc.llvm.library import DiagnosticHandler, Library, LlvmError

_ERROR, _WARNING = 0, 1  # LLVMDiagnosticSeverity


class Module(NamedTuple):
    library: Library
    handle: c_void_p

    def has_variable(self, name: str) -> bool:
        return bool(self.library.GetNamedGlobal(self.handle, name.encode()))


class Context:
    """Owns its modules, and collects what LLVM has to say about them."""

    def __init__(self, library: Library, discard_value_names: bool) -> None:
        self._library = library
        self._errors: list[str] = []
        self._warnings: list[str] = []
        self._handler = DiagnosticHandler(self._record)  # LLVM keeps only its address
        self._handle = library.ContextCreate()
        library.ContextSetDiscardValueNames(self._handle, discard_value_names)
        library.ContextSetDiagnosticHandler(self._handle, self._handler, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._library.ContextDispose(self._handle)

    def parse(self, bitcode: bytes) -> Module:
        library = self._library
        buffer = library.CreateMemoryBufferWithMemoryRange(bitcode, len(bitcode), b"", False)
        handle = c_void_p()
        failed = library.ParseBitcodeInContext2(self._handle, buffer, handle)
        library.DisposeMemoryBuffer(buffer)
        if failed:
            raise LlvmError(f"cannot read the bitcode: {'; '.join(self._errors)}")
        return Module(library, handle)

    def check(self) -> tuple[str, ...]:
        """Raise the first error so far, or return the warnings since the last check."""
        if self._errors:
            raise LlvmError(self._errors[0])
        warnings, self._warnings = tuple(self._warnings), []
        return warnings

    def _record(self, diagnostic: int, _: int) -> None:
        severity = self._library.GetDiagInfoSeverity(diagnostic)
        if severity in (_ERROR, _WARNING):
            text = self._library.take_message(self._library.GetDiagInfoDescription(diagnostic))
            (self._errors if severity == _ERROR else self._warnings).append(text.strip())
