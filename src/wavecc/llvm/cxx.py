"""Every use of libLLVM's C++ symbols and layouts, for what its C API lacks.

LLVM promises none of this, so `cxx_checks` tries each method of `Cxx` when a library is probed.
The functions take only pointers and scalars, so C can call them. The layouts are those of a build
with libstdc++ for x86-64.
"""

import ctypes
import itertools
import os
import struct
from collections.abc import Mapping, Sequence
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple

from wavecc.llvm import LlvmError

DiagnosticHandler = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)

_TEXT = (c_char_p, c_size_t)  # a StringRef
# The symbol of each function, and the types of its result and its arguments.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "assignOptions": ("_ZN4llvm2cl21LibraryOptionsContext6assignERKS1_", None, c_void_p, c_void_p),
    "checkFeatures": (
        "_ZNK4llvm15MCSubtargetInfo13checkFeaturesENS_9StringRefE",
        *(c_bool, c_void_p, *_TEXT),
    ),
    "cloneFunction": (
        "_ZN4llvm13CloneFunctionEPNS_8FunctionERNS_8ValueMapIPKNS_5ValueENS_14WeakTrackingVHENS_"
        "14ValueMapConfigIS5_NS_3sys10SmartMutexILb0EEEEEEEPNS_14ClonedCodeInfoE",
        *(c_void_p, c_void_p, c_void_p, c_void_p),
    ),
    "deleteBody": ("_ZN4llvm8Function14deleteBodyImplEb", None, c_void_p, c_bool),
    "expandConstantUsers": (
        "_ZN4llvm37convertUsersOfConstantsToInstructions"
        "ENS_8ArrayRefIPNS_8ConstantEEEPNS_8FunctionEbb",
        *(c_bool, c_void_p, c_size_t, c_void_p, c_bool, c_bool),
    ),
    "getIdentifiedStructTypes": (
        "_ZNK4llvm6Module24getIdentifiedStructTypesEv",
        *(None, c_void_p, c_void_p),
    ),
    "getIsaVersion": ("_ZN4llvm6AMDGPU13getIsaVersionENS_9StringRefE", c_uint64, *_TEXT),
    "getOptions": ("_ZNK4llvm11LLVMContext17getLibraryOptionsEv", c_void_p, c_void_p),
    "getRange": ("_ZNK4llvm9Attribute8getRangeEv", c_void_p, c_void_p),
    "getSchedModelForCPU": (
        "_ZNK4llvm15MCSubtargetInfo19getSchedModelForCPUENS_9StringRefE",
        *(c_void_p, c_void_p, *_TEXT),
    ),
    "itaniumDemangle": (
        "_ZN4llvm15itaniumDemangleESt17basic_string_viewIcSt11char_traitsIcEEb",
        *(c_void_p, c_size_t, c_char_p, c_bool),
    ),
    "nullStream": ("_ZN4llvm5nullsEv", c_void_p),
    "parseOptions": (
        "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10"
        "FileSystemES2_b",
        *(c_bool, c_int, c_void_p, *_TEXT, c_void_p, c_void_p, c_void_p, c_bool),
    ),
    "parseOptionsInto": (
        "_ZN4llvm2cl23parseCommandLineOptionsERNS0_21LibraryOptionsContextENS_8ArrayRefIPKcEENS_"
        "9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES5_",
        *(c_bool, c_void_p, c_void_p, c_size_t, *_TEXT, c_void_p, c_void_p, c_void_p),
    ),
    "removeDeadConstantUsers": ("_ZNK4llvm8Constant23removeDeadConstantUsersEv", None, c_void_p),
    "setDiagnosticHandler": (
        "_ZN4llvm11LLVMContext28setDiagnosticHandlerCallBackEPFvPKNS_14DiagnosticInfoEPvES4_b",
        *(None, c_void_p, DiagnosticHandler, c_void_p, c_bool),
    ),
    "setStructName": ("_ZN4llvm10StructType7setNameENS_9StringRefE", None, c_void_p, *_TEXT),
}
# LLVM 24's takes one argument fewer, which leaves the others where they were.
_LATER_SYMBOLS = {"parseOptions": _FUNCTIONS["parseOptions"][0].removesuffix("b")}

