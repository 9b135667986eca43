"""A trial of each thing in `cxx`, on a sample whose answer is known.

They set options, and may crash where a layout is wrong. So they need a process of their own.
"""

from collections.abc import Callable

from wavecc.llvm import LlvmError, builder, demangling, edits, subtargets, target_machine
from wavecc.llvm.ir import Context, Module
from wavecc.llvm.library import api
from wavecc.llvm.target_machine import TargetMachine, run_passes
from wavecc.llvm.values import Function

_TRIPLE = "amdgcn-amd-amdhsa"
_MOST_KINDS = 100  # of diagnostics
_SAMPLE = b"""target triple = "amdgcn-amd-amdhsa"
%first = type { i8 }
%second = type { i32, %first }
@cells = addrspace(3) global %second poison

define i32 @callee(i32 range(i32 3, 9) %narrow, i128 range(i128 1, 5) %wide) {
  ret i32 %narrow
}
define i32 @caller() !dbg !3 {
  %x = call i32 @callee(i32 4, i128 2), !dbg !5
  ret i32 %x
}
define ptr @user() {
  ret ptr addrspacecast (ptr addrspace(3) @cells to ptr)
}
define float @sum(float %a, float %b, float %c) {
  %product = fmul float %a, %b
  %sum = fadd float %product, %c
  ret float %sum
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "file", directory: "/folder")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "caller", file: !1, type: !4, spFlags: DISPFlagDefinition,
  unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 7, column: 2, scope: !3)
"""
_LOOP = b"""define void @count(ptr %cell) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr %cell
  %next = add i32 %i, 1
  %is_last = icmp eq i32 %next, 8
  br i1 %is_last, label %end, label %loop
end:
  ret void
}
"""


def fault() -> str:
    """Returns the first thing that the loaded library does otherwise than we rely on."""
    for subject, holds in _CHECKS.items():
        try:
            with Context() as context:
                if not holds(context.parse(_SAMPLE)):
                    return f"it differs from the LLVMs that we know in {subject}"
        except LlvmError as error:
            return str(error)
    return ""


def _function(module: Module, name: str) -> Function:
    return next(function for function in module.functions() if function.name == name)


def _options(_: Module) -> bool:
    is_refused = not api.cxx.parse_options(["-no-such-option"])
    return is_refused and api.cxx.parse_options(["-pass-remarks=^inline$"])


def _reach_of_options(module: Module) -> bool:
    """An option must hold in present contexts and in later ones, and outlast the next option."""

    def is_unrolled(context: Context) -> bool:
        run_passes(loop := context.parse(_LOOP), "function(loop-unroll)")
        return loop.text().count("store") > 1

    was_unrolled = is_unrolled(module.context)
    api.set_options(("-unroll-threshold=0",))
    api.set_options(("-unroll-max-count=99",))
    with Context() as later:
        return was_unrolled and not is_unrolled(module.context) and not is_unrolled(later)


def _remarks(module: Module) -> bool:
    """The code generator has remarks too, which were not asked for."""
    context = module.context
    context.keeps_remarks = True
    with TargetMachine(_TRIPLE, "gfx90a", "", 0) as machine:
        machine.lay_out(module)
        run_passes(module, "cgscc(inline)")
        machine.emit(module)
    if len(context.remarks) != 1 or len(context.kept_remarks) != 1:
        return False
    kind, pass_name, function, _, *place = context.kept_remarks[0]
    is_named = (pass_name, function) == ("inline", "caller")
    return 0 < kind < _MOST_KINDS and is_named and place == ["file", "/folder", "7:2"]


def _demangling(_: Module) -> bool:
    return (demangling.demangle("_Z1fi"), demangling.readable("_Z1fi")) == ("f(int)", "f")


def _cloning(module: Module) -> bool:
    original = _function(module, "sum")
    copy = edits.clone(original)
    module.verify()
    bodies = ([*map(edits.printed, function.instructions())] for function in (original, copy))
    return copy != original and next(bodies) == next(bodies)


def _deleting(module: Module) -> bool:
    """The cast in that function outlives it, as a constant."""
    (cells,), user = module.variables(), _function(module, "user")
    user.drop_definition()
    had_users = any(cells.users())
    api.cxx.remove_dead_constant_users(cells)
    return not user.is_defined and had_users and not any(cells.users())


def _ordering(module: Module) -> bool:
    edits.order_functions(module, ("sum", "caller", "callee"))
    copy = edits.clone(_function(module, "user"))  # it goes to the end
    names = [function.name for function in module.functions()]
    return names == ["sum", "caller", "user", "callee", copy.name]


def _expanding(module: Module) -> bool:
    builder.expand_constant_users(module.variables())
    module.verify()
    return len([*_function(module, "user").instructions()]) == 2


def _struct_types(module: Module) -> bool:
    before = [module.struct(name) for name in ("second", "first")]
    edits.number_types(module)
    return before == [module.struct(f"wavecc.type{number}") for number in range(2)]


def _ranges(module: Module) -> bool:
    callee = _function(module, "callee")
    return (edits.range_of(callee, 0), edits.range_of(callee, 1)) == ((3, 9), None)


def _subprograms(module: Module) -> bool:
    signature = edits.debug_signature(module, _function(module, "caller"))
    kind = signature and api.MetadataAsValue(module.context.handle, signature.type)
    return bool(kind) and "!DISubroutineType(" in api.take_message(api.PrintValueToString(kind))


def _fusion(module: Module) -> bool:
    """If the option is not found, clang compiles what needs it. But it must not be another."""
    if not target_machine.place_of_fusion(_TRIPLE):
        return True

    def code(is_set: bool, flag: bytes) -> bytes:
        text = _SAMPLE.replace(b"= fmul", b"= fmul" + flag).replace(b"= fadd", b"= fadd" + flag)
        with TargetMachine(_TRIPLE, "gfx90a", "", 3) as machine:
            if is_set:
                machine.fuse_everywhere()
            copy = module.context.parse(text)
            machine.lay_out(copy)
            return machine.emit(copy)

    return code(True, b"") == code(False, b" contract") != code(False, b"")


def _subtargets(_: Module) -> bool:
    """If they are not found, targets share no work. But what is found must be true."""
    features, names = ["mai-insts", "gfx11-insts"], ("gfx90a", "gfx1100", "gfx1101", "gfx1150")
    try:
        old, new, alike, later = (subtargets.describe(name, features) for name in names)
    except (LlvmError, OSError):
        return True
    return (
        ([*old.features], [*new.features]) == (["mai-insts"], ["gfx11-insts"])
        and old.scheduling_model != new.scheduling_model == alike.scheduling_model
        and (old.isa_version, later.isa_version) == ((9, 0), (11, 5))
    )


_CHECKS: dict[str, Callable[[Module], bool]] = {
    "the parsing of options": _options,  # the next one needs what it sets
    "where options hold": _reach_of_options,
    "the delivery or the fields of remarks": _remarks,
    "demangling": _demangling,
    "the copying of functions": _cloning,
    "the deleting of functions and constants": _deleting,
    "the list of functions": _ordering,
    "the expanding of constants": _expanding,
    "the listing or the naming of structs": _struct_types,
    "the layout of ranges": _ranges,
    "the operands of a function's debug entry": _subprograms,
    "the layout of the target options": _fusion,
    "what it says of processors": _subtargets,
}
