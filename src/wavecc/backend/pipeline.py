"""Optimising a unit and generating its code, with the passes of `pass_table`. In a worker."""

from functools import partial

from wavecc.backend import (
    CODE_GENERATOR,
    OPTIMISER,
    BackEndJob,
    OptimisationFailure,
    Outcome,
    Remark,
    Warnings,
    pass_table,
    remarks,
    retargeting,
    ties,
    worker,
)
from wavecc.backend.pass_table import PassWork
from wavecc.errors import Declined, WaveccError, Why
from wavecc.llvm import edits
from wavecc.llvm.ir import Module
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import function_hints, launch_bounds, wave_masks
from wavecc.passes.lds import strategies
from wavecc.passes.lds.reach import Uses
from wavecc.settings import thresholds
from wavecc.settings.thresholds import Thresholds
from wavecc.system import files

_LOWERS_LDS = "amdgpu-enable-lower-module-lds"


def run(job: BackEndJob) -> Outcome | Declined | WaveccError:
    """Compiles a unit and writes its outputs. All jobs of a worker need equal `libllvm_options`."""
    work, discards = partial(compile_module, job), job.options.discard_value_names
    return worker.on_module(job.libllvm, job.bitcode, work, libllvm_options(job), discards)


def libllvm_options(job: BackEndJob) -> tuple[str, ...]:
    """Returns the options that must be set in the process which compiles the job."""
    limits = _thresholds(job)
    # The code generator's choices depend on that order. clang drops it ahead of LTO, and lld drops
    # it when it hands a partition to the code generator.
    drops_order = job.options.is_before_lto or job.options.is_partitioned
    return (
        f"-preserve-bc-uselistorder={int(not drops_order)}",
        *job.llvm_options,
        *limits.options,
        *remarks.options(job.options.remarks, steers_inliner=limits.policy is not None),
    )


def _thresholds(job: BackEndJob) -> Thresholds:
    options = job.options
    tuning = job.unit.tuning if options.level else {}  # -O0 neither inlines nor unrolls
    return thresholds.translate(tuning, options.level_name, job.llvm_options, options.platform)


def compile_module(job: BackEndJob, module: Module) -> Outcome | Declined:
    """Writes the job's outputs. Its `libllvm_options` must be set."""
    options, context = job.options, module.context
    # The C API would put them in .ctors, and the GPU runs only .init_array.
    has_constructors = module.has_constructors and not options.leaves_code_to_link
    if has_constructors and not options.is_required:
        return Declined(Why.DEVICE_CONSTRUCTORS)
    if options.is_device_link and api.has_refused_option:  # it may be one of lld's own
        return Declined(Why.UNHANDLED_LINKER_FLAG, "-plugin-opt")
    context.keeps_remarks = bool(options.remarks) and not options.is_required
    if job.named:
        retargeting.rename(module, job.named, options.subtarget)
    with TargetMachine(options.triple, options.cpu, options.features, options.level) as machine:
        if options.fuse_everywhere:
            machine.fuse_everywhere()
        work = PassWork(module, job.unit, _thresholds(job), machine, options.cpu, options.features)
        work = work._replace(remarks=options.remarks, unroll_loops=options.unroll_loops)
        outcome = _optimise(job, work) if OPTIMISER in job.halves else Outcome()
        if CODE_GENERATOR in job.halves:
            if job.unit.cut:  # it is compiled with no regard to the others
                (callers,) = ties.callers_of([(job.unit, outcome.calls)])
                work = work._replace(unit=job.unit._replace(callers=callers))
            pass_table.run_phase(pass_table.BETWEEN, work, lambda: None)
        if CODE_GENERATOR not in job.halves or job.is_left_as_bitcode:
            module.forget_source_folder()
            if not job.is_left_as_bitcode:  # the code generator's key is these bytes
                edits.number_types(module)
            files.write(job.output, module.bitcode())
        else:
            by_clang = has_constructors or options.clang_generates_code
            outcome = outcome.joined(_generate(job, work, machine, by_clang))
            outcome = outcome._replace(is_bitcode=by_clang)
    warnings = outcome.warnings._replace(remarks=tuple(Remark(*x) for x in context.kept_remarks))
    return outcome._replace(warnings=warnings, remarks=tuple(context.remarks))