_WORD = ctypes.sizeof(c_void_p)
_MACHINE_BYTES = 1600  # the smallest TargetMachine that we know has a few more
# The fields of TargetOptions from StackUsageOutput to ExceptionModel.
_OPTIONS, _FUSION_IN_OPTIONS = struct.Struct("<QQ16xI7i"), 40
_FUSION_FAST, _FUSION_STANDARD = 0, 1
# An MCSubtargetInfo begins with a table of virtual functions, the triple's text and parts, and the
# processor.
_SUBTARGET = struct.Struct("<8x 8xQ16x 24x 8xQ16s")
_DIAGNOSTIC = struct.Struct("<8xi4xQQ8xQ")  # a remark's kind, function, file and pass
_CONSTANT_RANGE = struct.Struct("<QI4xQI")  # two APInts, as each is up to 64 bits
_FUNCTION_BYTES = 96  # its links to its neighbours lie within these
_VALUE_MAP_BYTES = 256  # it has 64
_TYPE_OF_SUBPROGRAM = 4  # among its operands

_libc = ctypes.CDLL(None)
_libc.calloc.restype, _libc.calloc.argtypes = c_void_p, (c_size_t, c_size_t)


class DiagnosticFields(NamedTuple):
    kind: int
    function: int
    file: int  # its debug entry, or 0
    pass_name: str


