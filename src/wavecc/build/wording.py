"""Having clang word LLVM's warnings, as only it knows their place, the pragmas and -Werror."""

import os
from typing import NamedTuple

from wavecc.backend import Warnings
from wavecc.build import Attempt, front_end, observer
from wavecc.engine import Hint, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import DWO_OUTPUT, Role
from wavecc.observe.log import Watch
from wavecc.plan import Device, HeaderRules
from wavecc.system import files

_LABEL = "wording LLVM's warnings"
_NO_OUTPUT = "-emit-llvm-only"


@kept_on(Shelf.COMPILATIONS)
class WordLoopWarnings(NamedTuple):
    """clang's front end is handed the warnings, so that the file is not optimised again."""

    job: Cc1
    source_digest: str
    loops: tuple[tuple[str, str], ...]  # the function and the message of each
    headers: Hint[HeaderRules | Declined]
    label: str = _LABEL

    async def run(self, work: Work) -> Attempt | None:
        lines = (line for warning in self.loops for line in warning)
        files.write(path := f"{self.job.output}.warnings", os.fsencode("\n".join(lines)))
        result = await front_end.run(self.job, self.headers.value, work, Watch(warnings=path))
        is_whole = isinstance(result, Result) and result.value.warnings_worded == len(self.loops)
        return result if is_whole else None


async def by_clang(device: Device, warnings: Warnings, work: Work) -> Attempt:
    job, output = device.job.without(DWO_OUTPUT), f"{device.job.output}.worded"
    # With debug information, a warning has the place of its loop, which we do not pass on.
    is_simple = warnings.are_all_of_loops and not job.has("-debug-info-kind=")
    if is_simple and await observer.library(work) is not None:
        bare = job.doing(_NO_OUTPUT, "-disable-llvm-passes", output=output)
        bare = front_end.with_own_depfile(bare.with_role(Role.ACTION, [_NO_OUTPUT]))
        # Several units may have a copy of one function.
        loops = tuple(
            (name, text) for name, texts in dict(warnings.loops).items() for text in texts
        )
        source = work.engine.inspector.digest(job.source)
        if worded := await work.get(WordLoopWarnings(bare, source, loops, device.headers)):
            return worded
    action = job.platform.code_action if warnings.code_generator else "-emit-llvm-bc"
    step = front_end.again(job.doing(action, output=output), _LABEL, device.headers, work)
    return await work.get(step)
