"""Marking code that a `-fgpu-rdc` compile leaves for the link to optimise.

Kernels with different thresholds need units of their own, and an object holds only one module.
"""

from wavecc.llvm.ir import Module
from wavecc.passes import Decision

NAME = "defer"

_MARK = "wavecc-unoptimised"


def run(module: Module) -> list[Decision]:
    for function in module.definitions():
        function.set_attribute(_MARK, "true")
    return []


def was_applied(module: Module) -> bool:
    return any(function.attribute(_MARK) for function in module.definitions())