def _optimise(job: BackEndJob, work: PassWork) -> Outcome:
    module = work.module
    optimise = partial(_run_llvms_optimiser, job, work)
    outcome = Outcome(decisions=pass_table.run_phase(OPTIMISER, work, optimise))
    if job.unit.cut and not job.options.platform.joins_units:
        outcome = outcome._replace(calls=ties.calls_of(module, job.unit.cut))
    masks = wave_masks.run(module, job.options.cpu, job.options.features)
    outcome = outcome._replace(decisions=(*outcome.decisions, *masks))
    bounds = launch_bounds.of_kernels(module)
    failures = _failures(module, has_stand_ins=bool(job.unit.cut and job.unit.cut.called_elsewhere))
    return outcome._replace(warnings=Warnings(module.context.check(), (), failures), bounds=bounds)


def _failures(
    module: Module, has_stand_ins: bool = False
) -> tuple[tuple[str, tuple[OptimisationFailure, ...]], ...]:
    """Takes them from the context. A function that has gone may have been a stand-in's alone."""
    by_function, module.context.failures = module.context.failures, {}
    is_sure = {name: not has_stand_ins or bool(module.function(name)) for name in by_function}
    return tuple(
        (name, tuple(OptimisationFailure(*fields, is_sure[name]) for fields in failures))
        for name, failures in by_function.items()
    )


def _run_llvms_optimiser(job: BackEndJob, work: PassWork) -> None:
    options = job.options
    if options.level_name == "Oz" and not api.version.has_size_pipelines:
        raise LlvmError("this LLVM's C API has no pipeline for -Oz")
    if not options.is_device_link or function_hints.is_deferred(work.module):
        work.run_llvm(options.first_pipeline)
    else:  # LDS is lowered afterwards, as in any other compile
        api.set_options((f"-{_LOWERS_LDS}=false",))
        work.run_llvm(options.pipeline)
        given = (word for word in options.llvm_options if word.lstrip("-").startswith(_LOWERS_LDS))
        api.set_options((f"-{_LOWERS_LDS}=true", *given))


def _as_lld_leaves_it(job: BackEndJob, work: PassWork) -> Module:
    """lld lowers LDS ahead of its last passes, which shows wherever a function uses some."""
    module, uses = work.module, Uses(work.module)
    if not job.options.level or not uses.in_functions or strategies.is_lowered(uses):
        return module
    if any(word.lstrip("-").startswith(_LOWERS_LDS) for word in job.llvm_options):
        return module
    spaces = ["function(infer-address-spaces)"] if job.options.level > 1 else []
    work.run_llvm(",".join((strategies.LLVMS_PASS, *spaces, "amdgpu-attributor")))
    return module.context.parse(module.bitcode()) if job.options.is_partitioned else module


def _generate(job: BackEndJob, work: PassWork, machine: TargetMachine, by_clang: bool) -> Outcome:
    module = work.module
    warnings: list[str] = []
    used: list[str] = []

    def generate() -> None:
        final = _as_lld_leaves_it(job, work) if job.options.is_device_link else module
        if by_clang:
            files.write(job.lowered, final.bitcode())
        else:
            files.write(job.output, machine.emit(final))
        warnings.extend(module.context.check())

    if job.keeps_bitcode:
        files.write(job.optimised, module.bitcode())
    work = work._replace(note_lds_strategy=used.append, is_generated_later=by_clang)
    decisions = pass_table.run_phase(CODE_GENERATOR, work, generate)
    warned = Warnings((), tuple(warnings), _failures(module))
    return Outcome(warned, decisions, lds_strategies=tuple(used))
