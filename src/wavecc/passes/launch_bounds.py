"""Bounding the block size of kernels that state no bound."""

import math
from collections.abc import Mapping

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
    """Returns its launch bound, as the code generator takes it."""
    if sizes := next(filter(None, map(kernel.attribute, _NVPTX_SIZES)), None):
        return math.prod(map(int, sizes.split(",")))
    most = (kernel.attribute(ATTRIBUTE) or "").rpartition(",")[2].strip()
    return int(most) if most.isdecimal() and 0 < int(most) <= MAX_THREADS else MAX_THREADS


def of_kernels(module: Module) -> dict[str, int]:
    return {kernel.name: bound_of(kernel) for kernel in module.kernels()}


def run(module: Module, wanted: Mapping[str, int | None]) -> list[Decision]:
    """Bounds the kernels. One with no bound in `wanted`, by symbol, gets the target's default."""
    decisions = []
    for kernel in module.kernels():
        bound = wanted.get(kernel.name)
        if is_stated(kernel):
            applied, reason = False, f"left alone, as it states a bound of {bound_of(kernel)}"
        else:
            applied, reason = True, f"bounded to {bound} threads"
            if module.platform.clang_sets_bounds:
                kernel.set_attribute(ATTRIBUTE, f"1,{bound or MAX_THREADS}")
            elif bound:
                kernel.set_attribute(_NVPTX_SIZES[0], bound)
        if bound:
            decisions.append(Decision(NAME, readable(kernel), applied, reason))
    return decisions
