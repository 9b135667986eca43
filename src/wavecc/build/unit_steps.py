"""The two steps that take a unit to an object. Each is shared by all targets that it suits."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend import (
    CODE_GENERATOR,
    OPTIMISER,
    BackEndJob,
    CodegenOptions,
    Outcome,
    Subtarget,
    Unit,
    pipeline,
)
from wavecc.binary import line_tables
from wavecc.build import Crash
from wavecc.build.kinship import KinNames
from wavecc.cache import named_files
from wavecc.cache.manifest import NOTHING
from wavecc.engine import Blob, Hint, Output, Result, Shelf, kept_on
from wavecc.errors import Declined, WaveccError
from wavecc.passes import Callers
from wavecc.system.process import Exit

Failure = Declined | WaveccError | Crash


@kept_on(Shelf.UNITS)
class CompileUnit(NamedTuple):
    """It runs one half of the back end: the optimiser, or else the code generator."""

    half: str
    ir: Blob  # its digest stays the same while the unit's code does
    options: CodegenOptions
    named: Subtarget | None
    unit: Unit
    keeps_bitcode: bool
    output: Output
    # If the digest has masks for checksums that the IR still has, the output gets them too.
    masks: Hint[Mapping[str, str]] = Hint({})

    def as_job(self, libllvm: str) -> BackEndJob:
        job = BackEndJob(libllvm, self.options, self.ir.path, self.output.path, self.unit)
        return job._replace(keeps_bitcode=self.keeps_bitcode, halves=(self.half,), named=self.named)

    @property
    def is_self_contained(self) -> bool:
        return not self.options.named_files

    def process_state(self) -> tuple[str, ...]:
        return pipeline.libllvm_options(self.as_job(""))

    def compute(self, libllvm: str) -> Result[Outcome] | Failure:
        outcome = pipeline.run(self.as_job(libllvm))
        return self.finished(outcome) if isinstance(outcome, Outcome) else outcome

    def finished(self, outcome: Outcome) -> Result[Outcome]:
        for path in filter(os.path.exists, self.output.files):
            line_tables.replace_checksums(path, self.masks.value)
        return Result(outcome, observed=named_files.change_in(self.options) or NOTHING)

    def died(self, libllvm: str, done: Exit) -> Result[Outcome] | Failure:
        return Crash(self.as_job(libllvm), done)


class UnitSteps(NamedTuple):
    """It makes one target's steps for the units of one module."""

    whole: BackEndJob
    names: KinNames | None  # if the module is neutral
    may_rename: bool  # its objects, which name their processor in no place that we do not know

    def optimising(
        self, number: int, unit: Unit, ir: Blob, masks: Mapping[str, str]
    ) -> CompileUnit:
        options, names = self.whole.options, self.names
        if names:
            options = options._replace(**names.optimiser._asdict())
        named = names.naming.neutral if names else None
        output = Output(f"{self._path(number)}.unit.bc")
        return CompileUnit(OPTIMISER, ir, options, named, unit, False, output, Hint(masks))

    def generating(
        self, number: int, first: CompileUnit, callers: Mapping[str, Callers] | None
    ) -> CompileUnit:
        """Its key has the optimised IR, so it can hit although the first step has missed."""
        unit = Unit(first.unit.tuning, overruled=first.unit.overruled, callers=callers)
        job = self.whole._replace(output=self._path(number), unit=unit)
        is_ours = not job.is_left_as_bitcode and not job.options.clang_generates_code
        if self.names and self.may_rename and is_ours and not job.keeps_bitcode:
            job = job._replace(options=job.options._replace(cpu=self.names.code_generator.cpu))
        return generating(
            job._replace(named=self.names and self.names.optimiser), first.output.path
        )

    def _path(self, number: int) -> str:
        return f"{self.whole.output}.{number}.o" if number else self.whole.output


def generating(job: BackEndJob, optimised: str) -> CompileUnit:
    suffixes = (path.removeprefix(job.output) for path in (job.optimised, job.lowered))
    output = Output(job.output, ("", *suffixes))
    given = (job.options, job.named, job.unit, job.keeps_bitcode, output)
    return CompileUnit(CODE_GENERATOR, Blob.of(optimised), *given)
