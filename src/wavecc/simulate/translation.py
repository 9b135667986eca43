"""From optimised GPU IR to an x86-64 object. This runs in a worker process."""

import os
from functools import partial
from typing import NamedTuple

from wavecc.backend import BackEndJob, worker
from wavecc.errors import Declined, WaveccError
from wavecc.llvm import edits
from wavecc.llvm.builder import Builder
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.target_machine import TargetMachine, run_passes
from wavecc.llvm.values import Function, Linkage
from wavecc.passes import variable_copies
from wavecc.passes.lds import reach, strategies
from wavecc.passes.references import References
from wavecc.simulate import lds, retargeting, rewriter, tables
from wavecc.simulate.accesses import Accesses
from wavecc.system import files
from wavecc.targets import processors

_PRELUDE = os.path.join(os.path.dirname(__file__), "prelude.ll")
_TIDY = "always-inline,globaldce,function(early-cse)"  # nothing that would judge what may alias


class SimulationJob(NamedTuple):
    units: list[BackEndJob]  # each has left its optimised bitcode
    lds_strategies: tuple[str, ...]
    target: str
    cpu: str
    output: str

    def run(self) -> bool | Declined | WaveccError:
        first, work = self.units[0], partial(_translate, self)
        return worker.on_module(first.libllvm, first.optimised, work, first.options.llvm_options)


def _translate(job: SimulationJob, module: Module) -> bool:
    context, options = module.context, job.units[0].options
    declared: list[lds.Declared] = []
    with TargetMachine(options.triple, options.cpu, options.features, options.level) as gpu:
        units = (module, *(context.read(unit.optimised) for unit in job.units[1:]))
        for unit, strategy in zip(units, job.lds_strategies, strict=True):
            _check(unit)
            if reach.variables_of(unit):
                lds.stage_copies(unit)
            lds.mark(unit, declared)
            lower_lds(unit, strategy, gpu, options.cpu)
            if unit is not module:
                variable_copies.absorb(module, unit)
    text = retargeting.for_cpu(_rewritten(module, _target(job), declared))
    result = context.parse(os.fsencode(text))
    with open(_PRELUDE) as prelude:
        result.absorb(context.parse((retargeting.HEADER + prelude.read()).encode()))
    result.verify()
    level = min(options.level, 1)
    with TargetMachine(retargeting.TRIPLE, job.cpu, "", level) as cpu:
        run_passes(result, _TIDY, cpu)
        code = cpu.emit(result)
    context.check()
    files.write(job.output, code)
    return True


def lower_lds(unit: Module, strategy: str, gpu: TargetMachine, cpu: str) -> None:
    """As for the GPU, LLVM's pass has the last word."""
    strategies.run(unit, strategy, cpu)
    run_passes(unit, strategies.LLVMS_PASS, gpu)


def _check(unit: Module) -> None:
    obstacles = {
        "assembly at file scope": unit.has_assembly,
        "-mprintf-kind=buffered": unit.has_metadata("llvm.printf.fmts"),
        "device constructors": unit.has_constructors,
    }
    for name, is_present in obstacles.items():
        if is_present:
            raise WaveccError(f"the simulator cannot run {name}")


def _target(job: SimulationJob) -> tables.Target:
    hardware = processors.hardware_of(job.units[0].options.cpu)
    if hardware is None:
        raise WaveccError(f"the simulator does not know {job.units[0].options.cpu}")
    is_wide = "+wavefrontsize64" in job.units[0].options.features.split(",")
    return tables.Target(job.target, 64 if is_wide else hardware.wave_size, hardware.lds_per_block)


def _rewritten(module: Module, target: tables.Target, declared: list[lds.Declared]) -> str:
    _drop_unused(module)
    edits.set_layout(module, retargeting.GPU_LAYOUT)
    callees = list(References(module).address_takers)
    in_lds = dict.fromkeys(reach.variables_of(module))
    variables = [data for data in module.variables() if data.is_defined and data not in in_lds]
    numbers = {variable: number for number, variable in enumerate(variables, len(declared))}
    with Builder(module) as build:
        static_lds = lds.place(build)
        rewritten = rewriter.rewrite(build, Accesses(build, declared, numbers), target.wave_size)
    symbols = tables.ProgramSymbols(static_lds, declared, variables, callees)
    description = tables.describe(module, target, symbols, rewritten)
    for variable in in_lds:
        edits.delete_variable(variable)
    edits.strip_debug_information(module)
    run_passes(module, "strip-dead-prototypes")
    return module.text() + description


def _drop_unused(module: Module) -> None:
    """The functions that no kernel reaches go, and so do unreachable blocks."""
    for symbol in (*module.definitions(), *module.aliases()):
        if not (isinstance(symbol, Function) and symbol.is_kernel):
            symbol.relink(Linkage.INTERNAL)
    for name in USED_LISTS:
        module.set_used(
            name, [kept for kept in module.used(name) if not isinstance(kept, Function)]
        )
    run_passes(module, "globaldce,function(unreachableblockelim)")
    for name in USED_LISTS:
        module.set_used(name, ())
