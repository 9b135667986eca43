"""libLLVM's C API: the functions that we call, and nothing more."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

SUPPORTED_MAJOR = 22

DiagnosticHandler = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
_OUT = POINTER(c_void_p)

# name: (result, *arguments)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "GetVersion": (None, POINTER(c_uint), POINTER(c_uint), POINTER(c_uint)),
    "ParseCommandLineOptions": (None, c_int, POINTER(c_char_p), c_char_p),
    "DisposeMessage": (None, c_void_p),
    "InitializeAMDGPUTargetInfo": (None,),
    "InitializeAMDGPUTarget": (None,),
    "InitializeAMDGPUTargetMC": (None,),
    "InitializeAMDGPUAsmPrinter": (None,),
    "InitializeAMDGPUAsmParser": (None,),
    "ContextCreate": (c_void_p,),
    "ContextDispose": (None, c_void_p),
    "ContextSetDiscardValueNames": (None, c_void_p, c_int),
    "ContextSetDiagnosticHandler": (None, c_void_p, DiagnosticHandler, c_void_p),
    "GetDiagInfoSeverity": (c_int, c_void_p),
    "GetDiagInfoDescription": (c_void_p, c_void_p),
    "CreateMemoryBufferWithMemoryRange": (c_void_p, c_char_p, c_size_t, c_char_p, c_int),
    "GetBufferStart": (c_void_p, c_void_p),
    "GetBufferSize": (c_size_t, c_void_p),
    "DisposeMemoryBuffer": (None, c_void_p),
    "ParseBitcodeInContext2": (c_int, c_void_p, c_void_p, _OUT),
    "GetNamedGlobal": (c_void_p, c_void_p, c_char_p),
    "GetTargetFromTriple": (c_int, c_char_p, _OUT, _OUT),
    "CreateTargetMachine": (c_void_p, c_void_p, c_char_p, c_char_p, c_char_p, c_int, c_int, c_int),
    "DisposeTargetMachine": (None, c_void_p),
    "TargetMachineEmitToMemoryBuffer": (c_int, c_void_p, c_void_p, c_int, _OUT, _OUT),
    "CreatePassBuilderOptions": (c_void_p,),
    "DisposePassBuilderOptions": (None, c_void_p),
    "PassBuilderOptionsSetLoopUnrolling": (None, c_void_p, c_int),
    "PassBuilderOptionsSetLoopInterleaving": (None, c_void_p, c_int),
    "RunPasses": (c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    "GetErrorMessage": (c_void_p, c_void_p),
    "DisposeErrorMessage": (None, c_void_p),
}


class LlvmError(Exception):
    """libLLVM could not do what it was asked, and said so."""


class Library:
    """A loaded libLLVM. `library.ContextCreate()` calls `LLVMContextCreate`."""

    def __init__(self, path: str) -> None:
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            raise LlvmError(f"cannot load libLLVM: {error}") from None
        major, minor, patch = c_uint(), c_uint(), c_uint()
        self.GetVersion(major, minor, patch)
        self.version = (major.value, minor.value, patch.value)
        if major.value != SUPPORTED_MAJOR:
            raise LlvmError(f"{path} is LLVM {major.value}, not {SUPPORTED_MAJOR}")

    def __getattr__(self, name: str) -> Any:
        try:
            function = self._library[f"LLVM{name}"]
        except AttributeError:
            raise LlvmError(f"this libLLVM has no LLVM{name}") from None
        function.restype, *function.argtypes = _SIGNATURES[name]
        setattr(self, name, function)
        return function

    def set_options(self, options: tuple[str, ...]) -> None:
        """Set `-mllvm` options. They hold for the rest of this process's life."""
        argv = [word.encode() for word in ("wavecc", *options)]
        self.ParseCommandLineOptions(len(argv), (c_char_p * len(argv))(*argv), b"")

    def take_message(self, message: c_void_p | int) -> str:
        """The text of a message that LLVM allocated, which is then freed."""
        text = ctypes.string_at(message).decode(errors="replace")
        self.DisposeMessage(message)
        return text
