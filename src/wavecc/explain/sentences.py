"""An account of a kernel in plain words."""

from collections.abc import Iterator

from wavecc.errors import Place
from wavecc.explain import account, verdicts
from wavecc.explain.account import Account, Budget
from wavecc.explain.anatomy import Anatomy, Call
from wavecc.explain.verdicts import Slot
from wavecc.report import next_step
from wavecc.report.baseline import Figures
from wavecc.targets import occupancy
from wavecc.targets.processors import MAX_THREADS
from wavecc.tuner import findings

_CAUSES = {account.BOUND: "the launch bound", account.WAVES: "the request for waves"}
_SPARE_VGPRS = 8  # with more than these unused, the budget is not why a kernel spills


def of(known: Account) -> dict[str, list[str]]:
    """Returns the sentences by topic. A topic with none is left out."""
    parts = known.anatomy
    topics = {
        "Occupancy": _occupancy(known),
        "Registers": _of_ptxas(known) if known.row.is_from_cubin else _registers(known),
        "Scratch": _scratch(known),
        "Calls": map(_call, parts.calls if parts else ()),
        "LDS": _lds(known),
        "Suggestion": _suggestion(known),
        "Note": _caveats(known),
    }
    return {topic: lines for topic, sentences in topics.items() if (lines := [*sentences])}


def _occupancy(known: Account) -> Iterator[str]:
    row, model = known.row, known.model
    yield from next_step.sentences(row, known.launch)
    if not model or known.launch.block_size:
        return
    launched = {launch.threads: launch for launch in known.extracted.launches if launch.threads}
    for threads, launch in launched.items():
        waves = occupancy.of(model.hardware, row.demand(), threads).waves
        if waves != row.occupancy:
            outcome = f"{waves} fit" if waves else "it fails"
            yield f"At the launch with {threads} threads{_at(launch.place)}, {outcome}."


def _registers(known: Account) -> Iterator[str]:
    row, budget = known.row, known.budget
    agprs = f", of which {row.agprs} are AGPRs" if row.agprs else ""
    share = f"{row.vgprs} of a budget of {budget.vgprs}" if budget else row.vgprs
    yield f"It uses {share} VGPRs{agprs}, and {row.sgprs} SGPRs."
    if budget:
        yield _origin(known, budget)
    if known.anatomy and (dropped := known.anatomy.dropped_request):
        yield f"{dropped[0].upper()}{dropped[1:]}."
    yield from _spills(known, budget)


def _of_ptxas(known: Account) -> Iterator[str]:
    row, budget = known.row, known.budget
    yield f"It uses {row.vgprs} registers" + (
        f", of a budget of {budget.vgprs}." if budget else "."
    )
    if budget and budget.origin == account.HARDWARE:
        yield "The budget is all that a thread can address."
    elif budget and budget.origin == account.BOUND:
        need = (
            f"{budget.waves} warps must then fit on a multiprocessor, and they share its registers"
        )
        yield f"The budget comes from its launch bound of {row.max_threads} threads: {need}."
    elif budget:
        yield "The budget comes from __maxnreg__ or from ptxas's --maxrregcount."
    if row.spill_store_bytes is None:
        yield "Its spills are unknown, as ptxas marks them only from CUDA 12.8 on."
    elif row.spill_store_bytes or row.spill_load_bytes:
        moved = f"{row.spill_store_bytes} bytes of stores and {row.spill_load_bytes} of loads"
        yield f"ptxas spills, with {moved}."


def _spills(known: Account, budget: Budget | None) -> Iterator[str]:
    row, slots = known.row, known.anatomy.slots if known.anatomy else []
    is_spent = budget and row.vgprs > budget.vgprs - _SPARE_VGPRS
    cause = _CAUSES.get(budget.origin) if budget and is_spent else None
    has_slots = any(slot.kind == verdicts.SPILL for slot in slots)
    if row.vgpr_spills:
        because = f" The cause is {cause}, which leaves it too few." if cause else ""
        yield f"{row.vgpr_spills} VGPRs are spilled.{because}"
    elif cause and has_slots:
        yield f"Its callees share that budget, so {cause} may be why they spill."
    if row.sgpr_spills:
        yield f"{row.sgpr_spills} SGPRs are spilled, into lanes of VGPRs where there is room."
    if (row.vgpr_spills or has_slots) and cause == _CAUSES[account.BOUND]:
        yield from _launches(known)


