"""Attributes for every function: settings that LLVM reads there, and a mark for the device link."""

from wavecc.llvm.ir import Module
from wavecc.passes import Decision
from wavecc.settings.thresholds import UNROLL_ATTRIBUTE

UNROLL, SCHEDULER = "unroll", "scheduler"
# Kernels with different thresholds need units of their own, and an object of `-fgpu-rdc` holds only
# one module. So its compile marks the code, and leaves it for the link to optimise.
DEFER = "defer"

_KEYS = {UNROLL: UNROLL_ATTRIBUTE, SCHEDULER: "amdgpu-sched-strategy", DEFER: "wavecc-unoptimised"}


def run(module: Module, name: str, value: object) -> list[Decision]:
    """Sets it on callees too, as their loops are unrolled before they are inlined."""
    functions = module.definitions()
    for function in functions:
        function.set_attribute(_KEYS[name], value)
    return [Decision(name, "", bool(functions), f"{value}, on {len(functions)} functions")]


def is_deferred(module: Module) -> bool:
    return any(function.attribute(_KEYS[DEFER]) for function in module.definitions())
