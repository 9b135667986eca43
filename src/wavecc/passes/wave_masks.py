"""Finding ballots of 64 lanes of which only the lower 32 count, as in code ported from CUDA."""

from wavecc import own_warnings
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Instruction, Integer, Opcode, Value
from wavecc.passes import Decision, launch_bounds
from wavecc.targets import processors

NAME = "wave-masks"

_BALLOT, _HALF = "llvm.amdgcn.ballot.i64", 32
_REASON = "a mask of 64 lanes is cut to 32 bits; keep it in an unsigned long long"


def run(module: Module, cpu: str, features: str) -> list[Decision]:
    """It needs optimised IR, which has lost the branches for the other size of wave."""
    if not (ballot := module.function(_BALLOT)) or not (hardware := processors.hardware_of(cpu)):
        return []
    names = set()
    for call in ballot.call_sites():
        function, users = call.function, [*call.users()]
        enabled = f"{features},{function.attribute('target-features')}"
        is_wide = hardware.wave_size > _HALF or "+wavefrontsize64" in enabled
        is_half_full = function.is_kernel and launch_bounds.bound_of(function) <= _HALF
        if is_wide and not is_half_full and users and all(_drops_upper(module, x) for x in users):
            names.add(readable(function))
    return [Decision(NAME, name, False, _REASON, own_warnings.WAVE_MASK) for name in sorted(names)]


def _drops_upper(module: Module, user: Value) -> bool:
    if not isinstance(user, Instruction):
        return False
    if user.opcode == Opcode.TRUNCATE:
        return module.bits_of(user.type) == _HALF
    mask = user.operand(1) if user.opcode == Opcode.AND else None
    return isinstance(mask, Integer) and mask.value == 2**_HALF - 1
