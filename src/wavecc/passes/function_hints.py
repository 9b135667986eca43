"""Settings that LLVM reads from each function rather than from an option."""

from wavecc.llvm.ir import Module
from wavecc.passes import Decision
from wavecc.settings.thresholds import UNROLL_ATTRIBUTE

UNROLL, SCHEDULER = "unroll", "scheduler"
_ATTRIBUTES = {UNROLL: UNROLL_ATTRIBUTE, SCHEDULER: "amdgpu-sched-strategy"}


def run(module: Module, name: str, value: object) -> list[Decision]:
    """Sets it on callees too, as their loops are unrolled before they are inlined."""
    functions = module.definitions()
    for function in functions:
        function.set_attribute(_ATTRIBUTES[name], value)
    return [Decision(name, "", bool(functions), f"{value}, on {len(functions)} functions")]
