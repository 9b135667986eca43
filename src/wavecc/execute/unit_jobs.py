"""The workers of our back end, which leave out the units that the cache has."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend import argument_survey, division, pipeline, worker
from wavecc.backend.job import BackEndJob, Outcome
from wavecc.cache.store import UNITS, Entry, Store, digest_of
from wavecc.errors import Declined, WaveccError
from wavecc.execute import files
from wavecc.llvm import listing
from wavecc.llvm.ir import Module
from wavecc.passes.decision import Decision
from wavecc.passes.launches import Inference
from wavecc.tuning.entries import TargetTuning


class Part(NamedTuple):
    job: BackEndJob
    key: str  # empty if nothing is cached
    outcome: Outcome | None = None  # if its object is there already
    was_cached: bool = False


class Parts(NamedTuple):
    units: tuple[Part, ...]
    decisions: tuple[Decision, ...]
    host_uses_variables: bool
    added: int  # bytes, to the cache


def divide(
    job: BackEndJob,
    tuning: TargetTuning,
    inferences: Mapping[str, Inference],
    store: Store | None,
    may_compile: bool,
) -> Parts | Declined | WaveccError:
    """A module that stays whole is compiled at once, unless its settings are yet to be found."""
    is_known = may_compile and not tuning.entries and not tuning.varies_bounds

    def work(module: Module) -> Parts | Declined:
        kept = (each.name for each in module.used("llvm.compiler.used"))
        is_used = any(not each.startswith("__hip_cuid_") for each in kept)
        before = store.added if store else 0
        recall = store.recall if store else argument_survey.recall_nothing
        found = division.of_module(module, tuning, inferences, job.settings, recall=recall)
        parts = [_part(job, found, number, store) for number in range(len(found.units))]
        if is_known and len(parts) == 1 and not parts[0].outcome and not found.is_rewritten:
            if isinstance(outcome := pipeline.compile_module(job, module), Declined):
                return outcome
            parts = [parts[0]._replace(outcome=outcome)]
        return Parts(tuple(parts), found.decisions, is_used, store.added - before if store else 0)

    options = (listing.OPTION, *(pipeline.options(job) if is_known else ()))
    return worker.on_module(
        job.libllvm, job.bitcode, work, options, job.settings.discard_value_names
    )


def keep(part: Part, outcome: Outcome, store: Store) -> None:
    if not outcome.is_bitcode:  # clang's flags are not in the key
        store.put(UNITS, part.key, Entry(outcome, [*map(files.read, part.job.outputs())]))


def _part(whole: BackEndJob, found: division.Division, number: int, store: Store | None) -> Part:
    unit = found.units[number]
    job = whole._replace(unit=unit)
    is_text = unit.cut or found.is_rewritten
    if is_text:
        output = f"{whole.output}.{number}.o" if number else whole.output
        job = job._replace(bitcode=f"{output}.ll", output=output)
    key = ""
    if store:
        ir = found.key_of(unit) or digest_of(files.read(whole.bitcode))
        key = store.key(job.settings, unit, job.keeps_bitcode, ir)
        if entry := store.get(UNITS, key):
            for path, data in zip(job.outputs(), entry.blobs, strict=True):
                files.write(path, data)
            return Part(job, key, Outcome.from_json(entry.fields), was_cached=True)
    if is_text:
        files.write(job.bitcode, found.text_of(unit))
    return Part(job, key)
