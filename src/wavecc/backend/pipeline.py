"""Optimising a module and generating its code. This runs in a worker process."""

from wavecc.backend.job import BackEndJob, Warnings
from wavecc.errors import Declined
from wavecc.llvm.ir import Context
from wavecc.llvm.library import Library, LlvmError
from wavecc.llvm.target_machine import TargetMachine


def run(job: BackEndJob) -> Warnings | Declined:
    """Write the job's object. Errors are declined, so that clang can put them in its words."""
    try:
        return _compile(job)
    except (LlvmError, OSError) as error:
        return Declined(str(error))


def _compile(job: BackEndJob) -> Warnings | Declined:
    settings = job.settings
    library = Library(job.libllvm)
    # The bitcode is fresh from the same LLVM, so there is nothing to upgrade or to verify.
    library.set_options(("-disable-auto-upgrade-debug-info", *settings.llvm_options))
    target = (settings.triple, settings.cpu, settings.features, settings.level)
    with (
        TargetMachine(library, *target) as machine,
        Context(library, settings.discard_value_names) as context,
        open(job.bitcode, "rb") as bitcode,
    ):
        module = context.parse(bitcode.read())
        if module.has_variable("llvm.global_ctors") or module.has_variable("llvm.global_dtors"):
            # The C API would put them in .ctors, and the GPU runs only .init_array.
            return Declined("our back end does not handle device constructors")
        if settings.fuse_everywhere:
            machine.fuse_everywhere()
        machine.run_passes(module, settings.pipeline, settings.unroll_loops)
        from_optimiser = context.check()
        code = machine.emit_object(module)
        warnings = Warnings(from_optimiser, context.check())
    with open(job.output, "wb") as output:
        output.write(code)
    return warnings
