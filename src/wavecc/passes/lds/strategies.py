"""The passes of each value of `--gpu-lds`, and the modules that they cannot lower."""

from collections.abc import Mapping

from wavecc.errors import WaveccError
from wavecc.llvm import demangling
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Variable
from wavecc.passes import Decision
from wavecc.passes.lds import lowering, placing, pointers
from wavecc.passes.lds.reach import Reach, Uses
from wavecc.settings import knobs
from wavecc.targets import processors

AUTO = "lds-auto"
LLVMS_PASS = "amdgpu-lower-module-lds"  # the code generator runs it on whatever is left
PASSES = (pointers.NAME, lowering.MODULE, lowering.TABLE, lowering.CLONE)
PIPELINES: Mapping[str, tuple[str, ...]] = {
    knobs.LLVM: (),
    knobs.MODULE: (lowering.MODULE,),
    knobs.POINTER: (pointers.NAME, lowering.MODULE),
    knobs.TABLE: (lowering.TABLE,),
    knobs.CLONE: (lowering.CLONE,),
}


def limit_of(cpu: str) -> int:
    hardware = processors.hardware_of(cpu)
    if hardware is None:
        raise WaveccError(f"it is not known how much LDS {cpu} has")
    return hardware.lds_per_block


def run(module: Module, strategy: str, cpu: str) -> list[Decision]:
    return [decision for name in PIPELINES[strategy] for decision in run_pass(module, name, cpu)]


def run_pass(module: Module, name: str, cpu: str) -> list[Decision]:
    reach = Reach(module)
    if not reach.variables or is_lowered(reach):
        return []
    if why := obstacle(reach):
        raise WaveccError(f"{name} cannot lower this file, as {why}", "use --gpu-lds=llvm for it")
    if name == pointers.NAME:
        return pointers.run(reach, pointers.width_for(limit_of(cpu)))
    return lowering.run(reach, name)


def is_lowered(uses: Uses) -> bool:
    return any(variable.tag(placing.ADDRESS) is not None for variable in uses.variables)


def obstacle(reach: Reach) -> str | None:
    for variable in reach.variables:
        if why := _obstacle_in(reach, variable):
            return f"'{demangling.demangle(variable.name)}' {why}"
    # LLVM waits for such a load only if its own lowering has given it an alias scope.
    for function in reach.module.functions():
        if not function.is_defined and ".load" in (name := function.intrinsic) and ".lds" in name:
            return f"it loads straight into LDS ({name})"
    definitions = reach.module.definitions()
    if shader := next((function for function in definitions if function.is_shader), None):
        return f"'{demangling.demangle(shader.name)}' is a shader, and only kernels get LDS"
    unreached = (function for function in definitions if function not in reach.live)
    if any(reach.direct[function] for function in unreached) and reach.module.has_constructors:
        return "a device constructor may use LDS"  # its kernel is made later
    return None


def _obstacle_in(uses: Uses, variable: Variable) -> str | None:
    if uses.bit[variable] & uses.in_initialisers:
        return "has an alias, or its address is in an initialiser"
    if (contents := variable.initialiser) and not contents.is_undefined:
        return "has an initialiser"
    return "is a named barrier" if "named.barrier" in variable.value_type.text else None
