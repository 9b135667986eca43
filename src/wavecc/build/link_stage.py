"""Under the new offload driver and `-foffload-lto`, lld optimises each source's bitcode again."""

import os
from collections.abc import Sequence
from functools import partial

from wavecc.backend import CodegenOptions, merging
from wavecc.backend.merging import Merged
from wavecc.build import units
from wavecc.build.unit_steps import Failure
from wavecc.engine.core import Work
from wavecc.engine.journal import Verdict
from wavecc.errors import Declined, Why
from wavecc.plan import Device
from wavecc.system import memory


async def run(
    device: Device, others: Sequence[Device], first: units.BackEnd, work: Work
) -> tuple[units.BackEnd, Failure | None]:
    """Returns a run with objects for lld, which tells of both, or else `first` with its bitcode."""
    linking, (bitcode,) = device.at_link, first.objects
    merge = partial(merging.run, work.engine.llvm.libllvm, [bitcode], linking.bitcode)
    done, merged = await work.call("merge", merge, memory.for_back_end(bitcode))
    if not isinstance(merged, Merged) or not isinstance(linking.codegen_options, CodegenOptions):
        return first, merged if isinstance(merged, Failure) else _died(done.describe())
    # How lld parts a module shows in the code of its functions, and in their callers' registers.
    options = linking.codegen_options
    if merged.has_callees and options.is_partitioned and not options.is_required:
        work.note("lld alone", Verdict.FELL_BACK, why=Declined(Why.CALLS_IN_LINK))
        return first, None
    second = units.BackEnd(linking, options, work)
    if failure := await second.run(units.Input([other.at_link for other in others])):
        return first, failure
    # lld knows nothing of the source's pragmas, nor of the flags for warnings.
    warnings, lld = second.outcome.warnings, os.path.basename(device.link_tools[-1].argv[0])
    texts = dict.fromkeys((*warnings.optimiser, *warnings.code_generator))
    second.stderr = first.stderr + second.stderr + "".join(f"{lld}: warning: {x}\n" for x in texts)
    second.doubt = first.doubt or second.doubt
    second.outcome = second.outcome._replace(
        warnings=first.outcome.warnings,
        decisions=(*first.outcome.decisions, *second.outcome.decisions),
        remarks=first.outcome.remarks + second.outcome.remarks,
    )
    return second, None


def _died(how: str) -> Declined:
    return Declined(Why.MERGING_FAILED, how)
