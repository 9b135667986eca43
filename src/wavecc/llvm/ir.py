"""Contexts and the modules that they own."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from ctypes import c_void_p
from typing import NamedTuple, Self

from wavecc.llvm.cxx import DiagnosticHandler
from wavecc.llvm.library import LlvmError, api, array, chain, sized, text_of
from wavecc.llvm.types import Type
from wavecc.llvm.values import Alias, Function, Global, Linkage, Value, Variable
from wavecc.system import files
from wavecc.targets import Platform, platform_of

_ERROR, _WARNING, _REMARK = 0, 1, 2  # LLVMDiagnosticSeverity
_FAILURE = re.compile(
    r"(.*):(\d+:\d+): "
    r"((?:loop not \w+: the optimizer was unable to perform|failed to meet occupancy target) .*)"
)
_AT_PLACE = re.compile(r"(.*?):(\d+:\d+): (.*)", re.DOTALL)
_RETURN_STATUS = 2  # LLVMVerifierFailureAction

# They list the symbols that must stay although nothing uses them.
USED_LISTS = ("llvm.used", "llvm.compiler.used")


class Module(NamedTuple):
    context: "Context"
    handle: c_void_p

    @property
    def triple(self) -> str:
        return os.fsdecode(api.GetTarget(self.handle))

    @property
    def layout(self) -> bytes:
        return bytes(api.GetDataLayoutStr(self.handle))

    @property
    def platform(self) -> Platform:
        return platform_of(self.triple)

    @property
    def has_assembly(self) -> bool:
        return bool(text_of(api.GetModuleInlineAsm, self.handle))

    @property
    def has_constructors(self) -> bool:
        return any(map(self.variable, ("llvm.global_ctors", "llvm.global_dtors")))

    def forget_source_folder(self) -> None:
        """Drops the folder from the source's name, as clang's prefix maps miss this one path."""
        name = os.path.basename(text_of(api.GetSourceFileName, self.handle))
        api.SetSourceFileName(self.handle, *sized(name))

    def set_triple(self, triple: str) -> None:
        api.SetTarget(self.handle, triple.encode())

    def has_metadata(self, name: str) -> bool:
        return bool(api.GetNamedMetadata(self.handle, name.encode(), len(name)))

    def has_flag(self, name: str) -> bool:
        return bool(api.GetModuleFlag(self.handle, *sized(name)))

    def functions(self) -> Iterator[Function]:
        return chain(api.GetFirstFunction(self.handle), api.GetNextFunction, Function)

    def definitions(self) -> list[Function]:
        return [function for function in self.functions() if function.is_defined]

    def kernels(self) -> list[Function]:
        return [each for each in self.functions() if each.is_kernel and each.is_defined]

    def variables(self) -> Iterator[Variable]:
        return chain(api.GetFirstGlobal(self.handle), api.GetNextGlobal, Variable)

    def aliases(self) -> Iterator[Alias]:
        return chain(api.GetFirstGlobalAlias(self.handle), api.GetNextGlobalAlias, Alias)

    def symbols(self) -> list[Global]:
        return [*self.functions(), *self.variables(), *self.aliases()]

    def function(self, name: str) -> Function | None:
        address = api.GetNamedFunction(self.handle, os.fsencode(name))
        return Function(address) if address else None

    def variable(self, name: str) -> Variable | None:
        address = api.GetNamedGlobal(self.handle, os.fsencode(name))
        return Variable(address) if address else None

    def struct(self, name: str) -> Type | None:
        address = api.GetTypeByName2(self.context.handle, os.fsencode(name))
        return Type(address) if address else None

    def size_of(self, kind: Type) -> int:
        return int(api.ABISizeOfType(api.GetModuleDataLayout(self.handle), kind))

    def alignment_of(self, kind: Type) -> int:
        return int(api.ABIAlignmentOfType(api.GetModuleDataLayout(self.handle), kind))

    def stored_size_of(self, kind: Type) -> int:
        """Returns its size without the padding that would follow it in an array."""
        return int(api.StoreSizeOfType(api.GetModuleDataLayout(self.handle), kind))

    def bits_of(self, kind: Type) -> int:
        return int(api.SizeOfTypeInBits(api.GetModuleDataLayout(self.handle), kind))

    def absorb(self, other: "Module") -> None:
        """Links in a module, which is used up."""
        if api.LinkModules2(self.handle, other.handle):
            self.context.check()
            raise LlvmError("the modules cannot be linked")

    def used(self, list_name: str) -> list[Global]:
        variable = self.variable(list_name)
        entries = variable.initialiser if variable else None
        return [_under_casts(entry) for entry in entries.operands()] if entries else []

    def set_used(self, list_name: str, symbols: Iterable[Global], tidies: bool = True) -> None:
        """Replaces a list. Tidying drops the casts that only it kept, also from debug records."""
        earlier, pointer = self.used(list_name), api.PointerTypeInContext(self.context.handle, 0)
        entries = array(api.ConstPointerCast(symbol, pointer) for symbol in symbols)
        if variable := self.variable(list_name):
            api.DeleteGlobal(variable)
        if entries:
            contents = api.ConstArray2(pointer, entries, len(entries))
            variable = api.AddGlobal(self.handle, api.TypeOf(contents), list_name.encode())
            api.SetInitializer(variable, contents)
            api.SetLinkage(variable, Linkage.APPENDING)
            api.SetSection(variable, b"llvm.metadata")
        for symbol in earlier if tidies else ():
            api.cxx.remove_dead_constant_users(symbol)

    def verify(self) -> None:
        message = c_void_p()
        broken = api.VerifyModule(self.handle, _RETURN_STATUS, message)
        text = api.take_message(message)
        if broken:
            raise LlvmError(f"the IR is not valid: {text.strip()}")

    def text(self) -> str:
        return api.take_message(api.PrintModuleToString(self.handle))

    def printed(self) -> bytes:
        return api.take_bytes(api.PrintModuleToString(self.handle))

    def put_in_comdat(self, variable: Variable) -> None:
        """Lets several objects define the variable. The linker keeps the first."""
        api.SetComdat(variable, api.GetOrInsertComdat(self.handle, os.fsencode(variable.name)))

    def bitcode(self) -> bytes:
        return api.take_buffer(api.WriteBitcodeToMemoryBuffer(self.handle))


class Context:
    """A context owns its modules, and collects what LLVM has to say about them."""

    def __init__(self, discard_value_names: bool = False) -> None:
        self.remarks: list[str] = []
        # It is called in the midst of the pass that speaks.
        self.on_remark: Callable[[str], None] = self.remarks.append
        # The warnings of failed optimisations, by function: the message, file, folder and position.
        self.failures: dict[str, list[tuple[str, str, str, str]]] = {}
        # The remarks and those warnings in their order, if they are wanted: the kind, pass and
        # function, and then as above.
        self.keeps_remarks = False
        self.kept_remarks: list[tuple[int, str, str, str, str, str, str]] = []
        self._errors: list[Exception] = []
        self._warnings: list[str] = []
        self._handler = DiagnosticHandler(self._record)  # LLVM keeps only its address
        self._discards_names = discard_value_names
        self.handle = api.create_context()
        api.cxx.set_diagnostic_handler(self.handle, self._handler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        api.dispose_context(self.handle)

    def parse(self, data: bytes, name: str = "") -> Module:
        """Returns the module in bitcode or text."""
        buffer = api.CreateMemoryBufferWithMemoryRange(data, len(data), os.fsencode(name), False)
        handle, message = c_void_p(), c_void_p()
        api.ContextSetDiscardValueNames(self.handle, False)  # or text is refused
        failed = api.ParseIRInContext2(self.handle, buffer, handle, message)
        api.ContextSetDiscardValueNames(self.handle, self._discards_names)
        api.DisposeMemoryBuffer(buffer)
        if failed:
            raise LlvmError(f"cannot read the IR: {api.take_message(message).strip()}")
        return Module(self, handle)

    def read(self, path: str) -> Module:
        return self.parse(files.read(path))

    def read_lazily(self, path: str) -> Module:
        """Reads bitcode that is only to be absorbed. Functions that nothing takes stay unread."""
        data, handle = files.read(path), c_void_p()
        buffer = api.CreateMemoryBufferWithMemoryRangeCopy(data, len(data), b"")
        if api.GetBitcodeModuleInContext2(self.handle, buffer, handle):  # it owns the buffer now
            self.check()
            raise LlvmError("cannot read the bitcode")
        return Module(self, handle)

    def check(self) -> tuple[str, ...]:
        """Raises the first error so far, or returns the warnings since the last check."""
        if self._errors:
            raise self._errors[0]
        warnings, self._warnings = tuple(self._warnings), []
        return warnings

    def _record(self, diagnostic: int, _: int) -> None:
        severity = api.GetDiagInfoSeverity(diagnostic)
        text = (whole := api.take_message(api.GetDiagInfoDescription(diagnostic))).rstrip()
        if severity == _ERROR:
            self._errors.append(LlvmError(text))
        elif severity == _WARNING:
            self._warnings.append(text)
            if failure := _FAILURE.fullmatch(text):
                fields = _fields(diagnostic, failure)
                self.failures.setdefault(fields[2], []).append(fields[3:])
                if self.keeps_remarks:
                    self.kept_remarks.append((0, *fields[1:]))
        elif severity == _REMARK:
            if self.keeps_remarks and (remark := _AT_PLACE.fullmatch(whole)):
                self.kept_remarks.append(_fields(diagnostic, remark))
            try:
                self.on_remark(text)
            except Exception as error:  # it cannot pass through LLVM's frames
                self._errors.append(error)


def _fields(diagnostic: int, text: re.Match[str]) -> tuple[int, str, str, str, str, str, str]:
    kind, function, file, pass_name = api.cxx.diagnostic_fields(diagnostic)
    folder = text_of(api.DIFileGetDirectory, file) if file else ""
    return kind, pass_name, Function(function).name, text[3], text[1], folder, text[2]


def _under_casts(value: Value) -> Global:
    while not isinstance(value, Global):
        value = value.operand(0)
    return value
