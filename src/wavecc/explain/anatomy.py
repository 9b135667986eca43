"""What a kernel is made of, from a copy of it with debug information. This runs in a worker."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import CodegenOptions, Outcome, pipeline, remarks, worker
from wavecc.errors import Place
from wavecc.explain import verdicts
from wavecc.explain.verdicts import Refusal, Refusals, Slot
from wavecc.llvm import demangling
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function, InlineAssembly
from wavecc.passes import waves
from wavecc.passes.lds.reach import Reach, routes
from wavecc.report.resources import LaunchShape, Row
from wavecc.settings import knobs
from wavecc.tuner import trials
from wavecc.tuner.extraction import ExtractedKernel


class Call(NamedTuple):
    caller: str
    callee: str | None  # None through a pointer
    place: str
    times: int
    cost: int | None
    threshold: int | None
    reason: str


class Shared(NamedTuple):
    name: str
    size: int  # 0 if the launch gives it
    place: str
    route: str


class Anatomy(NamedTuple):
    row: Row  # of the copy
    place: str
    least_waves: int | None  # that it asks for, unless LLVM drops the request; for CUDA, blocks
    dropped_request: str | None
    most_vgprs: int | None  # that it asks for
    slots: list[Slot]
    calls: list[Call]
    lds: list[Shared]


def of(extracted: ExtractedKernel, launch: LaunchShape) -> Anatomy | None:
    job = extracted.unit.job
    options = job.options._replace(remarks=verdicts.FLAGS)
    output = f"{job.output}.{os.getpid()}"  # kernels that cannot be parted share a job
    job = job._replace(options=options, output=output, keeps_bitcode=True)
    if extracted.row.is_from_cubin:  # ptxas does the rest, and the real build has its figures
        row, outcome = extracted.row, pipeline.run(job._replace(unit=job.unit._replace(cut=None)))
    elif made := trials.compiled(job, extracted.row, launch):
        row, _, outcome = made
    else:
        return None
    if not isinstance(outcome, Outcome):
        return None
    heeds_types = outcome.lds_strategies != (knobs.LLVM,)
    look = partial(_look, row, outcome.remarks, options, heeds_types)
    anatomy = worker.on_module(job.libllvm, job.optimised, look)
    return anatomy if isinstance(anatomy, Anatomy) else None


def _look(
    row: Row, said: Sequence[str], options: CodegenOptions, heeds_types: bool, module: Module
) -> Anatomy | None:
    if not (kernel := module.function(row.symbol)):
        return None
    reached = _reached(kernel)
    calls = [*_calls(reached, verdicts.refusals(said))]
    lds = sorted(_lds(Reach(module, heeds_types), kernel), key=lambda shared: -shared.size)
    if row.is_from_cubin:
        blocks, most = (
            _first_number(kernel.attribute(x)) for x in ("nvvm.minctasm", "nvvm.maxnreg")
        )
        variables = [*_variables(module, reached)]
        return Anatomy(row, _shown(kernel.place), blocks, None, most, variables, calls, lds)
    dropped = waves.why_dropped(kernel, options.cpu, options.features)
    return Anatomy(
        row=row,
        place=_shown(kernel.place),
        least_waves=None if dropped else _first_number(kernel.attribute(waves.ATTRIBUTE)),
        dropped_request=dropped,
        most_vgprs=_first_number(kernel.attribute("amdgpu-num-vgpr")),
        slots=verdicts.slots(said, [function.name for function in reached]),
        calls=calls,
        lds=lds,
    )


def _first_number(attribute: str | None) -> int | None:
    return next(map(int, re.findall(r"\d+", attribute or "")), None)


def _reached(kernel: Function) -> list[Function]:
    reached = {kernel: None}
    for function in (pending := [kernel]):
        for callee in (call.callee for call in function.calls()):
            if isinstance(callee, Function) and callee.is_defined and callee not in reached:
                reached[callee] = None
                pending.append(callee)
    return [*reached]


def _variables(module: Module, reached: Sequence[Function]) -> Iterator[Slot]:
    """NVIDIA's frames are laid out by ptxas, so only the variables that LLVM left are known."""
    for function in reached:
        allocas = (x for x in function.instructions() if x.is_alloca)
        if size := sum(module.size_of(alloca.allocated_type) for alloca in allocas):
            yield Slot(readable(function), verdicts.VARIABLE, size)


def _calls(reached: Sequence[Function], refusals: Refusals) -> Iterator[Call]:
    for caller in reached:
        sites: Counter[tuple[str | None, str, Refusal]] = Counter()
        for call in caller.calls():
            callee = call.callee if isinstance(call.callee, Function) else None
            if not isinstance(call.callee, InlineAssembly) and not (callee and callee.intrinsic):
                name = readable(callee) if callee else None
                sites[name, _shown(call.place), _why(callee, call.place, refusals)] += 1
        for (name, line, why), times in sites.items():
            yield Call(readable(caller), name, line, times, why.cost, why.threshold, why.reason)


def _why(callee: Function | None, place: Place | None, refusals: Refusals) -> Refusal:
    if callee is None:
        return Refusal("it goes through a pointer")
    if not callee.is_defined:
        return Refusal("this file does not define it")
    if callee.has_flag("optnone"):
        return Refusal("it is not optimised")
    if not (known := refusals.get(callee.name)):
        return Refusal("LLVM gave no reason")
    return known.get(place[1:] if place else (0, 0)) or [*known.values()][-1]


def _lds(reach: Reach, kernel: Function) -> Iterator[Shared]:
    for variable, route in routes(reach, kernel):
        name = demangling.demangle(variable.name)
        yield Shared(name, reach.shape[variable].size, _shown(variable.place), route)


def _shown(place: Place | None) -> str:
    return f"{remarks.found_path(place.file)}:{place.line}" if place else ""
