"""Trying the strategies for LDS on copies of a module, above all for `--gpu-lds=auto`.

A trial generates code, as registers may be the real limit. So it runs only where bytes are saved.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.binary import Region, kernels
from wavecc.binary.kernels import Kernel
from wavecc.errors import WaveccError
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Context, Module
from wavecc.llvm.library import LlvmError
from wavecc.llvm.target_machine import TargetMachine, run_passes
from wavecc.passes.lds import frames, packing, placing, strategies
from wavecc.passes.lds.reach import Reach
from wavecc.settings import knobs
from wavecc.targets import occupancy, processors
from wavecc.targets.processors import Hardware

_KEPT = "LLVM's lowering is kept, as"


class LdsTrials(NamedTuple):
    bitcode: bytes
    machine: TargetMachine
    cpu: str

    @contextlib.contextmanager
    def copy(self) -> Iterator[Module]:
        with Context() as context:  # which keeps its diagnostics to itself
            yield context.parse(self.bitcode)

    def sizes(self, strategy: str) -> dict[str, int]:
        """Returns each kernel's static LDS by symbol, or nothing if the strategy does not apply."""
        with contextlib.suppress(WaveccError), self.copy() as module:
            strategies.run(module, strategy, self.cpu)
            if strategy == knobs.LLVM:
                run_passes(module, strategies.LLVMS_PASS, self.machine)
            return {kernel.name: placing.static_size(kernel) for kernel in module.kernels()}
        return {}

    def compiled(self, strategy: str) -> dict[str, Kernel]:
        """Returns the kernels by symbol, or nothing if their code cannot be generated."""
        try:
            with self.copy() as module:
                strategies.run(module, strategy, self.cpu)
                code = Region.of_bytes(self.machine.emit(module), "a trial's code")
                module.context.check()
        except (WaveccError, LlvmError):
            return {}
        return {kernel.symbol: kernel for kernel in kernels.read(code)}


def choose(module: Module, machine: TargetMachine, cpu: str) -> tuple[str, str]:
    """Returns a strategy, and why. It is LLVM's, unless ours helps a kernel and harms none."""
    reach, hardware = Reach(module), processors.hardware_of(cpu)
    if (why := strategies.obstacle(reach)) or not hardware:
        return knobs.LLVM, f"{_KEPT} {why or 'the processor is not known'}"
    trials, plan = LdsTrials(module.bitcode(), machine, cpu), frames.plan(reach)
    theirs, limit = trials.sizes(knobs.LLVM), hardware.lds_per_block
    # The table and the clones take the same bytes, and the other two take no fewer.
    ours = {kernel.name: frame.size for kernel, frame in plan.frames.items()}
    if over := [symbol for symbol in ours if theirs[symbol] > limit]:
        return knobs.CLONE, f"clone is used, as {readable(over[0])} would not fit otherwise"
    if all(_blocks(hardware, ours[name]) <= _blocks(hardware, theirs[name]) for name in ours):
        return knobs.LLVM, f"{_KEPT} ours would let no kernel run more blocks at once"
    dynamic = {kernel.name for kernel in reach.kernels if reach.total[kernel] & reach.dynamic}
    before, why = trials.compiled(knobs.LLVM), "its code cannot be generated"
    for strategy in (knobs.CLONE, knobs.TABLE) if plan.varying else (knobs.CLONE,):
        if before and (after := trials.compiled(strategy)):
            is_better, why = compare(hardware, before, after, dynamic)
            if is_better:
                return strategy, f"{strategy} is used, as {why}"
    return knobs.LLVM, f"{_KEPT} {why}"


def _blocks(hardware: Hardware, size: int) -> int:
    """Returns how many blocks LDS lets run at once. There are never more than waves."""
    taken = packing.align(size, hardware.lds_granule)
    return min(hardware.lds_pool // max(taken, 1), 4 * hardware.max_waves)


def compare(
    hardware: Hardware, before: Mapping[str, Kernel], after: Mapping[str, Kernel], dynamic: set[str]
) -> tuple[bool, str]:
    """Returns whether `after` is better, and why. Registers count too, so it takes real code."""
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
    """Returns its waves per SIMD at its best block size, and at its largest."""
    demand = occupancy.Demand.of(kernel)
    at_bound = occupancy.at_launch(hardware, demand, kernel.max_threads)
    return occupancy.best_case(hardware, demand).waves, at_bound.waves
