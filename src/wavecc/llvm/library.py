"""libLLVM's C API: the functions that we call, and how strings and lists are passed to them."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, TypeVar

from wavecc.toolchain import llvm_install

T = TypeVar("T", bound=int)

DiagnosticHandler = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)

_TYPES: dict[str, Any] = {
    "-": None,
    "p": c_void_p,
    "P": POINTER(c_void_p),
    "s": c_char_p,
    "S": POINTER(c_char_p),
    "b": c_bool,
    "i": c_int,
    "u": c_uint,
    "U": POINTER(c_uint),
    "q": c_uint64,
    "z": c_size_t,
    "Z": POINTER(c_size_t),
    "h": DiagnosticHandler,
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
        InstructionEraseFromParent removeDeadConstantUsers""",
    "-Pp": "getIdentifiedStructTypes",
    "-pP": "GetSubtypes",
    "-pPPu": "AddIncoming",
    "-pb": "deleteBody",
    "-phpb": "setDiagnosticHandler",
    "-pi": """ContextSetDiscardValueNames PassBuilderOptionsSetLoopInterleaving
        PassBuilderOptionsSetLoopUnrolling SetGlobalConstant SetInstructionCallConv SetLinkage
        SetOrdering SetTargetMachineAsmVerbosity SetVisibility""",
    "-pp": """PositionBuilderAtEnd PositionBuilderBefore ReplaceAllUsesWith SetComdat
        SetCurrentDebugLocation2 SetInitializer SetModuleDataLayout""",
    "-ps": "SetDataLayout SetSection SetTarget",
    "-psz": "SetSourceFileName SetValueName2 setStructName",
    "-pu": "SetAlignment SetFunctionCallConv",
    "-puP": "GetAttributesAtIndex",
    "-pup": """AddAttributeAtIndex AddCallSiteAttribute GlobalSetMetadata ReplaceMDNodeOperandWith
        SetMetadata SetOperand""",
    "-pusu": "RemoveCallSiteStringAttribute RemoveStringAttributeAtIndex",
    "-puu": "RemoveCallSiteEnumAttribute RemoveEnumAttributeAtIndex",
    "Up": "GetIndices",
    "biSszpppb": "parseOptions",
    "bPzpbb": "expandConstantUsers",
    "bpsz": "checkFeatures",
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
    "p": "ContextCreate CreatePassBuilderOptions nullStream",
    "pp": """AliasGetAliasee BuildRetVoid ConstAllOnes ConstNull CreateBuilderInContext
        CreateTargetDataLayout DILocationGetInlinedAt DILocationGetScope DIScopeGetFile
        FloatTypeInContext GetAllocatedType GetBasicBlockParent GetBasicBlockTerminator
        GetBufferStart GetCalledFunctionType GetCalledValue GetDiagInfoDescription GetErrorMessage
        GetFirstBasicBlock GetFirstFunction GetFirstGlobal GetFirstGlobalAlias GetFirstInstruction
        GetFirstUse GetGEPSourceElementType GetGlobalParent GetInitializer GetInstructionParent
        GetModuleDataLayout GetNextBasicBlock GetNextFunction
        GetNextGlobal GetNextGlobalAlias GetNextInstruction GetNextUse GetPoison
        GetPreviousInstruction GetReturnType GetSubprogram GetTypeAttributeValue GetTypeContext
        GetUser GlobalGetValueType
        InstructionGetDebugLoc IsAArgument IsABasicBlock IsAConstantDataArray IsAConstantExpr
        IsAConstantInt IsAFunction IsAGlobalAlias IsAGlobalVariable IsAInlineAsm IsAInstruction
        PrintModuleToString PrintTypeToString PrintValueToString TypeOf ValueAsMetadata
        VoidTypeInContext WriteBitcodeToMemoryBuffer""",
    "pP": "getRange",
    "ppPq": "ConstArray2",
    "ppPui": "FunctionType",
    "ppPz": "MDNodeInContext2",
    "ppU": """DIFileGetDirectory DIFileGetFilename GetDebugLocDirectory GetDebugLocFilename
        GetStringAttributeValue""",
    "ppZ": """GetAsString GetInlineAsmAsmString GetModuleInlineAsm GetSourceFileName
        GetValueName2 GlobalCopyAllMetadata""",
    "ppipps": "BuildBinOp BuildCast BuildFCmp BuildICmp",
    "ppp": "ConstPointerCast MetadataAsValue",
    "pppp": "BuildStore cloneFunction",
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
    "ppsz": "GetNamedMetadata getSchedModelForCPU",
    "ppu": """GetMetadata GetOperand GetParam GetSuccessor GetSwitchCaseValue IntTypeInContext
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
    "pzsb": "itaniumDemangle",
    "qp": "ConstIntGetZExtValue GetArrayLength2",
    "qpp": "ABISizeOfType SizeOfTypeInBits StoreSizeOfType",
    "qsz": "getIsaVersion",
    "sp": "GetDataLayoutStr GetSection GetStructName GetTarget",
    "up": """CountParams DILocationGetColumn DILocationGetLine GetAlignment
        GetDebugLocLine GetFunctionCallConv GetIntrinsicID GetNumArgOperands GetNumSuccessors
        GetPointerAddressSpace GetNumContainedTypes GetVectorSize""",
    "upp": "ABIAlignmentOfType",
    "upsu": "GetMDKindIDInContext",
    "upu": "GetAttributeCountAtIndex ValueMetadataEntriesGetKind",
    "usz": "GetEnumAttributeKindForName LookupIntrinsicID",
    "zp": "GetBufferSize",
}
_SIGNATURES = {name: codes for codes, names in _DECLARATIONS.items() for name in names.split()}

# The C API has nothing for these. They take only pointers and scalars, so C can call them.
_CXX_SYMBOLS = {
    "checkFeatures": "_ZNK4llvm15MCSubtargetInfo13checkFeaturesENS_9StringRefE",
    "cloneFunction": (
        "_ZN4llvm13CloneFunctionEPNS_8FunctionERNS_8ValueMapIPKNS_5ValueENS_14WeakTrackingVHENS_"
        "14ValueMapConfigIS5_NS_3sys10SmartMutexILb0EEEEEEEPNS_14ClonedCodeInfoE"
    ),
    "deleteBody": "_ZN4llvm8Function14deleteBodyImplEb",
    "expandConstantUsers": (
        "_ZN4llvm37convertUsersOfConstantsToInstructions"
        "ENS_8ArrayRefIPNS_8ConstantEEEPNS_8FunctionEbb"
    ),
    "getIdentifiedStructTypes": "_ZNK4llvm6Module24getIdentifiedStructTypesEv",
    "getIsaVersion": "_ZN4llvm6AMDGPU13getIsaVersionENS_9StringRefE",
    "getRange": "_ZNK4llvm9Attribute8getRangeEv",
    "getSchedModelForCPU": "_ZNK4llvm15MCSubtargetInfo19getSchedModelForCPUENS_9StringRefE",
    "itaniumDemangle": "_ZN4llvm15itaniumDemangleESt17basic_string_viewIcSt11char_traitsIcEEb",
    "nullStream": "_ZN4llvm5nullsEv",
    "parseOptions": (
        "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10"
        "FileSystemES2_b"
    ),
    "removeDeadConstantUsers": "_ZNK4llvm8Constant23removeDeadConstantUsersEv",
    "setStructName": "_ZN4llvm10StructType7setNameENS_9StringRefE",
    "setDiagnosticHandler": (
        "_ZN4llvm11LLVMContext28setDiagnosticHandlerCallBackEPFvPKNS_14DiagnosticInfoEPvES4_b"
    ),
}


class LlvmError(Exception):
    """libLLVM could not do what it was asked, and said so."""


class UnloadableError(LlvmError):
    pass


class LibLlvm:
    """The process's one libLLVM. `api.ContextCreate()` calls `LLVMContextCreate`."""

    has_options = has_refused_option = False
    version: llvm_install.Version

    def load(self, path: str) -> tuple[int, int, int]:
        """Loads the library, and returns its version."""
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            raise UnloadableError(str(error)) from None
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
        symbol = _CXX_SYMBOLS.get(name, f"LLVM{name}")
        try:
            function = self._library[symbol]
        except AttributeError:
            raise LlvmError(f"this libLLVM has no {symbol}") from None
        function.restype, *function.argtypes = (_TYPES[code] for code in _SIGNATURES[name])
        setattr(self, name, function)
        return function

    def set_options(self, options: tuple[str, ...]) -> None:
        """Sets `-mllvm` options. They hold for the rest of this process's life."""
        argv = [os.fsencode(word) for word in ("wavecc", *options)]
        given = (len(argv), (c_char_p * len(argv))(*argv), b"", 0, self.nullStream())
        # One that only clang defines is refused, and the others are still set.
        self.has_refused_option |= not self.parseOptions(*given, None, None, False)
        self.has_options = True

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
