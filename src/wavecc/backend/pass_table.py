"""Each of our passes as a row. A pipeline's text, its errors, its help and its steps follow."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from wavecc.backend import division
from wavecc.backend.lds_lowering import LdsLowering
from wavecc.errors import WaveccError
from wavecc.llvm import target_machine
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import (
    Decision,
    function_hints,
    inline_growth,
    inlining,
    launch_bounds,
    launches,
    splitting,
    waves,
)
from wavecc.passes.lds import strategies
from wavecc.settings import KernelEntry, TargetTuning, knobs
from wavecc.settings.knobs import Tuning
from wavecc.settings.thresholds import Policy, Thresholds

MATCH, KEEP = "match", "keep"  # options that are no knobs

_INLINER = "always-inline,cgscc(inline)"
_OF_INLINE = {name.removeprefix("inline-"): name for name in knobs.BY_NAME if "inline-" in name}


class Call(NamedTuple):
    """One run of a pass."""

    module: Module
    tuning: Tuning
    limits: Thresholds
    cpu: str
    machine: TargetMachine | None  # if the code is AMDGPU's

    def run_llvm(self, pipeline: str) -> None:
        run = self.machine.run_passes if self.machine else target_machine.run_passes
        run(self.module, pipeline)


class Pass(NamedTuple):
    run: Callable[[Call], list[Decision]]
    options: Mapping[str, str] = {}  # with the knob that each sets
    required: str = ""  # one of those


def _launch_bounds(call: Call) -> list[Decision]:
    return launch_bounds.run(call.module, lambda _: int(call.tuning.get(knobs.BOUND, 0)) or None)


def _waves(call: Call) -> list[Decision]:
    return waves.run(call.module, call.cpu, "", lambda _: call.tuning.get(knobs.WAVES))


def _hint(name: str, option: str) -> Pass:
    return Pass(
        lambda x: function_hints.run(x.module, name, x.tuning[name]), {option: name}, option
    )


def _inline(call: Call) -> list[Decision]:
    inliner = partial(call.run_llvm, _INLINER)
    if call.limits.inlines_all:
        return inline_growth.run(call.module, inliner)
    only_watching = Policy(0, 0, alloca_cutoff=None, vector_bonus=0, built_in_bonus=0, scale=1)
    return inlining.run(call.module, call.limits.policy or only_watching, inliner)


def _split(call: Call) -> list[Decision]:
    apart = KernelEntry(splitting.NAME, str(call.tuning[MATCH]), "*", {knobs.INLINE: 0})
    units = division.of_module(call.module, TargetTuning(entries=(apart,)), {}).units
    if len(units) == 1:
        return [Decision(splitting.NAME, "", False, "left whole, as all kernels or none match")]
    unit = next(each for each in units if bool(each.tuning) != (call.tuning.get(KEEP) == "rest"))
    if unit.cut:
        splitting.run(call.module, unit.cut, call.run_llvm, lambda: None)
    homed = dict.fromkeys(x for each in units if each.cut for x in each.cut.imported or ())
    return [
        Decision(splitting.NAME, "", True, f"{x} is defined in the first unit alone") for x in homed
    ]


def _launches(call: Call) -> list[Decision]:
    copy, decisions = call.module.context.parse(call.module.bitcode()), []
    for symbol, (threads, obstacle) in launches.run(copy).inferences.items():
        reason = f"every launch has at most {threads} threads" if threads else obstacle
        decisions.append(Decision(launches.NAME, readable(symbol), bool(threads), reason))
    return decisions


def _lds(name: str, call: Call) -> list[Decision]:
    if not call.machine:
        raise WaveccError(f"the pass {name} is for AMDGPU code, not {call.module.triple}")
    if name == strategies.AUTO:
        return LdsLowering(call.module, call.machine, call.cpu).run(knobs.AUTO)
    return strategies.run_pass(call.module, name, call.cpu)


PASSES: Mapping[str, Pass] = {
    launch_bounds.NAME: Pass(_launch_bounds, {"max": knobs.BOUND}),
    waves.NAME: Pass(_waves, {"request": knobs.WAVES}),
    inlining.NAME: Pass(_inline, {"threshold": knobs.INLINE, **_OF_INLINE}),
    function_hints.UNROLL: _hint(function_hints.UNROLL, "threshold"),
    function_hints.SCHEDULER: _hint(function_hints.SCHEDULER, "strategy"),
    splitting.NAME: Pass(_split, {MATCH: MATCH, KEEP: KEEP}, required=MATCH),
    launches.NAME: Pass(_launches),
    **{name: Pass(partial(_lds, name)) for name in (*strategies.PASSES, strategies.AUTO)},
}
