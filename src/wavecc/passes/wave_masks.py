"""Finding ballots of 64 lanes of which only the lower 32 count, as in code ported from CUDA."""

from collections.abc import Iterator

from wavecc import own_warnings
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function, Instruction, Integer, Opcode, Value
from wavecc.passes import Decision, launch_bounds
from wavecc.targets import processors

NAME = "wave-masks"

_BALLOT, _HALF = "llvm.amdgcn.ballot.i64", 32
_LANES = ("llvm.amdgcn.workitem.id.x", "llvm.amdgcn.mbcnt.hi")
_CUT, _WHOLE, _DEEPEST = "cut", "whole", 3
_REASON = "a mask of 64 lanes is cut to 32 bits; keep it in an unsigned long long"


def run(module: Module, cpu: str, features: str) -> list[Decision]:
    """It needs optimised IR, which has lost the branches for the other size of wave."""
    if not (ballot := module.function(_BALLOT)) or not (hardware := processors.hardware_of(cpu)):
        return []
    functions: dict[Function, None] = {}
    for call in ballot.call_sites():
        enabled = f"{features},{call.function.attribute('target-features')}"
        is_wide = hardware.wave_size > _HALF or "+wavefrontsize64" in enabled
        uses = {*_uses(module, call, 0)}
        if is_wide and _CUT in uses and _WHOLE not in uses:
            functions[call.function] = None
    suspects = (x for x in functions if not _is_half_full(x, set()) and not _tells_halves_apart(x))
    names = sorted(set(map(readable, suspects)))
    return [Decision(NAME, name, False, _REASON, own_warnings.WAVE_MASK) for name in names]


def _uses(module: Module, mask: Value, depth: int) -> Iterator[str]:
    """A test for zero says nothing either way."""
    for user in mask.users():
        if not isinstance(user, Instruction):
            yield _WHOLE
            continue
        constants = [x.value for x in user.operands() if isinstance(x, Integer)]
        if user.opcode == Opcode.TRUNCATE:
            yield _CUT if module.bits_of(user.type) == _HALF else _WHOLE
        elif user.opcode in (Opcode.AND, Opcode.COMPARE_INTEGERS) and constants == [2**_HALF - 1]:
            yield _CUT
        elif user.opcode == Opcode.AND and not constants and depth < _DEEPEST:
            yield from _uses(module, user, depth + 1)
        elif user.opcode != Opcode.COMPARE_INTEGERS or constants != [0]:
            yield _WHOLE


def _is_half_full(function: Function, seen: set[Function]) -> bool:
    """Returns whether only blocks of at most 32 threads run it."""
    if function.is_kernel:
        return launch_bounds.bound_of(function) <= _HALF
    seen.add(function)
    callers = {call.function for call in function.call_sites()}
    return bool(callers) and all(x in seen or _is_half_full(x, seen) for x in callers)


def _tells_halves_apart(function: Function) -> bool:
    """Code that asks whether its lane is below 32 may leave the upper lanes out on purpose."""
    for call in function.calls():
        if isinstance(call.callee, Function) and call.callee.name.startswith(_LANES):
            users = (x for x in call.users() if isinstance(x, Instruction))
            tests = (x.operand(1) for x in users if x.opcode == Opcode.COMPARE_INTEGERS)
            if any(isinstance(x, Integer) and x.value in (_HALF - 1, _HALF) for x in tests):
                return True
    return False
