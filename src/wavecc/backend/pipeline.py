"""Optimising a unit and generating its code. This runs in a worker process."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from wavecc.backend import (
    BEFORE_LINK,
    JOINED,
    LINK,
    WHOLE,
    BackEndJob,
    Calls,
    CodegenOptions,
    Outcome,
    Unit,
    Warnings,
    remarks,
    ties,
    worker,
)
from wavecc.backend.lds_lowering import LdsLowering
from wavecc.errors import Declined, WaveccError, Why
from wavecc.llvm.ir import Module
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import (
    Decision,
    deferral,
    function_hints,
    inline_growth,
    inlining,
    launch_bounds,
    splitting,
    waves,
)
from wavecc.settings import knobs, thresholds
from wavecc.settings.thresholds import Thresholds
from wavecc.system import files

T = TypeVar("T")

_LOWERS_LDS = "-amdgpu-enable-lower-module-lds"


def run_all(jobs: Sequence[BackEndJob]) -> list[Outcome] | Declined | WaveccError:
    """Write their outputs. They must have the same options."""
    outcomes = []
    for job in jobs:
        outcome = on_unit(job, partial(compile_module, job))
        if not isinstance(outcome, Outcome):
            return outcome
        outcomes.append(outcome)
    return outcomes


def on_unit(job: BackEndJob, work: Callable[[Module], T]) -> T | Declined | WaveccError:
    discards = job.options.discard_value_names
    return worker.on_module(job.libllvm, job.bitcode, work, libllvm_options(job), discards)


def libllvm_options(job: BackEndJob) -> tuple[str, ...]:
    settings, limits = job.options, thresholds_of(job)
    return (
        # The code generator's choices depend on it. Ahead of LTO, clang drops it.
        f"-preserve-bc-uselistorder={int(not settings.is_before_lto)}",
        *job.llvm_options,
        *limits.options,
        *remarks.options(settings.remarks, steers_inliner=limits.policy is not None),
    )


def thresholds_of(job: BackEndJob) -> Thresholds:
    settings = job.options
    tuning = job.unit.tuning if settings.level else {}  # -O0 neither inlines nor unrolls
    return thresholds.translate(tuning, settings.level_name, job.llvm_options, settings.platform)


def compile_module(job: BackEndJob, module: Module) -> Outcome | Declined:
    """The job's options must be set."""
    settings, context = job.options, module.context
    limits = thresholds_of(job)
    # The C API would put them in .ctors, and the GPU runs only .init_array.
    has_constructors = module.has_constructors and settings.stage != BEFORE_LINK
    if has_constructors and not settings.is_required:
        return Declined(Why.DEVICE_CONSTRUCTORS)
    by_clang = has_constructors or settings.clang_generates_code
    with TargetMachine(settings.triple, settings.cpu, settings.features, settings.level) as machine:
        if settings.fuse_everywhere:
            machine.fuse_everywhere()
        optimiser = _Optimiser(module, machine, settings, limits)
        decisions = [] if settings.stage == JOINED else optimiser.run(job.unit)
        bounds = {kernel.name: launch_bounds.bound_of(kernel) for kernel in module.kernels()}
        so_far = Outcome(Warnings(context.check()), tuple(decisions), bounds=bounds)
        if settings.stage == BEFORE_LINK:
            module.forget_source_folder()
        if settings.stage == BEFORE_LINK or (job.unit.cut and settings.joins_units):
            files.write(job.output, module.bitcode())
        else:
            generate = _assembly if settings.platform.emits_assembly else _object
            calls = ties.calls_of(module) if job.unit.cut else Calls()
            so_far = so_far.joined(generate(job, module, machine, by_clang))
            so_far = so_far._replace(is_bitcode=by_clang, calls=calls)
    return so_far._replace(remarks=tuple(context.remarks))


def _object(job: BackEndJob, module: Module, machine: TargetMachine, by_clang: bool) -> Outcome:
    if job.keeps_bitcode:
        files.write(job.optimised, module.bitcode())
    lds = LdsLowering(module, machine, job.options.cpu)
    decisions = lds.run(str(job.unit.tuning.get(knobs.LDS, knobs.LLVM)))
    if by_clang:
        files.write(job.lowered, module.bitcode())
    else:
        files.write(job.output, machine.emit_object(module))
    with lds.explaining_overflow():
        warnings = Warnings(code_generator=module.context.check())
    return Outcome(warnings, tuple(decisions), lds_strategies=(lds.strategy,))


def _assembly(job: BackEndJob, module: Module, machine: TargetMachine, by_clang: bool) -> Outcome:
    if by_clang:
        files.write(job.lowered, module.bitcode())
    else:
        files.write(job.output, machine.emit_assembly(module))
    return Outcome(Warnings(code_generator=module.context.check()))


class _Optimiser:
    """LLVM's pipeline, with our passes before and around it."""

    def __init__(
        self, module: Module, machine: TargetMachine, settings: CodegenOptions, limits: Thresholds
    ) -> None:
        self._module = module
        self._settings = settings
        self._limits = limits
        self._run_llvm = partial(machine.run_passes, module, unroll_loops=settings.unroll_loops)
        self._decisions: list[Decision] = []

    def run(self, unit: Unit) -> list[Decision]:
        optimise = partial(self._optimise, unit)
        if unit.cut:
            splitting.run(self._module, unit.cut, self._run_llvm, optimise)
        else:
            optimise()
        return self._decisions

    def _optimise(self, unit: Unit) -> None:
        module, settings, limits = self._module, self._settings, self._limits
        if unit.bounds is not None:  # first, as the least number of waves follows from the bound
            self._decisions += launch_bounds.run(module, unit.bounds.get)
        self._decisions += waves.run(module, settings.cpu, settings.features, unit.waves.get)
        if unit.is_deferred:
            deferral.run(module)
            return
        if limits.unroll is not None:
            function_hints.run(module, function_hints.UNROLL, limits.unroll)
        if scheduler := unit.tuning.get(knobs.SCHEDULER):
            function_hints.run(module, function_hints.SCHEDULER, scheduler)

        pipeline = self._pipeline
        if limits.policy:
            show = remarks.of_inliner(settings.remarks, module.context.remarks.append)
            self._decisions += inlining.run(module, limits.policy, pipeline, show)
        elif limits.inlines_all:
            self._decisions += inline_growth.run(module, pipeline)
        else:
            pipeline()

    def _pipeline(self) -> None:
        settings = self._settings
        if settings.level_name == "Oz" and not api.version.has_size_pipelines:
            raise LlvmError("this LLVM's C API has no pipeline for -Oz")
        if settings.stage != LINK:
            self._run_llvm(settings.pipeline)
        elif deferral.was_applied(self._module):
            self._run_llvm(settings._replace(stage=WHOLE).pipeline)
        else:  # LDS is lowered afterwards, as in any other compile
            api.set_options((f"{_LOWERS_LDS}=false",))
            self._run_llvm(settings.pipeline)
            given = (x for x in settings.llvm_options if x.lstrip("-").startswith(_LOWERS_LDS[1:]))
            api.set_options((f"{_LOWERS_LDS}=true", *given))
