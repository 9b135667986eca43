"""Splitting a module into units, once for all targets of a command whose IR comes out equal."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from wavecc.backend import (
    BackEndJob,
    CodegenOptions,
    Outcome,
    Ties,
    Unit,
    assembler,
    division,
    pipeline,
    retargeting,
    worker,
)
from wavecc.backend.argument_survey import SurveyOfArguments
from wavecc.backend.retargeting import Fingerprint, Naming
from wavecc.build import Crash, heap
from wavecc.build.kinship import KinNames
from wavecc.build.unit_steps import CompileUnit, Failure, UnitSteps
from wavecc.cache import digest_of
from wavecc.engine import Blob, Hint, Result, Shelf, batches, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import BACK_END, UNITS
from wavecc.errors import Declined
from wavecc.llvm import listing
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api
from wavecc.passes import Decision, Inference
from wavecc.settings import TargetTuning
from wavecc.system import files, memory

T = TypeVar("T")

kept_on(Shelf.UNITS)(SurveyOfArguments)

_READING = (listing.OPTION, retargeting.KEEPS_USE_LISTS)


class Taken(NamedTuple):
    step: CompileUnit
    result: Result[Outcome]


class Split(NamedTuple):
    units: list[tuple[Unit, Blob]]
    decisions: tuple[Decision, ...]
    masks: Mapping[str, str]  # what the objects have in place of each source file's checksum
    is_neutral: bool
    may_rename: bool  # as in `UnitSteps`
    may_read_files: bool  # through its assembly, so that nothing of it may be kept
    target: str  # for which it was made
    kernels: Sequence[str]  # in their order
    # The steps of a small module that stays whole, by their half, as the same worker takes them.
    taken: Mapping[str, Taken] = {}

    def results_of(self, half: str) -> dict[int, Result[Outcome]]:
        """Returns those that are there already, by the unit's number."""
        return {0: self.taken[half].result} if half in self.taken else {}

    def steps_for(self, whole: BackEndJob, names: KinNames | None) -> UnitSteps:
        return UnitSteps(whole, names if self.is_neutral else None, self.may_rename)

    def optimising(self, steps: UnitSteps) -> list[CompileUnit]:
        return [
            steps.optimising(number, unit, ir, {} if unit.cut else self.masks)
            for number, (unit, ir) in enumerate(self.units)
        ]


@kept_on(Shelf.NOWHERE)
class SplitModule(NamedTuple):
    fingerprint: str  # of the neutral IR, if another target may have the same
    own_path: str  # of the IR, if not
    options: CodegenOptions  # for the neutral target, in the first case
    tuning: TargetTuning
    inferences: Mapping[str, Inference]
    ties: Ties
    whole: Hint[BackEndJob]
    names: Hint[KinNames | None]

    async def run(self, work: Work) -> Result[Split] | Failure:
        whole = self.whole.value
        reading = (partial(self._split, work), _READING, whole.options.discard_value_names)
        in_worker = partial(worker.on_module, whole.libllvm, whole.bitcode, *reading)
        done, split = await work.call("", in_worker, memory.for_back_end(whole.bitcode))
        if split is None:
            work.record(BACK_END, done)
            return Crash(whole, done)
        if not isinstance(split, Split):
            return split
        new = [taken for taken in split.taken.values() if not taken.result.was_cached]
        work.record(BACK_END if new else UNITS, done)
        if not done.stderr and not split.may_read_files:  # a hit would not say it again
            for step, result in new:
                work.remember(step, result)
        return Result(split, done.stderr)

    def _split(self, work: Work, module: Module) -> Split | Failure:
        """This runs in a worker."""
        whole, names = self.whole.value, self.names.value
        is_neutral = names is not None and retargeting.make_neutral(module, names.naming)
        may_mask = not whole.keeps_bitcode  # the simulator makes another object of that
        given = (module, self.tuning, self.inferences, self.options)
        divided = division.of_module(*given, (), partial(_recall, work), self.ties, may_mask)
        is_ordinary = not module.has_constructors  # or clang generates its code
        split = Split(
            units=[],
            decisions=divided.decisions,
            masks=divided.masks,
            is_neutral=is_neutral,
            may_rename=is_neutral and is_ordinary and assembler.is_plain(module, divided.listing),
            may_read_files=assembler.may_read_files(module, divided.listing),
            target=work.target,
            kernels=[kernel.name for kernel in module.kernels()],
        )
        for unit in divided.units:
            is_text = unit.cut or divided.is_rewritten
            digest = divided.key_of(unit) or digest_of(module.bitcode())
            # Another target may still be reading the files of an earlier split.
            ir = Blob(digest, f"{whole.output}.{digest}.{'ll' if is_text else 'bc'}")
            split.units.append((unit, ir))
            if is_text:
                files.write(ir.path, divided.text_of(unit))
            elif not self.fingerprint and (
                split.may_read_files or not batches.is_sent(whole.bitcode, work)
            ):
                return self._in_place(split, module, work)
            else:
                files.write(ir.path, module.bitcode())
        return split

    def _in_place(self, split: Split, module: Module, work: Work) -> Split | Failure:
        """Further workers would cost a small module as much as its compile does."""
        steps = split.steps_for(self.whole.value, self.names.value)
        libllvm, (first,) = steps.whole.libllvm, split.optimising(steps)
        api.set_options(first.process_state())

        def optimise() -> Result[Outcome] | Declined:
            outcome = pipeline.compile_module(first.as_job(libllvm), module)
            return outcome if isinstance(outcome, Declined) else first.finished(outcome)

        def recalled_or(step: CompileUnit, compute: Callable[[], T]) -> Result[Outcome] | T:
            kept = None if split.may_read_files else work.recall(step)
            return kept if kept else batches.timed(compute)

        optimised = recalled_or(first, optimise)
        if not isinstance(optimised, Result):
            return optimised
        if self.options.is_linked_by_us:
            return split._replace(taken={first.half: Taken(first, optimised)})
        second = steps.generating(0, first, None)
        generated = recalled_or(second, partial(second.compute, libllvm))
        if not isinstance(generated, Result):
            return generated
        taken = (Taken(first, optimised), Taken(second, generated))
        return split._replace(taken={half.step.half: half for half in taken})


async def fingerprint(
    whole: BackEndJob, naming: Naming, work: Work, libraries: Sequence[str | None] = ()
) -> Fingerprint:
    """A failure gives none. The split then meets it again, and says more."""
    take = partial(retargeting.fingerprint, naming, libraries)
    await heap.prepare_workers(work, whole.options.triple)
    in_worker = partial(worker.on_module, whole.libllvm, whole.bitcode, take, _READING)
    _, taken = await work.call("fingerprint", in_worker, memory.for_back_end(whole.bitcode))
    return taken if isinstance(taken, Fingerprint) else Fingerprint()


def _recall(work: Work, record: tuple[object, ...], find: Callable[[], Any]) -> Any:
    if not (result := work.recall(record)):
        work.remember(record, result := Result(find()))
    return result.value
