"""Running one step of a pipeline on its own. This runs in a worker process."""

from typing import NamedTuple

from wavecc.backend import remarks
from wavecc.backend.pass_table import PASSES, Call
from wavecc.backend.pipeline_text import Step
from wavecc.errors import WaveccError
from wavecc.llvm.ir import Context, Module
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import Decision, inlining
from wavecc.settings import thresholds
from wavecc.targets import processors

_TRIPLE = "amdgcn-amd-amdhsa"
_KNOWN_TARGETS = ("amdgcn", "nvptx", "x86_64")
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # bare, and in a wrapper
_LEVEL = "O2"  # whose thresholds LLVM's inliner has when it runs alone


class Result(NamedTuple):
    data: bytes
    decisions: list[Decision]


def run(
    libllvm: str, name: str, data: bytes, step: Step, cpu: str | None, as_text: bool
) -> Result | WaveccError:
    """`name` and `data` are a file of IR. With no `cpu`, the IR's own is taken."""
    is_inline = step.name == inlining.NAME
    limits = thresholds.translate(step.tuning if is_inline else {}, _LEVEL)
    try:
        api.load(libllvm)
        reporting = remarks.options((), steers_inliner=is_inline)
        api.set_options(("-preserve-bc-uselistorder", *limits.options, *reporting))
        with Context() as context:
            module = _read(context, data, name)
            module.verify()
            call = Call(module, step.tuning, limits, cpu or _processor(module), None)
            decisions = _with_machine(step.name, call)
            context.check()
            module.verify()
            return Result(module.text().encode() if as_text else module.bitcode(), decisions)
    except LlvmError as error:
        return WaveccError(str(error))
    except WaveccError as error:
        return error


def _read(context: Context, data: bytes, name: str) -> Module:
    """As LLVM's `opt` does, it takes a missing data layout from the triple."""
    with Context() as scratch:
        probe = scratch.parse(data, name)
        triple, is_laid_out = probe.triple or _TRIPLE, bool(probe.layout)
    if is_laid_out or not triple.startswith(_KNOWN_TARGETS):
        return context.parse(data, name)
    with TargetMachine(triple, "", "", level=2) as machine:
        if not data.startswith(_BITCODE):  # the parser fills in alignments by the layout
            empty = context.parse(b"")
            machine.lay_out(empty)
            data = b'target datalayout = "%s" %s' % (empty.layout, data)
        module = context.parse(data, name)
        machine.lay_out(module)
    return module


def _processor(module: Module) -> str:
    named = (each.attribute("target-cpu") for each in module.definitions())
    return next(filter(None, named), processors.DEFAULT.name)


def _with_machine(name: str, call: Call) -> list[Decision]:
    module = call.module
    if not module.triple:
        module.set_triple(_TRIPLE)
    if not module.triple.startswith("amdgcn"):
        return _apply(name, call)
    with TargetMachine(module.triple, call.cpu, "", level=2) as machine:
        machine.lay_out(module)
        return _apply(name, call._replace(machine=machine))


def _apply(name: str, call: Call) -> list[Decision]:
    if name in PASSES:
        return PASSES[name].run(call)
    call.run_llvm(name)
    return []
