"""clang generates a unit's code if a flag asks for something that LLVM's C API cannot set."""

from functools import partial
from typing import NamedTuple

from wavecc.backend import CodegenOptions, worker
from wavecc.build import observer
from wavecc.cache import named_files
from wavecc.cache.manifest import NOTHING
from wavecc.engine import Blob, Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import DIAGNOSTICS_FILE, TIME_TRACE, Role
from wavecc.observe.log import Watch

NAME = "code generation by clang"

FOR_THE_SOURCE = (
    *(Role.DEPFILE, Role.HEADER_CONFLICT, DIAGNOSTICS_FILE, TIME_TRACE, "-D", "-U", "-include"),
    *("-mlink-builtin-bitcode", "-mlink-bitcode-file", "-fgpu-allow-device-init", "-cuid="),
)
_UNFUSED = Declined(Why.UNHANDLED_FLAG, "-ffp-contract=fast with these flags")


@kept_on(Shelf.ANYWHERE)
class FindFusion(NamedTuple):
    """clang's target machine is laid out as that of its libLLVM, where the place can be sought."""

    triple: str

    async def run(self, work: Work) -> Result[int] | None:
        find = partial(worker.place_of_fusion, work.engine.llvm.libllvm, self.triple)
        _, place = await work.call("", find)
        return Result(place) if place else None


@kept_on(Shelf.UNITS)
class GenerateByClang(NamedTuple):
    job: Cc1
    ir: Blob
    options: CodegenOptions  # for the files that they name
    output: Output

    @staticmethod
    def of(
        job: Cc1, overruled: tuple[str, ...], ir: str, options: CodegenOptions, output: str
    ) -> "GenerateByClang":
        """clang's job goes without the options that the unit's settings outrank."""
        job = job.without(*FOR_THE_SOURCE)
        job = job.doing(job.platform.code_action, "-disable-llvm-passes", output=output)
        kept = (flag for flag in job.flags if flag.name != "-mllvm" or flag.value not in overruled)
        job = job._replace(flags=tuple(kept), language="ir", source="")
        return GenerateByClang(job, Blob.of(ir), options, Output(output, job.suffixes))

    async def run(self, work: Work) -> Result[None] | Declined:
        argv = self.job._replace(source=self.ir.path).argv
        if self.options.fuse_everywhere:
            if not (place := await work.get(FindFusion(self.options.triple))):
                return _UNFUSED
            done, seen = await observer.run(NAME, argv, Watch(fusion=place.value), work)
            if done.ok and not (seen and seen.has_fused):
                return _UNFUSED
        else:
            done = await work.run(NAME, argv)
        if not done.ok:
            return Declined(Why.LLVM_ERROR, done.stderr.strip() or done.describe())
        observed = named_files.change_in(self.options) or NOTHING
        return Result(None, done.stderr, observed, cpu_seconds=done.cpu_seconds)
