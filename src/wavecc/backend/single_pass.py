"""Running one step of a pipeline on its own. This runs in a worker process."""

from collections.abc import Callable
from typing import NamedTuple

from wavecc.backend import division, pipeline_text, remarks
from wavecc.backend.lds_lowering import LdsLowering
from wavecc.backend.pipeline_text import Step
from wavecc.errors import WaveccError
from wavecc.llvm.ir import Context, Module
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.target_machine import TargetMachine, run_passes
from wavecc.passes import (
    function_hints,
    inline_growth,
    inlining,
    launch_bounds,
    launches,
    splitting,
    waves,
)
from wavecc.passes.decision import Decision, readable
from wavecc.passes.lds import strategies
from wavecc.targets import processors
from wavecc.tuning import knobs, thresholds
from wavecc.tuning.entries import Entry, TargetTuning
from wavecc.tuning.thresholds import Policy, Thresholds

_TRIPLE = "amdgcn-amd-amdhsa"
_LEVEL = "O2"  # whose thresholds LLVM's inliner has when it runs alone
_INLINER = "always-inline,cgscc(inline)"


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
            module = context.parse(data, name)
            module.verify()
            if step.name == launches.NAME:
                decisions = _launches(context.parse(data, name))
            else:
                decisions = _with_machine(module, step, limits, cpu or _processor(module))
            context.check()
            module.verify()
            return Result(module.text().encode() if as_text else module.bitcode(), decisions)
    except LlvmError as error:
        return WaveccError(str(error))
    except WaveccError as error:
        return error


def _processor(module: Module) -> str:
    named = (each.attribute("target-cpu") for each in module.definitions())
    return next(filter(None, named), processors.DEFAULT.name)


def _with_machine(module: Module, step: Step, limits: Thresholds, cpu: str) -> list[Decision]:
    if not module.triple:
        module.set_triple(_TRIPLE)
    if not module.triple.startswith("amdgcn"):
        if step.name in (*strategies.PASSES, strategies.AUTO):
            raise WaveccError(f"the pass {step.name} is for AMDGPU code, not {module.triple}")
        return _apply(module, step, limits, cpu, lambda text: run_passes(module, text))
    with TargetMachine(module.triple, cpu, "", level=2) as machine:
        machine.lay_out(module)
        if step.name == strategies.AUTO:
            return LdsLowering(module, machine, cpu).run(knobs.AUTO)
        if step.name in strategies.PASSES:
            return strategies.run_pass(module, step.name, cpu)
        return _apply(module, step, limits, cpu, lambda text: machine.run_passes(module, text))


def _apply(
    module: Module, step: Step, limits: Thresholds, cpu: str, run_llvm: Callable[[str], None]
) -> list[Decision]:
    name, tuning = step
    if name == launch_bounds.NAME:
        return launch_bounds.run(module, lambda _: int(tuning.get(knobs.BOUND, 0)) or None)
    if name == waves.NAME:
        return waves.run(module, cpu, "", lambda _: tuning.get(knobs.WAVES))
    if name in (function_hints.UNROLL, function_hints.SCHEDULER):
        return function_hints.run(module, name, tuning[name])
    if name == inlining.NAME and limits.inlines_all:
        return inline_growth.run(module, lambda: run_llvm(_INLINER))
    if name == inlining.NAME:
        only_watching = Policy(0, 0, alloca_cutoff=None, vector_bonus=0, built_in_bonus=0, unit=1)
        return inlining.run(module, limits.policy or only_watching, lambda: run_llvm(_INLINER))
    if name == splitting.NAME:
        return _split(module, step, run_llvm)
    run_llvm(name)
    return []


def _split(module: Module, step: Step, run_llvm: Callable[[str], None]) -> list[Decision]:
    apart = Entry(splitting.NAME, str(step.tuning[pipeline_text.MATCH]), "*", {knobs.INLINE: 0})
    units = division.of_module(module, TargetTuning(entries=(apart,)), {}).units
    if len(units) == 1:
        return [Decision(splitting.NAME, "", False, "left whole, as all kernels or none match")]
    keeps_rest = step.tuning.get(pipeline_text.KEEP) == "rest"
    unit = next(each for each in units if bool(each.tuning) != keeps_rest)
    if unit.cut:
        splitting.run(module, unit.cut, run_llvm, lambda: None)
    homed = dict.fromkeys(x for each in units if each.cut for x in each.cut.imported or ())
    return [
        Decision(splitting.NAME, "", True, f"{x} is defined in the first unit alone") for x in homed
    ]


def _launches(host: Module) -> list[Decision]:
    decisions = []
    for symbol, (threads, obstacle) in launches.run(host).inferences.items():
        reason = f"every launch has at most {threads} threads" if threads else obstacle
        decisions.append(Decision(launches.NAME, readable(symbol), bool(threads), reason))
    return decisions
