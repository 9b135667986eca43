"""Taking one target's bitcode through our back end: into units, and those into objects."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from wavecc.backend import (
    JOINED,
    BackEndJob,
    CodegenOptions,
    Outcome,
    Ties,
    Unit,
    assembler,
    division,
    joining,
    pipeline,
    ties,
    worker,
)
from wavecc.binary import comdats, line_tables
from wavecc.build import Crash, Line
from wavecc.engine import Blob, Hint, Output, Result, Shelf, kept_on
from wavecc.engine.batches import Batch, is_sent
from wavecc.engine.core import Work
from wavecc.engine.journal import BACK_END, CACHE, Verdict
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend.cc1_flags import Role
from wavecc.llvm import listing
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api
from wavecc.passes import Decision, Inference
from wavecc.plan import SIMULATED, Device
from wavecc.settings import knobs
from wavecc.system import files, memory
from wavecc.system.process import Exit

Failure = Declined | WaveccError | Crash
Progress = Callable[[int, int], None]  # how many units are done, of how many


@kept_on(Shelf.UNITS)
class CompileUnit(NamedTuple):
    ir: Blob  # its digest stays the same while the unit's code does
    options: CodegenOptions
    unit: Unit
    keeps_bitcode: bool
    output: Output
    # If the digest has masks for checksums that the IR still has, the object gets them too.
    masks: Hint[Mapping[str, str]]

    @staticmethod
    def of(job: BackEndJob, digest: str, masks: Mapping[str, str] = {}) -> "CompileUnit":
        suffixes = (path.removeprefix(job.output) for path in (job.optimised, job.lowered))
        ir, output = Blob(digest, job.bitcode), Output(job.output, ("", *suffixes))
        return CompileUnit(ir, job.options, job.unit, job.keeps_bitcode, output, Hint(masks))

    def as_job(self, libllvm: str) -> BackEndJob:
        paths = (self.ir.path, self.output.path)
        return BackEndJob(libllvm, self.options, *paths, self.unit, self.keeps_bitcode)

    def process_state(self) -> tuple[str, ...]:
        return pipeline.libllvm_options(self.as_job(""))

    def compute(self, libllvm: str) -> Result[Outcome] | Failure:
        outcome = pipeline.run(self.as_job(libllvm))
        return self.finished(outcome) if isinstance(outcome, Outcome) else outcome

    def finished(self, outcome: Outcome) -> Result[Outcome]:
        for path in filter(os.path.exists, self.output.files):
            line_tables.replace_checksums(path, self.masks.value)
        return Result(outcome)

    def died(self, libllvm: str, done: Exit) -> Result[Outcome] | Failure:
        return Crash(self.as_job(libllvm), done)


class Split(NamedTuple):
    steps: list[CompileUnit]
    results: dict[int, Result[Outcome]]  # by the unit's number, as far as they are known
    decisions: tuple[Decision, ...]
    may_read_files: bool  # through its assembly, so that nothing of it may be kept
    masks: Mapping[str, str]  # what the objects have in place of each source file's checksum


class BackEnd:
    """One run of our back end. Afterwards it has the objects, and what is known of them."""

    def __init__(
        self, device: Device, options: CodegenOptions, work: Work, progress: Progress | None = None
    ) -> None:
        self._device, self._work, self._progress = device, work, progress
        libllvm, paths = work.engine.llvm.libllvm, (device.bitcode, device.job.output)
        self._whole = BackEndJob(libllvm, options, *paths, keeps_bitcode=bool(device.simulated_cpu))
        self.objects: list[str] = []
        self.outcome = Outcome()
        self.stderr = ""

    async def run(self, inferences: Mapping[str, Inference]) -> Split | Failure:
        worker.prepare(self._whole.libllvm, self._whole.options.triple)
        first = split = await self._compile_units(inferences, Ties())
        if not isinstance(first, Split):
            return first
        calls = [(step.unit, first.results[n].value.calls) for n, step in enumerate(first.steps)]
        if any(proven := ties.between(calls)):
            text = "some are divided again, as calls or constants tie them"
            self._work.note("units", Verdict.NOTED, text=text)
            split = await self._compile_units(inferences, proven)
        if not isinstance(split, Split):
            return split
        files.discard(self._whole.bitcode)  # it is large, and the scratch folder is often in memory
        self._note_units(first, split)
        self.outcome = Outcome(decisions=split.decisions)
        for path in (path for step in split.steps for path in step.output.files):
            if split.masks and os.path.exists(path):
                line_tables.restore_checksums(path, split.masks)
        failure = await self._finish(split.steps, split.results)
        return failure if failure else split

    async def simulate(self) -> WaveccError | None:
        """Makes the object with which the CPU runs the units, if the plan has one."""
        device = self._device
        if not device.simulated_cpu:
            return None
        from wavecc.simulate.translation import SimulationJob

        units = [self._whole._replace(output=path) for path in self.objects]
        strategies, output = self.outcome.lds_strategies, device.code_object + SIMULATED
        job = SimulationJob(units, strategies, device.target, device.simulated_cpu, output)
        done, made = await self._work.call("simulation", job.run)
        if made is None:
            cause = done.stderr.strip().rpartition("\n")[2]
            return WaveccError(f"rewriting for the simulator failed ({done.describe()}): {cause}")
        if isinstance(made, Declined):
            return WaveccError(f"rewriting for the simulator failed: {made}")
        return made if isinstance(made, WaveccError) else None

    async def _compile_units(
        self, inferences: Mapping[str, Inference], known_ties: Ties
    ) -> Split | Failure:
        whole, work = self._whole, self._work
        divide = partial(self._split, inferences, known_ties)
        reading = ((listing.OPTION,), whole.options.discard_value_names)
        in_worker = partial(worker.on_module, whole.libllvm, whole.bitcode, divide, *reading)
        done, split = await work.call("", in_worker, memory.for_back_end(whole.bitcode))
        if split is None:
            work.record(BACK_END, done)
            return Crash(whole, done)
        if not isinstance(split, Split):
            return split
        self.stderr = done.stderr
        # A hit would not say it again.
        why_uncached = Declined(Why.LLVM_PRINTED) if done.stderr else None
        if split.may_read_files:
            why_uncached = Declined(Why.ASSEMBLY_READS_FILES)
        is_compiled_in_place = any(not result.was_cached for result in split.results.values())
        work.record(BACK_END if is_compiled_in_place else "units", done)
        if is_compiled_in_place and not why_uncached:
            work.remember(split.steps[0], split.results[0])

        def progress() -> None:
            if self._progress:
                self._progress(len(split.results), len(split.steps))

        progress()
        batch = Batch(split.results, work, progress)
        failure: Failure | None = await batch.run(split.steps, why_uncached)
        return failure if failure else split

    def _split(
        self, inferences: Mapping[str, Inference], known_ties: Ties, module: Module
    ) -> Split | Declined:
        """This runs in a worker. It writes the IR only of those units that the cache lacks.

        A module that stays whole is compiled in place, which saves reading it again.
        """
        whole, work = self._whole, self._work
        given = (module, self._device.tuning, inferences, whole.options)
        may_mask = not whole.keeps_bitcode  # the simulator makes another object of that
        divided = division.of_module(*given, (), self._recall, known_ties, may_mask)
        reads_files = assembler.may_read_files(module, divided.listing)
        split = Split([], {}, divided.decisions, reads_files, divided.masks)
        for number, unit in enumerate(divided.units):
            job = whole._replace(unit=unit)
            if unit.cut or divided.is_rewritten:
                output = f"{whole.output}.{number}.o" if number else whole.output
                job = job._replace(bitcode=f"{output}.ll", output=output)
            digest = divided.key_of(unit) or Blob.of(whole.bitcode).digest
            step = CompileUnit.of(job, digest, {} if unit.cut else divided.masks)
            split.steps.append(step)
            if not reads_files and (result := work.recall(step)):
                split.results[number] = result
            elif job.bitcode != whole.bitcode:
                files.write(job.bitcode, divided.text_of(unit))
            elif reads_files or not is_sent(whole.bitcode, work):
                api.set_options(step.process_state())
                if isinstance(outcome := pipeline.compile_module(job, module), Declined):
                    return outcome
                split.results[number] = step.finished(outcome)
        return split

    def _recall(self, record: tuple[object, ...], find: Callable[[], Any]) -> Any:
        if not (result := self._work.recall(record)):
            self._work.remember(record, result := Result(find()))
        return result.value

    async def _finish(
        self, steps: Sequence[CompileUnit], results: Mapping[int, Result[Outcome]]
    ) -> Failure | None:
        """Joins the units if they are bitcode, and has clang generate the code that only it can."""
        for _, result in sorted(results.items()):
            self.outcome = self.outcome.joined(result.value)
            self.stderr += result.stderr
        self.objects = [step.output.path for step in steps]
        if len(steps) > 1 and self._whole.options.joins_units:
            return await self._join()
        lowered = [step for n, step in enumerate(steps) if results[n].value.is_bitcode]
        for done in await self._work.engine.pool.all([*map(self._generate_by_clang, lowered)]):
            if not done.ok:
                return Declined(Why.LLVM_ERROR, done.stderr.strip() or done.describe())
            if done.stderr and not self._whole.options.is_required:  # it lacks the source
                return Declined(Why.LLVM_PRINTED)
            self.stderr += done.stderr
        if len(steps) > 1:
            comdats.align_alike(self.objects)
        return None

    async def _join(self) -> Failure | None:
        job = self._whole._replace(options=self._whole.options._replace(stage=JOINED))
        join = partial(joining.run, job.libllvm, self.objects, job.bitcode)
        done, is_joined = await self._work.call("join", join, memory.for_back_end(job.output))
        if not isinstance(is_joined, bool):
            return is_joined or Crash(job._replace(bitcode=job.output), done)
        steps = [CompileUnit.of(job, Blob.of(job.bitcode).digest)]
        results: dict[int, Result[Outcome]] = {}
        failure: Failure | None = await Batch(results, self._work).run(steps)
        return failure if failure else await self._finish(steps, results)

    async def _generate_by_clang(self, step: CompileUnit) -> Exit:
        """clang's job goes without the options that the unit's settings outrank."""
        for_source = (Role.DEPFILE, "-mlink-builtin-bitcode", "-fgpu-allow-device-init")
        job = self._device.job.without(*for_source)
        job = job.doing(job.platform.code_action, "-disable-llvm-passes", output=step.output.path)
        dropped = {("-mllvm", option) for option in step.unit.overruled}
        flags = tuple(flag for flag in job.flags if flag.words not in dropped)
        job = job._replace(flags=flags, language="ir", source=step.as_job("").lowered)
        return await self._work.run("code generation by clang", job.argv)

    def _note_units(self, first: Split, last: Split) -> None:
        """A unit that the first division had to compile does not count as reused."""
        new = (first.steps[n] for n, result in first.results.items() if not result.was_cached)
        compiled, reused = {repr((step.ir.digest, step.unit)) for step in new}, 0
        for number, step in enumerate(last.steps):
            was_cached = last.results[number].was_cached
            reused += was_cached and repr((step.ir.digest, step.unit)) not in compiled
            if cut := step.unit.cut:
                count, tuning = len(cut.kernels), knobs.describe(step.unit.tuning) or "defaults"
                text = f"{count} kernel{'' if count == 1 else 's'}, with {tuning}"
                text += ", cached" if was_cached else ""
                name = f"unit {number + 1} of {len(last.steps)}"
                self._work.note(name, Verdict.NOTED, text=text, kernels=count, tuning=tuning)
        self._work.note(CACHE, Verdict.UNITS_REUSED, reused=reused, units=len(last.steps))


def describe(device: Device, otherwise: str) -> Iterator[Line]:
    """Yields what becomes of the bitcode. `otherwise` takes over if our back end declines."""
    options, tuning = device.codegen_options, device.tuning
    if isinstance(options, Declined):
        yield f"{otherwise}: {options}"
    else:
        entries = [f"[{entry.match}: {knobs.describe(entry.tuning)}]" for entry in tuning.entries]
        words = (options.pipeline, *options.llvm_options, knobs.describe(tuning.flags), *entries)
        yield f"back end in libLLVM: {' '.join(filter(None, words))}"
    for tool in device.link_tools:
        yield from (tool.name, tool.argv)
    if device.simulated_cpu:
        yield "rewrite for the simulator"
