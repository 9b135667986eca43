"""What takes the place of the GPU's intrinsics and of its inline assembly."""

import re
from collections.abc import Callable

from wavecc.llvm import edits
from wavecc.llvm.builder import Builder
from wavecc.llvm.types import Type
from wavecc.llvm.values import InlineAssembly, Instruction, Integer, Opcode, Value

Site = Callable[[], Value]  # gives an instruction its site, when it first needs one

_GPU = "llvm.amdgcn."


def _of_gpu(names: str) -> frozenset[str]:
    return frozenset(_GPU + name for name in names.split())


BARRIER, SLEEP = f"{_GPU}s.barrier", f"{_GPU}s.sleep"
GRID_BARRIER = f"{_GPU}ds.gws.barrier"
ORDERING = _of_gpu("wave.barrier s.waitcnt")
_COMPARING = _of_gpu("icmp fcmp")
# runtime/wave_operations.cpp has these, and runtime/arithmetic.cpp the next.
ACROSS_LANES = _COMPARING | _of_gpu(
    """ballot readfirstlane readlane ds.bpermute ds.permute ds.swizzle update.dpp mov.dpp mov.dpp8
    permlane16 permlanex16 permlane64"""
)
_OF_OWN_LANE = _of_gpu("writelane inverse.ballot")
_ARITHMETIC = """rcp_f32 rcp_f64 sqrt_f32 sqrt_f64 rsq_f32 rsq_f64 exp2_f32 log_f32 sin_f32 cos_f32
fract_f32 fract_f64 frexp_mant_f32 frexp_mant_f64 frexp_exp_f32 frexp_exp_f64 fmul_legacy_f32
fmed3_f32 trig_preop_f64 cvt_pkrtz_f32 fdot2_f32 sdot2 udot2 sdot4 udot4 sdot8 udot8 sudot4 sudot8
sad_u8 sad_u16 mul_i24 mul_u24 mulhi_i24 mulhi_u24 alignbyte ubfe sbfe perm mbcnt_lo mbcnt_hi"""
ARITHMETIC = frozenset(_ARITHMETIC.split())

# Positions in runtime/abi.h's State, among its 32-bit and its 64-bit fields.
_WORDS = "workitem.id.x workitem.id.y workitem.id.z - workgroup.id.x workgroup.id.y workgroup.id.z"
_WORD_FIELDS = {_GPU + name: index for index, name in enumerate(_WORDS.split())}
_WORD_FIELDS |= {f"{_GPU}groupstaticsize": 8, f"{_GPU}lds.kernel.id": 9}
POINTER_FIELDS = {f"{_GPU}implicitarg.ptr": 2, f"{_GPU}dispatch.ptr": 3}

_AT_SITE = {
    BARRIER: "wavesim_barrier",
    SLEEP: "wavesim_sleep",
    GRID_BARRIER: "wavesim_grid_barrier",
    **dict.fromkeys(("llvm.trap", "llvm.debugtrap", "llvm.ubsantrap"), "wavesim_trap"),
}
_SPACE_TESTS = {f"{_GPU}is.shared": "sim.is_shared", f"{_GPU}is.private": "sim.is_private"}
_CLOCKS = _of_gpu("s.memtime s.memrealtime") | {"llvm.readcyclecounter", "llvm.readsteadycounter"}
_REAL_TIME_MESSAGE = 131
# Hints, and the message that would wake the host.
_WITHOUT_EFFECT = ORDERING | _of_gpu(
    "s.sendmsg s.setprio sched.barrier sched.group.barrier iglp.opt"
)
_GENERIC_HINTS = """assume donothing experimental.noalias.scope.decl fake.use invariant.end
lifetime.start lifetime.end prefetch sideeffect"""
_WITHOUT_EFFECT |= {f"llvm.{name}" for name in _GENERIC_HINTS.split()}
_OF_FIRST_ARGUMENT = ("llvm.canonicalize", "llvm.launder.invariant.group")
# Other generic intrinsics mean the same on x86-64, if they take no pointer.
_SAFE_WITH_POINTERS = ("llvm.ptrmask", "llvm.objectsize", "llvm.is.constant")
_FOR_GPU_ALONE = ("amdgcn.", "r600.", "experimental.", "read_", "write_", "stack", "va_", "set.")
# rocPRIM's atomic load and store of 16 bytes, with any cache bits and the wait that follows.
_WIDE_ACCESS = re.compile(
    r"\s*(?:flat|global|ds)_(load|read|store|write)_(?:dwordx4|b128) \$0, \$1"
    r"(?:[ \t]+(?:off|glc|dlc|sc[01]|scope:\w+))*\s+s_wait\w+ [\w()]+\s*"
)
_WIDE_BYTES = 16