class Cxx:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._bound: dict[str, Any] = {}

    def _call(self, name: str, *arguments: object) -> Any:
        if name not in self._bound:
            symbol, *types = _FUNCTIONS[name]
            later = _LATER_SYMBOLS.get(name, symbol)
            function = getattr(self._library, symbol, None) or getattr(self._library, later, None)
            if not function:
                raise LlvmError(f"this libLLVM has no {symbol}")
            function.restype, *function.argtypes = types
            self._bound[name] = function
        return self._bound[name](*arguments)

    def parse_options(self, options: Sequence[str]) -> bool:
        """Returns False if one is refused. The others are still set."""
        argv = [os.fsencode(word) for word in ("wavecc", *options)]
        given = (len(argv), (c_char_p * len(argv))(*argv), b"", 0, self._call("nullStream"))
        return bool(self._call("parseOptions", *given, None, None, False))

    @property
    def has_options_in_contexts(self) -> bool:
        """From LLVM 24 on, most passes read those of their context, and not the process's."""
        return hasattr(self._library, _FUNCTIONS["getOptions"][0])

    def parse_options_into(self, context: int, options: Sequence[str]) -> None:
        argv = [os.fsencode(word) for word in ("wavecc", *options)]
        given = ((c_char_p * len(argv))(*argv), len(argv), b"", 0, self._call("nullStream"))
        self._call("parseOptionsInto", self._call("getOptions", context), *given, None, None)

    def copy_options(self, source: int, context: int) -> None:
        self._call("assignOptions", *(self._call("getOptions", x) for x in (context, source)))

    def set_diagnostic_handler(self, context: int, handler: object) -> None:
        """Unlike the C API's, it is given only those remarks that were asked for."""
        self._call("setDiagnosticHandler", context, handler, None, True)

    def diagnostic_fields(self, diagnostic: int) -> DiagnosticFields:
        """It must be a remark, or a warning of a failed optimisation."""
        kind, function, file, pass_name = _read(_DIAGNOSTIC, diagnostic)
        name = ctypes.string_at(pass_name).decode() if pass_name else ""
        return DiagnosticFields(kind, function, file, name)

    def demangle(self, symbol: bytes, with_signature: bool) -> str | None:
        if not (address := self._call("itaniumDemangle", len(symbol), symbol, with_signature)):
            return None
        name = os.fsdecode(ctypes.string_at(address))
        _libc.free(c_void_p(address))
        return name

    def clone_function(self, function: int) -> int:
        # All zeros is an empty ValueMap. It is never freed, as the values in it point back at it.
        return int(self._call("cloneFunction", function, _libc.calloc(1, _VALUE_MAP_BYTES), None))

    def delete_body(self, function: int) -> None:
        self._call("deleteBody", function, False)

    def reorder_functions(self, present: Sequence[int], wanted: Sequence[int]) -> None:
        """Each sequence has all functions of one module, which are in a doubly linked list."""
        if [*present] == [*wanted]:
            return
        one, other = present[:2]
        places = range(0, _FUNCTION_BYTES, _WORD)
        found = [at for at in places if _pointer_at(other + at) == one + at]
        if len(found) != 1 or _pointer_at(one + found[0] + _WORD) != other + found[0]:
            raise LlvmError("this build of libLLVM lays out its functions in an unknown way")
        end = _pointer_at(one + found[0])
        for node, following in itertools.pairwise((end, *(x + found[0] for x in wanted), end)):
            c_size_t.from_address(node + _WORD).value = following
            link = c_size_t.from_address(following)
            link.value = node | link.value % _WORD  # some builds mark the end in a low bit

    def remove_dead_constant_users(self, constant: int) -> None:
        self._call("removeDeadConstantUsers", constant)

    def expand_constant_users(self, constants: Sequence[int]) -> None:
        given = (c_void_p * len(constants))(*constants)
        self._call("expandConstantUsers", given, len(given), None, True, False)

    def struct_types(self, module: c_void_p) -> list[int]:
        vector = (c_void_p * 3)()  # its start, its end and the end of its room
        self._call("getIdentifiedStructTypes", vector, module)
        start, end, _ = (address or 0 for address in vector)
        return list((c_void_p * ((end - start) // _WORD)).from_address(start))

    def name_struct(self, kind: int, name: str) -> None:
        self._call("setStructName", kind, *_text(name))

    def range_in(self, attribute: int) -> tuple[int, int] | None:
        """Returns nothing for one of more than 64 bits."""
        address = self._call("getRange", ctypes.byref(c_void_p(attribute)))
        lower, bits, upper, _ = _read(_CONSTANT_RANGE, address)
        return (lower, upper) if bits <= 64 else None

    def place_of_subprogram_type(self) -> int:
        """Returns which operand of a function's debug entry is its type."""
        return _TYPE_OF_SUBPROGRAM

    def place_of_fusion(self, machine: int, twin: int) -> int | None:
        """Returns where TargetOptions::AllowFPOpFusion lies in two new target machines.

        The place differs between builds, so it is told by the defaults of that field and of its
        neighbours. What an earlier machine has left in the gaps of one is not in the other too.
        """
        starts = range(0, _MACHINE_BYTES - _OPTIONS.size, _WORD)
        found = [at for at in starts if _are_defaults(machine + at) and _are_defaults(twin + at)]
        return found[0] + _FUSION_IN_OPTIONS if len(found) == 1 else None

    def fuse_everywhere(self, machine: int, place: int) -> None:
        if not _are_defaults(machine + place - _FUSION_IN_OPTIONS):
            raise LlvmError("this target machine has other options than its like")
        c_int.from_address(machine + place).value = _FUSION_FAST

    def place_of_subtarget(self, machines: Mapping[str, int], triple: str) -> int | None:
        """Returns where target machines, given by their processors, point at an MCSubtargetInfo.

        That is told by its contents. A gap in one machine may still point at a freed one.
        """
        # Unlike a plain read, one through this file fails if a word is no address.
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            found = [
                at
                for at in range(0, _MACHINE_BYTES, _WORD)
                if all(
                    _is_subtarget(memory.fileno(), _pointer_at(machine + at), triple, cpu)
                    for cpu, machine in machines.items()
                )
            ]
        return found[0] if len(found) == 1 else None

    def has_feature(self, machine: int, place: int, feature: str) -> bool:
        subtarget = _pointer_at(machine + place)
        return bool(self._call("checkFeatures", subtarget, *_text(f"+{feature}")))

    def scheduling_model(self, machine: int, place: int, cpu: str) -> int:
        """Returns its address."""
        return int(self._call("getSchedModelForCPU", _pointer_at(machine + place), *_text(cpu)))

    def isa_version(self, cpu: str, layout: str) -> tuple[int, int]:
        """The stepping follows these two in the `layout`."""
        packed = self._call("getIsaVersion", *_text(cpu)).to_bytes(_WORD, "little")
        major, minor = struct.unpack_from(layout, packed)
        return major, minor


def _are_defaults(options: int) -> bool:
    empty_string = (options + 16, 0)  # it points at its own inline buffer
    return _read(_OPTIONS, options) == (*empty_string, 0, 0, _FUSION_STANDARD, 0, 1, 0, 0, 0)


def _is_subtarget(memory: int, address: int, triple: str, cpu: str) -> bool:
    try:
        triple_size, size, text = _SUBTARGET.unpack(os.pread(memory, _SUBTARGET.size, address))
    except (OSError, OverflowError, struct.error):
        return False
    return bool(triple_size == len(triple) and text[:size] == cpu.encode())


def _pointer_at(address: int) -> int:
    return c_void_p.from_address(address).value or 0


def _read(layout: struct.Struct, address: int) -> tuple[Any, ...]:
    return layout.unpack(ctypes.string_at(address, layout.size))


def _text(text: str) -> tuple[bytes, int]:
    encoded = os.fsencode(text)
    return encoded, len(encoded)
