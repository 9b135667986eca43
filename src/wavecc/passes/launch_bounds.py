"""Bounding the block size of kernels that state no bound."""

import math
from collections.abc import Callable

from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function
from wavecc.passes import UNSTATED, Decision
from wavecc.targets.processors import MAX_THREADS

NAME = "launch-bounds"
ATTRIBUTE = "amdgpu-flat-work-group-size"

_NVPTX_SIZES = ("nvvm.maxntid", "nvvm.reqntid")
_NVPTX_STATEMENTS = (*_NVPTX_SIZES, "nvvm.maxnreg")  # ptxas refuses the last beside a bound


def is_stated(kernel: Function) -> bool:
    for_amd = kernel.attribute(ATTRIBUTE) not in (None, f"1,{UNSTATED}")
    return for_amd or any(map(kernel.attribute, _NVPTX_STATEMENTS))


def bound_of(kernel: Function) -> int:
    """As the code generator takes it."""
    if sizes := next(filter(None, map(kernel.attribute, _NVPTX_SIZES)), None):
        return math.prod(map(int, sizes.split(",")))
    most = (kernel.attribute(ATTRIBUTE) or "").rpartition(",")[2].strip()
    return int(most) if most.isdecimal() and 0 < int(most) <= MAX_THREADS else MAX_THREADS


def run(module: Module, wanted: Callable[[str], int | None]) -> list[Decision]:
    """`wanted` gives the bound for a kernel's symbol, or None for the target's default."""
    decisions = []
    for kernel in module.kernels():
        bound = wanted(kernel.name)
        if is_stated(kernel):
            reason = f"left alone, as it states a bound of {bound_of(kernel)}"
            decisions += [Decision(NAME, readable(kernel), False, reason)] if bound else []
        else:
            if module.platform.clang_sets_bounds:
                kernel.set_attribute(ATTRIBUTE, f"1,{bound or MAX_THREADS}")
            elif bound:
                kernel.set_attribute(_NVPTX_SIZES[0], bound)
            reason = f"bounded to {bound} threads"
            decisions += [Decision(NAME, readable(kernel), True, reason)] if bound else []
    return decisions
