"""`--gpu-lds=auto`: LLVM's lowering, unless ours helps some kernel and harms none."""

from collections.abc import Mapping

from wavecc.backend.lds_trials import Trials
from wavecc.binary import Region, kernels
from wavecc.binary.kernels import Kernel
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes.lds import frames, packing, strategies
from wavecc.passes.lds.reach import Reach
from wavecc.settings import knobs
from wavecc.targets import occupancy, processors
from wavecc.targets.processors import Hardware

_KEPT = "LLVM's lowering is kept, as"


def choose(module: Module, machine: TargetMachine, cpu: str) -> tuple[str, str]:
    """The strategy, and the reason for it."""
    reach, hardware = Reach(module), processors.hardware_of(cpu)
    if (why := strategies.obstacle(reach)) or not hardware:
        return knobs.LLVM, f"{_KEPT} {why or 'the processor is not known'}"
    trials, plan = Trials(module.bitcode(), machine, cpu), frames.plan(reach)
    theirs, limit = trials.sizes(knobs.LLVM), hardware.lds_per_block
    # The table and the clones take the same bytes, and the other two take no fewer.
    ours = {kernel.name: frame.size for kernel, frame in plan.frames.items()}
    if over := [each for each in ours if theirs[each] > limit]:
        return knobs.CLONE, f"clone is used, as {readable(over[0])} would not fit otherwise"
    if all(_blocks(hardware, ours[x]) <= _blocks(hardware, theirs[x]) for x in ours):
        return knobs.LLVM, f"{_KEPT} ours would let no kernel run more blocks at once"
    dynamic = {each.name for each in reach.kernels if reach.total[each] & reach.dynamic}
    before, why = _kernels(trials, knobs.LLVM), "its code cannot be generated"
    for strategy in (knobs.CLONE, knobs.TABLE)[: 2 if plan.varying else 1] if before else ():
        if after := _kernels(trials, strategy):
            is_better, why = compare(hardware, before, after, dynamic)
            if is_better:
                return strategy, f"{strategy} is used, as {why}"
    return knobs.LLVM, f"{_KEPT} {why}"


def _blocks(hardware: Hardware, size: int) -> int:
    """As far as LDS decides. No unit holds more blocks than waves."""
    taken = packing.align(size, hardware.lds_granule)
    return min(hardware.lds_pool // max(taken, 1), 4 * hardware.max_waves)


def _kernels(trials: Trials, strategy: str) -> dict[str, Kernel]:
    code = trials.code(strategy)
    found = kernels.read(Region.of_bytes(code, "a trial's code")) if code else ()
    return {each.symbol: each for each in found}


def compare(
    hardware: Hardware, before: Mapping[str, Kernel], after: Mapping[str, Kernel], dynamic: set[str]
) -> tuple[bool, str]:
    """Registers count as much as LDS, so this takes the generated code."""
    gains = []
    for symbol, old in before.items():
        new, name = after[symbol], readable(symbol)
        waves = list(zip(_waves(hardware, old), _waves(hardware, new), strict=True))
        if any(now < then for then, now in waves):
            return False, f"ours would lower the occupancy of {name}"
        if new.scratch > old.scratch or new.vgpr_spills > old.vgpr_spills:
            return False, f"ours would give {name} more scratch"
        if symbol in dynamic and new.lds > old.lds:
            return False, f"ours would leave {name} less dynamic LDS"
        gains += [f"{name} goes from {a} to {b} waves per SIMD" for a, b in waves if b > a]
    return bool(gains), gains[0] if gains else "the bytes that ours saves raise no occupancy"


def _waves(hardware: Hardware, kernel: Kernel) -> tuple[int, int]:
    """At its best block size, and at its largest."""
    demand = kernel.demand()
    at_bound = occupancy.at_launch(hardware, demand, kernel.max_threads)
    return occupancy.best_case(hardware, demand).waves, at_bound.waves