def _origin(known: Account, budget: Budget) -> str:
    threads = known.row.max_threads
    if budget.origin == account.HARDWARE:
        return "The budget is all that a wave can address."
    if budget.origin == account.NUM_VGPR:
        return "The budget comes from its attribute amdgpu_num_vgpr."
    if budget.origin == account.WAVES:
        return f"The budget comes from its request for at least {budget.waves} waves per SIMD."
    source = "from a flag or setting"
    if known.extracted.unit.states_bound:
        source = "which it states"
    elif threads == MAX_THREADS:
        source = "the default, as it states none"
    return (
        f"The budget comes from its launch bound of {threads} threads, {source}: one such block "
        f"puts {budget.waves} waves on each SIMD, and they share its registers."
    )


def _launches(known: Account) -> Iterator[str]:
    inference, launches = known.extracted.inference, known.extracted.launches
    largest = max(launches, key=lambda each: each.threads or 0, default=None)
    if largest and largest.threads and largest.threads < known.row.max_threads:
        at = _at(largest.place)
        doubt = "" if inference.threads else f" There may be others, as {inference.obstacle}."
        yield f"Its largest launch in this file has {largest.threads} threads{at}.{doubt}"


def _scratch(known: Account) -> Iterator[str]:
    row, parts = known.row, known.anatomy
    if not row.scratch and not row.dynamic_stack:
        return
    dynamic = ", and a dynamic stack" if row.dynamic_stack else ""
    yield f"Each thread has {row.scratch} bytes{dynamic}."
    if row.dynamic_stack:
        yield "Recursion, a call through a pointer or alloca keeps LLVM from knowing its size."
    slots = parts.slots if parts else []
    if row.is_from_cubin:
        yield from _stack_of_ptxas(row.scratch, slots if parts else None)
        return
    is_listed = {slot: bool(slot.name) or slot.kind == verdicts.SPILL for slot in slots}
    yield from (_slot(slot, parts) for slot in slots if parts and is_listed[slot])
    if rest := sum(slot.size for slot in slots if not is_listed[slot]):
        yield f"{rest} bytes hold temporaries, or what LLVM reserves in each frame."
    if not known.extracted.unit.job.options.level:
        yield "Without optimisation, every variable goes there."
    elif any(slot.name for slot in slots):
        yield "A variable goes there if it is indexed at run time, or a call gets its address."


def _stack_of_ptxas(scratch: int, slots: list[Slot] | None) -> Iterator[str]:
    for slot in slots or ():
        why = "are indexed at run time, or whose address a call gets"
        yield f"{slot.size} bytes hold variables of {slot.function} that {why}."
    if slots is not None and (rest := scratch - sum(slot.size for slot in slots)) > 0:
        yield f"{rest} bytes hold spills, saved registers or padding."


def _slot(slot: Slot, parts: Anatomy) -> str:
    is_callee = any(call.callee == slot.function for call in parts.calls)
    within = f" in {slot.function}" if is_callee else ""
    if slot.kind == verdicts.SPILL:
        how = "saved or spilled" if is_callee else "spilled"
        return f"{slot.size} bytes hold {how} registers{within}."
    return f"{slot.size} bytes hold the variable '{slot.name}'{within}{_at(slot.place)}."


def _call(call: Call) -> str:
    times = f" {call.times} times" if call.times > 1 else ""
    why = call.reason or f"its cost of {call.cost} is not under the threshold of {call.threshold}"
    callee = call.callee or "a function"
    return f"{call.caller} calls {callee}{times}{_at(call.place)}. It stays a call, as {why}."


def _lds(known: Account) -> Iterator[str]:
    variables = known.anatomy.lds if known.anatomy else []
    if known.row.lds:
        yield f"Each block has {known.row.lds} bytes."
    for variable in variables:
        size = f"{variable.size} bytes hold" if variable.size else "The launch gives the size of"
        yield f"{size} '{variable.name}'{_at(variable.place)}, {variable.route}."
    if known.anatomy and (rest := known.row.lds - sum(variable.size for variable in variables)) > 0:
        yield f"{rest} bytes are padding, or other things that LLVM has put here."


def _suggestion(known: Account) -> Iterator[str]:
    if advice := known.advice:
        yield f"We compiled it with these settings, and saw: {advice.difference}."
        for line, evidence in zip(advice.lines, advice.evidence.values(), strict=True):
            *_, ground = evidence.partition("; ")
            yield f"{line}  # {ground}" if ground else line


def _caveats(known: Account) -> Iterator[str]:
    if not known.anatomy:
        yield "Its copy with debug information does not compile, so the details are missing."
    elif Figures.of(known.anatomy.row)[:4] != Figures.of(known.row)[:4]:
        difference = findings.difference(known.row, known.anatomy.row)
        yield f"The details are of a copy with debug information, which differs: {difference}."


def _at(place: Place | str | None) -> str:
    if isinstance(place, Place):
        return f" ({place.file}:{place.line})"
    return f" ({place})" if place else ""
