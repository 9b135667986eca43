"""Taking one target's bitcode through our back end: into units, and those into objects."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import (
    CODE_GENERATOR,
    OPTIMISER,
    BackEndJob,
    Calls,
    CodegenOptions,
    Outcome,
    Parts,
    Subtarget,
    Ties,
    Unit,
    Warnings,
    joining,
    ties,
)
from wavecc.binary import comdats, line_tables, processor_name
from wavecc.build import (
    Attempt,
    Compiled,
    Crash,
    Failed,
    Line,
    Stage,
    heap,
    kinship,
    split,
    tools,
    unit_steps,
)
from wavecc.build.generation_by_clang import GenerateByClang
from wavecc.build.kinship import KinNames
from wavecc.build.split import Split, SplitModule
from wavecc.build.unit_steps import CompileUnit, Failure
from wavecc.cache import named_files
from wavecc.engine import Hint, Result, keys
from wavecc.engine.batches import Batch
from wavecc.engine.core import Work
from wavecc.engine.journal import CACHE, KERNELS, UNITS, Verdict
from wavecc.errors import Declined, WaveccError, Why
from wavecc.passes import Inference
from wavecc.plan import SIMULATED, Device
from wavecc.settings import knobs
from wavecc.system import files, memory

Progress = Callable[[int, int], None]  # how many steps are done, of how many
_Results = dict[int, Result[Outcome]]  # by the unit's number


class Input(NamedTuple):
    """What is known of the bitcode, beside what its device says."""

    others: Sequence[Device]  # all targets of the command, as their IR may come out equal
    inferences: Mapping[str, Inference] = {}
    fingerprint: str = ""  # if it has been taken
    named_for: str = ""  # a sibling, if that has the same


class _Optimised(NamedTuple):
    split: Split
    steps: list[CompileUnit]
    results: _Results


class BackEnd:
    """One run of our back end. Afterwards it has the objects, and what is known of them."""

    def __init__(
        self, device: Device, options: CodegenOptions, work: Work, progress: Progress | None = None
    ) -> None:
        self._device, self._work, self._progress = device, work, progress
        libllvm, paths = work.engine.llvm.libllvm, (device.bitcode, device.job.output)
        self._whole = BackEndJob(libllvm, options, *paths, keeps_bitcode=bool(device.simulated_cpu))
        self._names: KinNames | None = None
        self._why_uncached = keys.why_unreplayable(device.job)
        self._new: set[str] = set()  # the digests of the units that it had to optimise
        self.objects: list[str] = []
        self.parts = Parts(options.subtarget, options.subtarget)  # if they are left as bitcode
        self.outcome = Outcome()
        self.stderr = ""
        self.doubt: Declined | None = None  # why the objects may not be kept

    async def run(self, given: Input) -> Failure | None:
        await heap.prepare_workers(self._work, self._whole.options.triple)
        step = await self._split_step(given)
        if not isinstance(optimised := await self._optimise(step), _Optimised):
            return optimised
        if any(proven := ties.between(_calls(optimised))):
            text = "some are divided again, as calls or constants tie them"
            self._work.note(UNITS, Verdict.NOTED, text=text)
            optimised = await self._optimise(step._replace(ties=proven))
        if isinstance(optimised, _Optimised) and ties.have_unequal_copies(_calls(optimised)):
            optimised = await self._optimise(step._replace(ties=Ties([optimised.split.kernels])))
        if not isinstance(optimised, _Optimised):
            return optimised
        files.discard(self._whole.bitcode)  # it is large, and the scratch folder is often in memory
        failure = None
        if self._whole.options.is_linked_by_us:
            self._leave_to_link(optimised)
        else:
            failure = await self._generate(optimised)
        self.doubt = self.doubt or named_files.change_in(self._whole.options)
        return failure

    async def link(self, compiled: Result[Compiled]) -> Attempt:
        """Makes the outputs of one source's target."""
        linked = await tools.link(self._device, compiled, Stage.LINK, self._work, self.objects[1:])
        if isinstance(linked, Result) and (error := await self.simulate()):
            return Failed(compiled.value.route, Stage.BACK_END, error, linked.stderr)
        return linked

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

    async def _split_step(self, given: Input) -> SplitModule:
        whole, work, fingerprint = self._whole, self._work, given.fingerprint
        if names := await kinship.names_of(self._device, work):
            if given.named_for:
                actual = Subtarget(given.named_for, whole.options.features)
                names = names._replace(naming=names.naming._replace(actual=actual))
            others = (other for other in given.others if other.target != self._device.target)
            kin = [await kinship.names_of(other, work) for other in others]
            if not fingerprint and any(x and x.naming.neutral == names.naming.neutral for x in kin):
                fingerprint = (await split.fingerprint(whole, names.naming, work)).digest
        self._names, options, path = names, whole.options, whole.bitcode
        if names and fingerprint:
            options, path = options._replace(**names.naming.neutral._asdict()), ""
        settings = (self._device.tuning, given.inferences, Ties())
        return SplitModule(fingerprint, path, options, *settings, Hint(whole), Hint(names))

    async def _optimise(self, step: SplitModule) -> _Optimised | Failure:
        # A second try at the file has the same path, so only a step with a fingerprint is joined.
        made = await (self._work.get(step) if step.fingerprint else step.run(self._work))
        if not isinstance(made, Result):
            return made
        divided, self.stderr = made.value, made.stderr
        if made.was_cached:
            self._work.note(UNITS, Verdict.SPLIT_ONCE, target_of_split=divided.target)
        if made.stderr:  # a hit would not say it again
            self._why_uncached = Declined(Why.LLVM_PRINTED)
        if divided.may_read_files:
            self._why_uncached = self.doubt = Declined(Why.ASSEMBLY_READS_FILES)
        steps = divided.optimising(divided.steps_for(self._whole, self._names))
        results = divided.results_of(OPTIMISER)
        if failure := await self._run_all(steps, results, 0):
            return failure
        self._new |= {steps[n].ir.digest for n, result in results.items() if not result.was_cached}
        return _Optimised(divided, steps, results)

    def _leave_to_link(self, optimised: _Optimised) -> None:
        divided, steps, results = optimised
        self._note_units(optimised)
        self._note_times(optimised, {})
        self.outcome = Outcome(decisions=divided.decisions)
        self._add(*(results[number] for number in range(len(steps))))
        self.objects = [step.output.path for step in steps]
        targets = (steps[0].options.subtarget, self._whole.options.subtarget)
        copies = [calls.copies for _, calls in _calls(optimised)]
        self.parts = Parts(*targets, divided.kernels, copies, divided.masks)

    async def _generate(self, optimised: _Optimised) -> Failure | None:
        divided, first_steps, _ = optimised
        maker = divided.steps_for(self._whole, self._names)
        callers = ties.callers_of(_calls(optimised))
        steps = [maker.generating(n, first, callers[n]) for n, first in enumerate(first_steps)]
        results = divided.results_of(CODE_GENERATOR)
        if failure := await self._run_all(steps, results, len(steps)):
            return failure
        self._note_units(optimised, results, steps[0].options.cpu)
        self.outcome = Outcome(decisions=divided.decisions)
        options = self._whole.options
        # With the masks in its IR, clang's object of a unit can outlast an edit elsewhere.
        is_masked = not options.splits_dwarf and not options.compresses_dwarf
        if is_masked and (failure := await self._by_clang(steps, results)):
            return failure
        for number, step in enumerate(steps):
            self._add(optimised.results[number], results[number])
            files.discard(step.ir.path)
            for path in filter(os.path.exists, step.output.files):
                line_tables.restore_checksums(path, divided.masks)
            names = (step.options.cpu, self._whole.options.cpu)
            if len(set(names)) > 1 and not processor_name.replace(step.output.path, *names):
                return Declined(Why.UNEXPECTED_OBJECT)
        self.objects = [step.output.path for step in steps]
        if len(steps) > 1 and options.joins_units:
            failure = await self._join()
        elif not is_masked:
            failure = await self._by_clang(steps, results)
        if not failure and len(self.objects) > 1:
            comdats.align_alike(self.objects)
        self._note_times(optimised, results)
        return failure

    async def _run_all(
        self, steps: Sequence[CompileUnit], results: _Results, done: int
    ) -> Failure | None:
        def progress() -> None:
            if self._progress:
                self._progress(done + len(results), 2 * len(steps))

        progress()
        batch = Batch(results, self._work, progress)
        failure: Failure | None = await batch.run(steps, self._why_uncached)
        return failure

    def _add(self, *results: Result[Outcome]) -> None:
        for result in results:
            self.outcome = self.outcome.joined(result.value)
            self.stderr += result.stderr

    async def _join(self) -> Failure | None:
        job = self._whole._replace(bitcode=f"{self._whole.output}.joined.bc")
        join = partial(joining.run, job.libllvm, self.objects, job.bitcode)
        done, is_joined = await self._work.call("join", join, memory.for_back_end(job.output))
        if not isinstance(is_joined, bool):
            return is_joined or Crash(job._replace(bitcode=job.output), done)
        steps, results = [unit_steps.generating(job, job.bitcode)], _Results()
        failure: Failure | None = await Batch(results, self._work).run(steps, self._why_uncached)
        if failure:
            return failure
        self._add(results[0])
        self.objects = [job.output]
        return await self._by_clang(steps, results)

    async def _by_clang(self, steps: Sequence[CompileUnit], results: _Results) -> Failure | None:
        """Has clang generate the code that only it can."""
        job, options, asked = self._device.job, self._whole.options, {}
        for number, step in enumerate(steps):
            if results[number].value.is_bitcode:
                given = (step.unit.overruled, step.as_job("").lowered, options, step.output.path)
                asked[number] = self._work.get(GenerateByClang.of(job, *given), self._why_uncached)
        answers = await self._work.engine.pool.all([*asked.values()])
        for number, done in zip(asked, answers, strict=True):
            if isinstance(done, Declined):
                return done
            seconds = results[number].cpu_seconds + done.cpu_seconds
            results[number] = results[number]._replace(cpu_seconds=seconds)
            if options.is_required:
                self.stderr += done.stderr
            elif done.stderr:  # it has lacked the source, so it must word that again
                self.outcome = self.outcome.joined(Outcome(Warnings((), (done.stderr,))))
        return None

    def _note_times(self, optimised: _Optimised, results: _Results) -> None:
        units = []
        for number, step in enumerate(optimised.steps):
            first = optimised.results[number]
            kernels = [*(step.unit.cut.kernels if step.unit.cut else first.value.bounds)]
            seconds = first.cpu_seconds + (results[number].cpu_seconds if results else 0)
            if kernels and seconds:
                units.append((kernels[0], len(kernels) - 1, seconds))
        if units:
            self._work.note(KERNELS, Verdict.MEASURED, seconds=units)

    def _note_units(
        self, optimised: _Optimised, results: _Results | None = None, generated_as: str = ""
    ) -> None:
        """A unit counts as reused only if neither half of the back end has run for it."""
        steps, work = optimised.steps, self._work
        optimised_before = reused = 0
        for number, step in enumerate(steps):
            was_optimised = step.ir.digest not in self._new
            was_cached = was_optimised and (not results or results[number].was_cached)
            optimised_before, reused = optimised_before + was_optimised, reused + was_cached
            if cut := step.unit.cut:
                count, tuning = len(cut.kernels), knobs.describe(step.unit.tuning) or "defaults"
                text = f"{count} kernel{'' if count == 1 else 's'}, with {tuning}"
                text += ", cached" if was_cached else ""
                name = f"unit {number + 1} of {len(steps)}"
                work.note(name, Verdict.NOTED, text=text, kernels=count, tuning=tuning)
        halves = {OPTIMISER: (steps[0].options.cpu, optimised_before)}
        if results:
            halves[CODE_GENERATOR] = (generated_as, sum(x.was_cached for x in results.values()))
        for half, (cpu, known) in halves.items():
            work.note(half, Verdict.RAN_FOR, ran=len(steps) - known, units=len(steps), cpu=cpu)
        work.note(CACHE, Verdict.UNITS_REUSED, reused=reused, units=len(steps))


def _calls(optimised: _Optimised) -> list[tuple[Unit, Calls]]:
    return [(step.unit, optimised.results[n].value.calls) for n, step in enumerate(optimised.steps)]


def describe(device: Device, otherwise: str) -> Iterator[Line]:
    """Yields what becomes of the bitcode. `otherwise` takes over if our back end declines."""
    options, tuning = device.codegen_options, device.tuning
    if isinstance(options, Declined):
        yield f"{otherwise}: {options}"
    else:
        entries = [f"[{entry.match}: {knobs.describe(entry.tuning)}]" for entry in tuning.entries]
        words = (options.pipeline, *options.llvm_options, knobs.describe(tuning.flags), *entries)
        yield f"back end in libLLVM: {' '.join(filter(None, words))}"
    if device.link_stage:
        yield f"second stage in libLLVM: {device.link_stage.options.pipeline}"
    for tool in device.link_tools:
        yield from (tool.name, tool.argv)
    if device.simulated_cpu:
        yield "rewrite for the simulator"
