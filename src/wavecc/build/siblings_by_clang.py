"""Without a libLLVM, siblings share the IR as text, and clang's back end compiles that for each."""

import os
import re
from typing import NamedTuple

from wavecc.backend import WHOLE, CodegenOptions, codegen_options
from wavecc.build import Compiled, Places, siblings
from wavecc.build.generation_by_clang import FOR_THE_SOURCE
from wavecc.cache import named_files
from wavecc.engine import Blob, Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import BACK_END, CACHE, SHARED_FRONT_END, Verdict
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.siblings import FOR_TARGET_MACHINE
from wavecc.plan import Device
from wavecc.system import files

_MAY_READ_FILES = re.compile(rb"\nmodule asm | asm [^\n]*\\22")  # a name must stand in quotes
_WARNED = Declined(Why.WARNS_FROM_IR)


@kept_on(Shelf.UNITS)
class CompileIr(NamedTuple):
    job: Cc1
    ir: Blob
    output: Output

    async def run(self, work: Work) -> Result[None] | None:
        """Returns nothing if it has anything to say, as it lacks the source and its pragmas."""
        if _MAY_READ_FILES.search(files.read(self.ir.path)):
            return None
        done = await work.run(BACK_END, self.job._replace(source=self.ir.path).argv)
        return Result(None) if done.ok and not done.stderr else None


class HasWarned(NamedTuple):
    """LLVM has warned of this source's code, so each compile of its IR would be in vain."""

    path: str


async def run(device: Device, devices: tuple[Device, ...], work: Work) -> Result[Compiled] | None:
    """Returns nothing if the target must run clang's whole job."""
    job, warned = device.job, HasWarned(os.path.abspath(device.job.source))
    members = siblings.of(device, devices, work) if _follows_from_ir(job) else ()
    if not members or not await siblings.may_share(device, members, work):
        return None
    text_job = job.doing(
        "-emit-llvm", "-disable-llvm-passes", "-emit-llvm-uselists", output=device.bitcode
    )
    parsed = _WARNED if work.recall(warned) else await siblings.shared(text_job, members, work)
    if isinstance(parsed, Result) and not parsed.value.silenced:
        from_ir = job.without(*FOR_THE_SOURCE, Role.SEARCH_PATH)._replace(language="ir", source="")
        made = await work.get(CompileIr(from_ir, Blob.of(device.bitcode), Output(job.output)))
        files.discard(device.bitcode)
        if made:
            if made.was_cached:
                work.note(CACHE, Verdict.SAME_IR)
            return parsed._replace(value=parsed.value._replace(places=Places()))
    if isinstance(parsed, Result):
        if not work.chance_failures:
            work.remember(warned, Result(None))
        parsed = _WARNED
    if isinstance(parsed, Declined):
        work.note(SHARED_FRONT_END, Verdict.UNUSED, why=parsed)
    return None


def _follows_from_ir(job: Cc1) -> bool:
    options = codegen_options.from_cc1(job, WHOLE, is_required=False)
    if not isinstance(options, CodegenOptions) or options.fuse_everywhere or options.remarks:
        return False
    # With debug information any edit changes the text, and `objects_by_ir` saves more.
    if options.has_debug_information or job.side_files or named_files.of(options.llvm_options):
        return False
    return not any(map(job.has, FOR_TARGET_MACHINE))
