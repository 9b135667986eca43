"""Under the new offload driver and `-foffload-lto`, lld optimises each source's bitcode again."""

import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import CodegenOptions, Outcome, Parts, merging
from wavecc.backend.merging import Merged
from wavecc.binary import line_tables
from wavecc.build import Attempt, Cause, Compiled, Failed, Route, Stage, tools, units
from wavecc.cache.manifest import NOTHING, Manifest
from wavecc.engine import Blob, Hint, Result, Shelf, kept_on, keys
from wavecc.engine.core import Work
from wavecc.engine.journal import Verdict
from wavecc.errors import Declined, Why
from wavecc.plan import SIMULATED, Device
from wavecc.system import files, memory

NAME = "second stage"


@kept_on(Shelf.UNITS)
class LinkUnits(NamedTuple):
    """It takes the units of the first stage to a code object. Most edits change none of them."""

    device: Device
    options: CodegenOptions
    bitcode: tuple[Blob, ...]
    parts: Parts
    others: Hint[Sequence[Device]]

    async def run(self, work: Work) -> Attempt:
        device, options = self.device, self.options
        nothing = Result(Compiled((), outcome=Outcome()))
        if not isinstance(merged := await self._merge(work), Merged):
            return Failed(Route.PLAIN_CLANG, Stage.BACK_END, merged)
        # How lld parts a module shows in its functions' code, and in their callers' registers.
        if merged.has_callees and options.is_partitioned and not options.is_required:
            work.note("lld alone", Verdict.FELL_BACK, why=Declined(Why.CALLS_IN_LINK))
            return await tools.link(device, nothing, Stage.LINK, work)
        for blob in self.bitcode:  # the next units take their names
            files.discard(blob.path)
        back_end = units.BackEnd(device, options, work)
        if failure := await back_end.run(units.Input([x.at_link for x in self.others.value])):
            return Failed(Route.PLAIN_CLANG, Stage.BACK_END, failure)
        for path in back_end.objects:
            line_tables.restore_checksums(path, self.parts.masks)
        # lld knows nothing of the source's pragmas, nor of the flags for warnings.
        warnings, lld = back_end.outcome.warnings, os.path.basename(device.link_tools[-1].argv[0])
        texts = (*warnings.optimiser, *warnings.code_generator)
        stderr = back_end.stderr + "".join(f"{lld}: warning: {text}\n" for text in texts)
        compiled = Result(Compiled((), outcome=back_end.outcome), stderr, back_end.doubt or NOTHING)
        linked = await back_end.link(compiled)
        if isinstance(linked, Result) and device.simulated_cpu:
            line_tables.restore_checksums(device.code_object + SIMULATED, self.parts.masks)
        return linked

    async def _merge(self, work: Work) -> Merged | Cause:
        paths, libllvm = [blob.path for blob in self.bitcode], work.engine.llvm.libllvm
        merge = partial(merging.of_units, libllvm, paths, self.parts, self.device.bitcode)
        need = memory.for_merging(sum(map(os.path.getsize, paths)))
        done, merged = await work.call("merge", merge, need)
        return merged or Declined(Why.MERGING_FAILED, done.describe())


async def run(
    device: Device,
    options: CodegenOptions,
    others: Sequence[Device],
    first: units.BackEnd,
    compiled: Result[Compiled],
    work: Work,
) -> Attempt:
    """Returns what tells of both stages. `compiled` tells of the first."""
    bitcode = tuple(map(Blob.of, first.objects))
    step = LinkUnits(device.at_link, options, bitcode, first.parts, Hint(others))
    linked = await work.get(step, first.doubt or keys.why_unreplayable(device.job))
    if isinstance(linked, Failed):
        return linked._replace(route=compiled.value.route, stderr=compiled.stderr + linked.stderr)
    if linked.was_cached:
        work.note(NAME, Verdict.TAKEN)
    observed = compiled.observed
    if isinstance(observed, Manifest):
        later = linked.observed
        observed = observed.joined(later) if isinstance(later, Manifest) else later
    early, late = compiled.value.outcome or Outcome(), linked.value.outcome or Outcome()
    both = early.joined(late)
    both = both._replace(warnings=early.warnings, decisions=(*dict.fromkeys(both.decisions),))
    value = compiled.value._replace(outcome=both, said_by_link=linked.stderr)
    value = value._replace(unlaunchable=linked.value.unlaunchable)
    return Result(value, compiled.stderr, observed)
