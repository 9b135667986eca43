"""The workers of our back end, which leave out the units that the cache has."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecc.backend import (
    BackEndJob,
    Outcome,
    Ties,
    argument_survey,
    assembler,
    division,
    pipeline,
    worker,
)
from wavecc.cache.store import UNITS, Entry, Store, digest_of
from wavecc.errors import Declined, WaveccError
from wavecc.llvm import listing
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api
from wavecc.passes import Decision, Inference
from wavecc.settings import TargetTuning
from wavecc.system import files


class Part(NamedTuple):
    job: BackEndJob
    key: str  # empty if nothing is cached
    outcome: Outcome | None = None  # if its object is there already
    was_cached: bool = False


class Parts(NamedTuple):
    units: tuple[Part, ...]
    decisions: tuple[Decision, ...]
    host_uses_variables: bool
    may_read_files: bool  # through its assembly, so that nothing of it may be kept
    added: int  # bytes, to the cache


def divide(
    job: BackEndJob,
    tuning: TargetTuning,
    inferences: Mapping[str, Inference],
    store: Store | None,
    may_compile: bool,
    ties: Ties,
) -> Parts | Declined | WaveccError:
    """Makes each unit's job. A module that stays whole is compiled at once, if it may be."""

    def work(module: Module) -> Parts | Declined:
        kept = (each.name for each in module.used("llvm.compiler.used"))
        is_used = any(not each.startswith("__hip_cuid_") for each in kept)
        before = store.added if store else 0
        recall = store.recall if store else argument_survey.recall_nothing
        found = division.of_module(
            module, tuning, inferences, job.options, recall=recall, ties=ties
        )
        reads_files = bool(store) and assembler.may_read_files(module, found.listing)
        units = None if reads_files else store
        parts = [_part(job, found, number, units) for number in range(len(found.units))]
        if may_compile and len(parts) == 1 and not parts[0].outcome and not found.is_rewritten:
            api.set_options(pipeline.libllvm_options(parts[0].job))
            if isinstance(outcome := pipeline.compile_module(parts[0].job, module), Declined):
                return outcome
            parts = [parts[0]._replace(outcome=outcome)]
        added = store.added - before if store else 0
        return Parts(tuple(parts), found.decisions, is_used, reads_files, added)

    discards_names = job.options.discard_value_names
    return worker.on_module(job.libllvm, job.bitcode, work, (listing.OPTION,), discards_names)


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
        key = store.key(job.portable(), ir)
        if entry := store.get(UNITS, key):
            for path, data in zip(job.outputs(), entry.blobs, strict=True):
                files.write(path, data)
            return Part(job, key, Outcome.from_json(entry.fields), was_cached=True)
    if is_text:
        files.write(job.bitcode, found.text_of(unit))
    return Part(job, key)
