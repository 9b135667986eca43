"""An account of a kernel in plain words."""

from collections.abc import Iterator

from wavecc.errors import Place
from wavecc.explain import account, verdicts
from wavecc.explain.account import Account, Budget
from wavecc.explain.anatomy import Anatomy, Call
from wavecc.explain.verdicts import Slot
from wavecc.report.baseline import Figures
from wavecc.targets import occupancy
from wavecc.targets.occupancy import LDS, SGPRS, VGPRS
from wavecc.targets.processors import MAX_THREADS
from wavecc.tuner import findings

_UNITS = {VGPRS: "VGPRs", SGPRS: "SGPRs", LDS: "bytes of LDS"}
_CAUSES = {account.BOUND: "the launch bound", account.WAVES: "the request for waves"}
_SPARE_VGPRS = 8  # with more than these unused, the budget is not why a kernel spills


def of(known: Account) -> dict[str, list[str]]:
    """Returns the sentences by topic. A topic with none is left out."""
    parts = known.anatomy
    topics = {
        "Occupancy": _occupancy(known),
        "Registers": _registers(known),
        "Scratch": _scratch(known),
        "Calls": map(_call, parts.calls if parts else ()),
        "LDS": _lds(known),
        "Suggestion": _suggestion(known),
        "Note": _caveats(known),
    }
    return {topic: lines for topic, sentences in topics.items() if (lines := [*sentences])}


def _occupancy(known: Account) -> Iterator[str]:
    row, model, size = known.row, known.model, known.launch.block_size
    if not model:
        yield f"It is not known how many waves {row.target} holds."
        return
    if row.limiter == occupancy.LAUNCH_BOUND:
        yield f"A launch with {size} threads fails, as its bound is {row.max_threads}."
        return
    when = f"In blocks of {size}" if size else "At its best block size"
    yield f"{when}, {row.occupancy} of {row.max_occupancy} waves fit on a SIMD."
    if step := model.next_step():
        pairs = [(getattr(row, name), most, _UNITS[name]) for name, most in step.amounts.items()]
        used = " and ".join(f"{now} {unit}" for now, _, unit in pairs)
        needs = " and ".join(f"{most} {unit} ({now - most} fewer)" for now, most, unit in pairs)
        yield f"Its {used} keep out more. {step.waves} waves fit with at most {needs}."
    elif row.limiter == occupancy.WAVES_PER_EU:
        yield "It asks for no more, in the maximum of its waves per SIMD."
    elif row.limiter != occupancy.NONE:
        yield "Blocks of this size cannot fill a SIMD, whatever the kernel uses."
    if size:
        return
    launched = {launch.threads: launch for launch in known.extracted.launches if launch.threads}
    for threads, launch in launched.items():
        waves = occupancy.at_launch(model.hardware, row.demand(), threads).waves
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
    is_listed = {slot: bool(slot.name) or slot.kind == verdicts.SPILL for slot in slots}
    yield from (_slot(slot, parts) for slot in slots if parts and is_listed[slot])
    if rest := sum(slot.size for slot in slots if not is_listed[slot]):
        yield f"{rest} bytes hold temporaries, or what LLVM reserves in each frame."
    if not known.extracted.unit.job.options.level:
        yield "Without optimisation, every variable goes there."
    elif any(slot.name for slot in slots):
        yield "A variable goes there if it is indexed at run time, or a call gets its address."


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
