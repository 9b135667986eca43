"""A unit's LDS: choosing the strategy, running it, and explaining a kernel that does not fit."""

from collections.abc import Callable

from wavecc.backend import LDS_OVERFLOW
from wavecc.errors import WaveccError
from wavecc.llvm.ir import Module
from wavecc.llvm.library import LlvmError
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import Decision
from wavecc.passes.lds import placing, strategies
from wavecc.passes.lds.packing import WIDEST_ACCESS
from wavecc.passes.lds.reach import Uses
from wavecc.settings import knobs

_MOST_PADDING = 256


def run(
    module: Module,
    machine: TargetMachine,
    cpu: str,
    wanted: str,
    generate_code: Callable[[], None],
    is_generated_later: bool,
) -> tuple[str, list[Decision]]:
    """Lowers the module's LDS, and generates its code. Returns the strategy that was used."""
    uses = Uses(module)
    unlowered = module.bitcode() if _may_overflow(uses, cpu) else b""
    strategy, decisions = knobs.LLVM, []
    if wanted != knobs.AUTO:
        strategy = wanted
    elif uses.in_functions and not strategies.is_lowered(uses):
        from wavecc.backend import lds_trials  # it reads code objects, with heavy imports

        strategy, reason = lds_trials.choose(module, machine, cpu)
        decisions.append(Decision(strategies.AUTO, "", strategy != knobs.LLVM, reason))
    if strategy != knobs.LLVM:
        decisions += strategies.run(module, strategy, cpu)
        module.verify()
        if max(map(placing.static_size, module.kernels()), default=0) > strategies.limit_of(cpu):
            explanation = _explanation(unlowered, machine, cpu, strategy)
            raise explanation or WaveccError("a kernel needs more LDS than there is")
    elif is_generated_later and (explanation := _explanation(unlowered, machine, cpu, strategy)):
        raise explanation
    try:
        generate_code()
    except LlvmError as error:
        # Under LLVM's lowering, only the code generator knows what does not fit.
        if LDS_OVERFLOW in str(error):
            raise _explanation(unlowered, machine, cpu, strategy) or error from None
        raise
    return strategy, decisions


def _may_overflow(uses: Uses, cpu: str) -> bool:
    """Returns whether any strategy might, with all the padding and pointers that there could be."""

    def most_bytes(variables: int) -> int:
        shapes = (uses.shape[variable] for variable in uses.members(variables))
        return sum(shape.size + shape.alignment + 2 * WIDEST_ACCESS for shape in shapes)

    own = (most_bytes(named & ~uses.in_functions) for named in uses.direct.values())
    most = most_bytes(uses.in_functions) + max(own, default=0)
    return most > 0 and most > strategies.limit_of(cpu)


def _explanation(bitcode: bytes, machine: TargetMachine, cpu: str, used: str) -> WaveccError | None:
    from wavecc.backend.lds_trials import LdsTrials
    from wavecc.passes.lds import overflow

    if not bitcode:
        return None
    trials, limit = LdsTrials(bitcode, machine, cpu), strategies.limit_of(cpu)
    sizes = {strategy: trials.sizes(strategy) for strategy in dict.fromkeys((knobs.TABLE, used))}
    # The table takes the least but for padding, and LLVM's pass can be slow.
    if any(0 < size - limit < _MOST_PADDING for size in sizes[knobs.TABLE].values()):
        sizes[knobs.LLVM] = trials.sizes(knobs.LLVM)
    sizes = {strategy: by_kernel for strategy, by_kernel in sizes.items() if by_kernel}
    if max(sizes.get(used, {}).values(), default=0) <= limit:
        return None
    with trials.copy() as module:
        return overflow.explain(module, used, limit, sizes)