def replace_assembly(build: Builder, call: Instruction, assembly: InlineAssembly) -> None:
    """Two kinds have an exact meaning on the CPU. Any other is left in place, to be refused."""
    arguments = call.arguments()
    build.move_before(call)
    if not assembly.text.strip():  # it only holds back the optimiser
        if call.type.is_void:
            call.erase()
        elif [argument.type for argument in arguments] == [call.type]:
            call.replace(arguments[0])
    elif match := _WIDE_ACCESS.fullmatch(assembly.text):
        if not arguments or not arguments[0].type.is_pointer:
            return
        wide = build.i64.integer(8 * _WIDE_BYTES)
        if match[1] in ("load", "read"):
            access = build.load(wide, arguments[0])
            call.replace(build.from_integer(access, call.type))
        else:
            access = build.store(build.as_integer(arguments[1], wide), arguments[0])
            call.erase()
        edits.make_atomic(access, _WIDE_BYTES)


def replace(build: Builder, call: Instruction, name: str, wave_size: int, site: Site) -> bool:
    """Returns False if the simulator cannot run it. The builder stands before the call."""
    if name in _WITHOUT_EFFECT:
        call.erase()
    elif name in _AT_SITE:
        build.call_named(_AT_SITE[name], build.void, site())
        call.erase()
    elif result := (
        _about_the_thread(build, call, name, wave_size)
        or _across_lanes(build, call, name, site)
        or _arithmetic(build, call, name)
    ):
        call.replace(result)
    else:
        has_pointers = any(value.type.is_pointer for value in (call, *call.arguments()))
        is_generic = not name.removeprefix("llvm.").startswith(_FOR_GPU_ALONE)
        return is_generic and (not has_pointers or name in _SAFE_WITH_POINTERS)
    return True


def _about_the_thread(build: Builder, call: Instruction, name: str, wave_size: int) -> Value | None:
    if name in _WORD_FIELDS:
        return build.call_named("sim.word", build.i32, build.word(_WORD_FIELDS[name]))
    if name in POINTER_FIELDS:
        address = build.call_named("sim.long", build.i64, build.word(POINTER_FIELDS[name]))
        return build.from_integer(address, call.type)
    if name in _SPACE_TESTS:
        pointer = build.as_integer(call.operand(0), build.i64)
        return build.call_named(_SPACE_TESTS[name], build.i1, pointer)
    is_message = name == f"{_GPU}s.sendmsg.rtn"
    if name in _CLOCKS or (is_message and Integer(call.operand(0)).value == _REAL_TIME_MESSAGE):
        return build.from_integer(build.call_named("wavesim_clock", build.i64), call.type)
    return build.word(wave_size) if name == f"{_GPU}wavefrontsize" else None


def _across_lanes(build: Builder, call: Instruction, name: str, site: Site) -> Value | None:
    if name not in ACROSS_LANES | _OF_OWN_LANE or not _fits_a_word(build, call.type):
        return None
    arguments = call.arguments()
    if name in _COMPARING:
        left, right, predicate = arguments
        name, arguments = f"{_GPU}ballot", [build.compare(Integer(predicate).value, left, right)]
    words = (build.as_integer(argument, build.i64) for argument in arguments)
    result = build.call_named(f"wavesim_{_short(name)}", build.i64, site(), *words)
    return build.from_integer(result, call.type)


def _arithmetic(build: Builder, call: Instruction, name: str) -> Value | None:
    arguments = call.arguments()
    if name in _OF_FIRST_ARGUMENT:
        return arguments[0]
    if name == "llvm.fmuladd":  # the GPU fuses it, and its maths library counts on that
        return build.call(build.intrinsic("llvm.fma", call.type), arguments)
    floats = [build.module.bits_of(value.type) for value in arguments if value.type.is_float]
    symbol = _short(name) + (f"_f{max(floats[0], 32)}" if floats else "")
    is_long = call.type.is_integer and build.module.bits_of(call.type) > 32
    if not name.startswith(_GPU) or symbol not in ARITHMETIC or is_long:
        return None
    passed = (
        build.cast(Opcode.FLOAT_EXTEND, argument, _at_least_single(build, argument.type))
        if argument.type.is_float
        else build.as_integer(argument, build.i64)
        for argument in arguments
    )
    kind = _at_least_single(build, call.type) if call.type.is_float else build.i64
    result = build.call_named(f"wavesim_{symbol}", kind, *passed)
    if call.type.is_float:
        return build.cast(Opcode.FLOAT_TRUNCATE, result, call.type)
    return build.from_integer(result, call.type)


def _short(name: str) -> str:
    return name.removeprefix(_GPU).replace(".", "_")


def _fits_a_word(build: Builder, kind: Type) -> bool:
    return not kind.is_aggregate and build.module.bits_of(kind) <= 64


def _at_least_single(build: Builder, kind: Type) -> Type:
    return build.float if build.module.bits_of(kind) < 32 else kind
