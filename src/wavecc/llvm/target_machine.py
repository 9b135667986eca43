"""A target machine: the optimiser's cost model and the code generator."""

import ctypes
import functools
from ctypes import c_void_p
from typing import Self

from wavecc.llvm.ir import Module
from wavecc.llvm.library import LlvmError, api
from wavecc.targets import platform_of, triple_for

_RELOC_PIC = 2
_CODE_MODEL_DEFAULT = 0
_ASSEMBLY_FILE, _OBJECT_FILE = 0, 1


def initialise(triple: str) -> None:
    platform = platform_of(triple)
    family = "X86" if triple.startswith("x86") else platform.family
    for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
        getattr(api, f"Initialize{family}{part}")()
    if platform.has_integrated_assembler:
        getattr(api, f"Initialize{family}AsmParser")()


class TargetMachine:
    def __init__(self, triple: str, cpu: str, features: str, level: int) -> None:
        initialise(triple)
        self._triple, triple = triple, triple_for(triple, cpu)
        target, message = c_void_p(), c_void_p()
        if api.GetTargetFromTriple(triple.encode(), target, message):
            raise LlvmError(api.take_message(message))
        names = (triple.encode(), cpu.encode(), features.encode())
        self.handle: int = api.CreateTargetMachine(
            target, *names, level, _RELOC_PIC, _CODE_MODEL_DEFAULT
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        api.DisposeTargetMachine(self.handle)

    def fuse_everywhere(self) -> None:
        """Does what `-ffp-contract=fast` does: allows fused multiply-add whatever the IR says.

        The C API has no setter for this, and without it `-ffast-math` gives other code than
        clang's.
        """
        if not (place := place_of_fusion(self._triple)):
            raise LlvmError("this build of libLLVM lays out its target options in an unknown way")
        api.cxx.fuse_everywhere(self.handle, place)

    def lay_out(self, module: Module) -> None:
        """Gives the module this machine's data layout, which IR written by hand often lacks."""
        layout = api.CreateTargetDataLayout(self.handle)
        api.SetModuleDataLayout(module.handle, layout)
        api.DisposeTargetData(layout)

    def emit(self, module: Module) -> bytes:
        """Returns the module's code: an object, or assembly where the platform takes that."""
        kind = _OBJECT_FILE
        if module.platform.emits_assembly:
            kind = _ASSEMBLY_FILE
            api.SetTargetMachineAsmVerbosity(self.handle, True)  # as clang has it
        message, buffer = c_void_p(), c_void_p()
        if api.TargetMachineEmitToMemoryBuffer(self.handle, module.handle, kind, message, buffer):
            raise LlvmError(api.take_message(message))
        return api.take_buffer(buffer)


@functools.cache
def place_of_fusion(triple: str) -> int | None:
    """Returns where in a machine `fuse_everywhere` writes, if that can be told."""
    with TargetMachine(triple, "", "", 0) as machine, TargetMachine(triple, "", "", 0) as twin:
        return api.cxx.place_of_fusion(machine.handle, twin.handle)


def run_passes(
    module: Module, pipeline: str, machine: TargetMachine | None = None, unroll_loops: bool = True
) -> None:
    """Runs LLVM's own passes. With no machine, they use a generic cost model."""
    if not api.version.has_size_pipelines:
        pipeline = pipeline.replace("default<Os>", "default<O2>").replace("link<Os>", "link<O2>")
    options = api.CreatePassBuilderOptions()
    api.PassBuilderOptionsSetLoopUnrolling(options, unroll_loops)
    api.PassBuilderOptionsSetLoopInterleaving(options, unroll_loops)  # as clang ties them
    error = api.RunPasses(
        module.handle, pipeline.encode(), machine.handle if machine else None, options
    )
    api.DisposePassBuilderOptions(options)
    if error:
        message = api.GetErrorMessage(error)
        text = ctypes.string_at(message).decode(errors="replace")
        api.DisposeErrorMessage(message)
        raise LlvmError(text)
