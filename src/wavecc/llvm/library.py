"""libLLVM's C API: the functions that we call, and how strings and lists are passed to them."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, TypeVar

from wavecc.llvm import LlvmError as LlvmError
from wavecc.llvm import UnloadableError as UnloadableError
from wavecc.llvm.cxx import Cxx
from wavecc.toolchain import llvm_install

T = TypeVar("T", bound=int)

_TYPES: dict[str, Any] = {
    "-": None,
    "p": c_void_p,
    "P": POINTER(c_void_p),
    "s": c_char_p,
    "i": c_int,
    "u": c_uint,
    "U": POINTER(c_uint),
    "q": c_uint64,
    "z": c_size_t,
    "Z": POINTER(c_size_t),
}
# By the types of the result and the arguments.
_DECLARATIONS = {
    "-": """InitializeAMDGPUAsmParser InitializeAMDGPUAsmPrinter InitializeAMDGPUTarget
        InitializeAMDGPUTargetInfo InitializeAMDGPUTargetMC InitializeX86AsmParser
        InitializeX86AsmPrinter InitializeX86Target InitializeX86TargetInfo
        InitializeX86TargetMC InitializeNVPTXAsmPrinter InitializeNVPTXTarget
        InitializeNVPTXTargetInfo InitializeNVPTXTargetMC""",
    "-UUU": "GetVersion",
    "-p": """ContextDispose DeleteFunction DeleteGlobal DisposeBuilder DisposeErrorMessage
        DisposeMemoryBuffer DisposeMessage DisposeOperandBundle DisposePassBuilderOptions
        DisposeTargetData DisposeTargetMachine DisposeValueMetadataEntries
        InstructionEraseFromParent""",
    "-pP": "GetSubtypes",
    "-pPPu": "AddIncoming",
    "-pi": """ContextSetDiscardValueNames PassBuilderOptionsSetLoopInterleaving
        PassBuilderOptionsSetLoopUnrolling SetGlobalConstant SetInstructionCallConv SetLinkage
        SetOrdering SetTargetMachineAsmVerbosity SetVisibility""",
    "-pp": """PositionBuilderAtEnd PositionBuilderBefore ReplaceAllUsesWith SetComdat
        SetCurrentDebugLocation2 SetInitializer SetModuleDataLayout""",
    "-ps": "SetDataLayout SetSection SetTarget",
    "-psP": "GetNamedMetadataOperands",
    "-psz": "SetSourceFileName SetValueName2",
    "-pu": "GlobalEraseMetadata SetAlignment SetFunctionCallConv",
    "-puP": "GetAttributesAtIndex",
    "-pup": """AddAttributeAtIndex AddCallSiteAttribute GlobalAddMetadata GlobalSetMetadata
        ReplaceMDNodeOperandWith SetMetadata SetOperand""",
    "-pusu": "RemoveCallSiteStringAttribute RemoveStringAttributeAtIndex",
    "-puu": "RemoveCallSiteEnumAttribute RemoveEnumAttributeAtIndex",
    "Up": "GetIndices",
    "ip": """GetAtomicRMWBinOp GetConstOpcode GetDiagInfoSeverity GetInstructionOpcode GetLinkage
        GetICmpPredicate GetNumOperands GetOrdering GetTypeKind GetUnnamedAddress GetValueKind
        GetVisibility GetVolatile IsDeclaration IsExternallyInitialized IsGlobalConstant IsNull
        IsStringAttribute IsLiteralStruct IsUndef StripModuleDebugInfo""",
    "ipiP": "VerifyModule",
    "ipp": "LinkModules2",
    "ippP": "GetBitcodeModuleInContext2",
    "ippPP": "ParseIRInContext2",
    "ippiPP": "TargetMachineEmitToMemoryBuffer",
    "isPP": "GetTargetFromTriple",
    "p": "ContextCreate CreatePassBuilderOptions",
    "pp": """AliasGetAliasee BuildRetVoid ConstAllOnes ConstNull CreateBuilderForModule
        CreateBuilderInContext CreateTargetDataLayout DILocationGetInlinedAt DILocationGetScope
        DIScopeGetFile FloatTypeInContext GetAllocatedType GetBasicBlockParent
        GetBasicBlockTerminator GetBufferStart GetCalledFunctionType GetCalledValue
        GetDiagInfoDescription GetErrorMessage GetFirstBasicBlock GetFirstFunction GetFirstGlobal
        GetFirstGlobalAlias GetFirstInstruction GetFirstUse GetGEPSourceElementType GetGlobalParent
        GetInitializer GetInstructionParent GetModuleDataLayout GetNextBasicBlock GetNextFunction
        GetNextGlobal GetNextGlobalAlias GetNextInstruction GetNextUse GetPoison
        GetPreviousInstruction GetReturnType GetSubprogram GetTypeAttributeValue GetTypeContext
        GetUser GlobalGetValueType InstructionGetDebugLoc IsAArgument IsABasicBlock
        IsAConstantDataArray IsAConstantExpr IsAConstantInt IsAFunction IsAGlobalAlias
        IsAGlobalVariable IsAInlineAsm IsAInstruction
        IsAMDNode PrintModuleToString PrintTypeToString
        PrintValueToString TypeOf ValueAsMetadata VoidTypeInContext WriteBitcodeToMemoryBuffer""",
    "ppPq": "ConstArray2",
    "ppPui": "FunctionType",
    "ppPz": "MDNodeInContext2",
    "ppU": """DIFileGetDirectory DIFileGetFilename GetDebugLocDirectory GetDebugLocFilename
        GetStringAttributeValue""",
    "ppZ": """GetAsString GetInlineAsmAsmString GetModuleInlineAsm GetSourceFileName
        GetValueName2 GlobalCopyAllMetadata""",
    "ppipps": "BuildBinOp BuildCast BuildFCmp BuildICmp",
    "ppp": "ConstPointerCast MetadataAsValue",
    "pppp": "BuildStore",
    "ppppPuPus": "BuildCallWithOperandBundles",
    "ppppPus": "BuildCall2 BuildInBoundsGEP2",
    "ppppps": "BuildSelect",
    "pppppu": "BuildMemSet",
    "pppps": "BuildArrayAlloca BuildLoad2",
    "ppps": "AddGlobal AppendBasicBlockInContext BuildFreeze BuildPhi",
    "pppsu": "AddGlobalInAddressSpace",
    "pppupup": "BuildMemMove",
    "pppus": "BuildExtractValue",
    "ppq": "ArrayType2",
    "ppqi": "ConstInt",
    "pps": "GetNamedFunction GetNamedGlobal GetOrInsertComdat GetTypeByName2",
    "ppsp": "AddFunction",
    "ppspp": "RunPasses",
    "ppsssiii": "CreateTargetMachine",
    "ppsusu": "CreateStringAttribute",
    "ppsz": "GetModuleFlag GetNamedMetadata",
    "ppu": """GetIncomingBlock GetMetadata GetOperand GetParam GetSuccessor GetSwitchCaseValue
        IntTypeInContext
        PointerTypeInContext ValueMetadataEntriesGetMetadata VectorType""",
    "ppuPz": "GetIntrinsicDeclaration",
    "ppuupp": "CreateConstantRangeAttribute",
    "ppuq": "CreateEnumAttribute",
    "ppusu": "GetStringAttributeAtIndex",
    "ppuu": "GetEnumAttributeAtIndex",
    "ps": "CreateTargetData",
    "pszPu": "CreateOperandBundle",
    "pszs": "CreateMemoryBufferWithMemoryRangeCopy",
    "pszsi": "CreateMemoryBufferWithMemoryRange",
    "puZ": "IntrinsicGetName",
    "qp": "ConstIntGetZExtValue GetArrayLength2",
    "qpp": "ABISizeOfType SizeOfTypeInBits StoreSizeOfType",
    "sp": "GetDataLayoutStr GetSection GetStructName GetTarget",
    "up": """CountParams DILocationGetColumn DILocationGetLine GetAlignment
        GetDebugLocLine GetFunctionCallConv GetIntrinsicID GetNumArgOperands GetNumSuccessors
        GetPointerAddressSpace GetNumContainedTypes GetVectorSize""",
    "upp": "ABIAlignmentOfType",
    "ups": "GetNamedMetadataNumOperands",
    "upsu": "GetMDKindIDInContext",
    "upu": "GetAttributeCountAtIndex ValueMetadataEntriesGetKind",
    "usz": "GetEnumAttributeKindForName LookupIntrinsicID",
    "zp": "GetBufferSize",
}
_SIGNATURES = {name: codes for codes, names in _DECLARATIONS.items() for name in names.split()}


class LibLlvm:
    """The process's one libLLVM. `api.ContextCreate()` calls `LLVMContextCreate`."""

    has_options = has_refused_option = False
    version: llvm_install.Version
    cxx: Cxx

    def __init__(self) -> None:
        self._contexts: set[int] = set()
        self._with_options = 0  # a context that only holds them

    def load(self, path: str) -> tuple[int, int, int]:
        """Loads the library, and returns its version."""
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            raise UnloadableError(str(error)) from None
        self.cxx = Cxx(self._library)
        major, minor, patch = c_uint(), c_uint(), c_uint()
        self.GetVersion(major, minor, patch)
        if major.value < llvm_install.OLDEST:
            raise LlvmError(
                f"{path} is LLVM {major.value}, which is older than {llvm_install.OLDEST}"
            )
        self.version = llvm_install.version_of(major.value)
        return major.value, minor.value, patch.value

    def __getattr__(self, name: str) -> Any:
        if name not in _SIGNATURES:
            raise AttributeError(name)
        symbol = f"LLVM{name}"
        try:
            function = self._library[symbol]
        except AttributeError:
            raise LlvmError(f"this libLLVM has no {symbol}") from None
        function.restype, *function.argtypes = (_TYPES[code] for code in _SIGNATURES[name])
        setattr(self, name, function)
        return function

    def set_options(self, options: tuple[str, ...]) -> None:
        """Sets `-mllvm` options. They hold for the rest of this process's life."""
        # One that only clang defines is refused, and the others are still set.
        self.has_refused_option |= not self.cxx.parse_options(options)
        self.has_options = True
        if self.cxx.has_options_in_contexts:
            self._with_options = self._with_options or self.ContextCreate()
            self.cxx.parse_options_into(self._with_options, options)
            for context in self._contexts:
                self.cxx.copy_options(self._with_options, context)

    def create_context(self) -> int:
        """Returns one in which all options hold, also those that are set later."""
        context: int = self.ContextCreate()
        self._contexts.add(context)
        if self._with_options:
            self.cxx.copy_options(self._with_options, context)
        return context

    def dispose_context(self, context: int) -> None:
        self._contexts.remove(context)
        self.ContextDispose(context)

    def take_message(self, message: c_void_p | int) -> str:
        """Returns the text of a message that LLVM allocated, which is then freed."""
        return self.take_bytes(message).decode(errors="replace")

    def take_bytes(self, message: c_void_p | int) -> bytes:
        data = ctypes.string_at(message)
        self.DisposeMessage(message)
        return data

    def take_buffer(self, buffer: c_void_p | int) -> bytes:
        data = ctypes.string_at(self.GetBufferStart(buffer), self.GetBufferSize(buffer))
        self.DisposeMemoryBuffer(buffer)
        return data


api = LibLlvm()


def chain(
    first: int | None, following: Callable[[int], int | None], kind: Callable[[int], T]
) -> Iterator[T]:
    while first:
        yield kind(first)
        first = following(first)


def array(values: Iterable[int]) -> "ctypes.Array[c_void_p]":
    items = list(values)
    return (c_void_p * len(items))(*items)


def text_of(getter: Any, owner: int | c_void_p) -> str:
    """Returns the string of a C function that gives its length through a last argument."""
    size = getter.argtypes[-1]._type_()
    address = getter(owner, size)
    return ctypes.string_at(address, size.value).decode(errors="surrogateescape") if address else ""


def sized(text: str) -> tuple[bytes, int]:
    encoded = text.encode(errors="surrogateescape")
    return encoded, len(encoded)
