"""The pipeline: each of our passes as a row, in the order in which a compile runs them.

`wavetool opt` runs single rows. The text of its pipelines, its errors and its help follow.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from wavecc.backend import CODE_GENERATOR, OPTIMISER, Unit, division, lds_lowering, remarks
from wavecc.errors import WaveccError
from wavecc.llvm import target_machine
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import (
    Decision,
    callee_bounds,
    function_hints,
    inline_growth,
    inlining,
    launch_bounds,
    launches,
    splitting,
    waves,
)
from wavecc.passes.function_hints import DEFER, SCHEDULER, UNROLL
from wavecc.passes.lds import strategies
from wavecc.settings import KernelEntry, TargetTuning, knobs
from wavecc.settings.thresholds import Policy, Thresholds

# A phase of a compile runs its rows, and then that part of LLVM. This one has none.
BETWEEN = "between the optimiser and the code generator"
MATCH, KEEP = "match", "keep"  # options that are no knobs

_INLINER = "always-inline,cgscc(inline)"
_OF_INLINE = {name.removeprefix("inline-"): name for name in knobs.BY_NAME if "inline-" in name}


class PassWork(NamedTuple):
    """All that a pass is given."""

    module: Module
    unit: Unit
    limits: Thresholds
    machine: TargetMachine | None  # `wavetool opt` has one only for AMDGPU
    cpu: str
    features: str = ""
    remarks: tuple[str, ...] = ()
    unroll_loops: bool = True
    proceed: Callable[[], None] = lambda: None  # runs the rest of the phase
    note_lds_strategy: Callable[[str], None] = lambda _: None
    is_generated_later: bool = False  # by clang, so `proceed` meets no error of the code generator

    def run_llvm(self, pipeline: str) -> None:
        target_machine.run_passes(self.module, pipeline, self.machine, self.unroll_loops)


class PassRow(NamedTuple):
    run: Callable[[PassWork], list[Decision]]
    # For compiles:
    phase: str | None = None  # with none, no compile runs it
    when: Callable[[PassWork], object] = lambda _: True
    encloses: bool = False  # the rest of the phase runs only where it calls `proceed`
    is_quiet: bool = False  # its decisions would only repeat the settings
    # For `wavetool opt`:
    options: Mapping[str, str] | None = {}  # with the knob that each sets; None hides the pass
    required: str = ""  # one of those
    run_alone: Callable[[PassWork], list[Decision]] | None = None  # if `run` needs a compile


def _split(work: PassWork) -> list[Decision]:
    if work.unit.cut:
        splitting.run(work.module, work.unit.cut, work.run_llvm, work.proceed)
    return []


def _fit_callees(work: PassWork) -> list[Decision]:
    callee_bounds.run(work.module, work.unit.callers or {}, work.run_llvm)
    return []


def _split_alone(work: PassWork) -> list[Decision]:
    tuning = work.unit.tuning
    apart = KernelEntry(splitting.NAME, str(tuning[MATCH]), "*", {knobs.INLINE: 0})
    units = division.of_module(work.module, TargetTuning(entries=(apart,)), {}).units
    if len(units) == 1:
        return [Decision(splitting.NAME, "", False, "left whole, as all kernels or none match")]
    wants_matched = tuning.get(KEEP) != "rest"
    _split(work._replace(unit=next(unit for unit in units if bool(unit.tuning) == wants_matched)))
    imported = (name for unit in units if unit.cut for name in unit.cut.imported or ())
    reasons = (f"{name} is defined in the first unit alone" for name in dict.fromkeys(imported))
    return [Decision(splitting.NAME, "", True, reason) for reason in reasons]


def _hint(
    name: str, value: Callable[[PassWork], object], option: str = "", encloses: bool = False
) -> PassRow:
    """Returns the row that puts an attribute on every function, if there is a value for it."""
    return PassRow(
        lambda work: function_hints.run(work.module, name, value(work)),
        OPTIMISER,
        when=lambda work: value(work) is not None,
        encloses=encloses,
        is_quiet=True,
        options={option: name} if option else None,
        required=option,
    )


def _inline(work: PassWork) -> list[Decision]:
    if not work.limits.policy:
        return inline_growth.run(work.module, work.proceed)
    show = remarks.of_inliner(work.remarks, work.module.context.remarks.append)
    return inlining.run(work.module, work.limits.policy, work.proceed, show)


def _inline_alone(work: PassWork) -> list[Decision]:
    if not work.limits.policy and not work.limits.inlines_all:
        watching = Policy(0, 0, alloca_cutoff=None, vector_bonus=0, built_in_bonus=0, scale=1)
        work = work._replace(limits=work.limits._replace(policy=watching))
    return _inline(work._replace(proceed=partial(work.run_llvm, _INLINER)))


def _lds(work: PassWork) -> list[Decision]:
    wanted = str(work.unit.tuning.get(knobs.LDS, knobs.LLVM))
    machine = _amdgpu_machine(strategies.AUTO, work)
    given = (work.module, machine, work.cpu, wanted, work.proceed)
    used, decisions = lds_lowering.run(*given, work.is_generated_later)
    work.note_lds_strategy(used)
    return decisions


def _one_lds_pass(name: str, work: PassWork) -> list[Decision]:
    _amdgpu_machine(name, work)
    return strategies.run_pass(work.module, name, work.cpu)


def _amdgpu_machine(name: str, work: PassWork) -> TargetMachine:
    if not work.machine:
        raise WaveccError(f"the pass {name} is for AMDGPU code, not {work.module.triple}")
    return work.machine


def _launches(work: PassWork) -> list[Decision]:
    copy, decisions = work.module.context.parse(work.module.bitcode()), []
    for symbol, (threads, obstacle) in launches.run(copy).inferences.items():
        reason = f"every launch has at most {threads} threads" if threads else obstacle
        decisions.append(Decision(launches.NAME, readable(symbol), bool(threads), reason))
    return decisions


PASSES: Mapping[str, PassRow] = {
    # It is first, so that the others see only this unit. It also tidies up after the optimiser.
    splitting.NAME: PassRow(
        _split,
        OPTIMISER,
        when=lambda work: work.unit.cut,
        encloses=True,
        options={MATCH: MATCH, KEEP: KEEP},
        required=MATCH,
        run_alone=_split_alone,
    ),
    launch_bounds.NAME: PassRow(
        lambda work: launch_bounds.run(work.module, work.unit.bounds or {}),
        OPTIMISER,
        when=lambda work: work.unit.bounds is not None,
        options={"max": knobs.BOUND},
    ),
    # It follows the bounds, as the least number of waves depends on them.
    waves.NAME: PassRow(
        lambda work: waves.run(work.module, work.cpu, work.features, work.unit.waves),
        OPTIMISER,
        options={"request": knobs.WAVES},
    ),
    # It never proceeds, and so leaves all below to the link. That could no longer set a bound.
    DEFER: _hint(DEFER, lambda work: "true" if work.unit.is_deferred else None, encloses=True),
    UNROLL: _hint(UNROLL, lambda work: work.limits.unroll, option="threshold"),
    SCHEDULER: _hint(SCHEDULER, lambda work: work.unit.tuning.get(SCHEDULER), option="strategy"),
    # It is last, as it acts inside LLVM's inliner, and its markers copy all attributes set above.
    inlining.NAME: PassRow(
        _inline,
        OPTIMISER,
        when=lambda work: work.limits.policy or work.limits.inlines_all,
        encloses=True,
        options={"threshold": knobs.INLINE, **_OF_INLINE},
        run_alone=_inline_alone,
    ),
    # Only once all units are optimised is it known which functions stay calls, and from where.
    callee_bounds.NAME: PassRow(
        _fit_callees,
        BETWEEN,
        when=lambda work: work.unit.callers and work.module.platform.has_amd_settings,
        options=None,
    ),
    # It follows the optimiser, which may not see that two lowered addresses are one. It runs those
    # of the next rows that `--gpu-lds` calls for, and explains the code generator's overflows.
    "lds": PassRow(
        _lds,
        CODE_GENERATOR,
        when=lambda work: work.module.platform.has_amd_settings,
        encloses=True,
        options=None,
    ),
    **{name: PassRow(partial(_one_lds_pass, name)) for name in strategies.PASSES},
    strategies.AUTO: PassRow(lambda work: _lds(work._replace(unit=Unit({knobs.LDS: knobs.AUTO})))),
    # The build runs it on the host's IR, before any unit is made.
    launches.NAME: PassRow(_launches),
}
# The passes that `wavetool opt` offers, with their options.
OFFERED = {name: row.options for name, row in PASSES.items() if row.options is not None}


def run_phase(phase: str, work: PassWork, finish: Callable[[], None]) -> tuple[Decision, ...]:
    """Runs the rows of a phase that apply. `finish` is LLVM's part, which comes after them."""
    decisions: list[Decision] = []

    def proceed(rows: Iterator[PassRow]) -> None:
        for row in rows:
            decided = row.run(work._replace(proceed=partial(proceed, rows)))
            if not row.is_quiet:
                decisions.extend(decided)
            if row.encloses:
                return
        finish()

    proceed(row for row in PASSES.values() if row.phase == phase and row.when(work))
    return tuple(decisions)
