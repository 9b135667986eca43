"""Having clang word LLVM's warnings and remarks, as only it knows their places and the pragmas."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from wavecc.backend import CodegenOptions, OptimisationFailure, Remark, Warnings
from wavecc.build import Attempt, Compiled, Places, front_end, observer
from wavecc.engine import Hint, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import Verdict
from wavecc.errors import Declined
from wavecc.frontend import Cc1, siblings
from wavecc.observe.log import Watch
from wavecc.plan import Device, HeaderRules
from wavecc.system import files

_LABEL = "wording LLVM's warnings"
_NO_OUTPUT = "-emit-llvm-only"
_NO_FILE = "<unknown>"
# The code generator judges a kernel's occupancy after that kernel if it can, and again at its end.
# These are the rounds of observe/library/optimisation_failures.h.
_OF_OPTIMISER, _AFTER_KERNEL, _AT_END, _IN_ORDER = "0123"


@kept_on(Shelf.COMPILATIONS)
class WordFailures(NamedTuple):
    """clang's front end is handed the warnings, so that the file is not optimised again."""

    job: Cc1
    source_digest: str
    failures: tuple[tuple[str, ...], ...]  # as observe/library/optimisation_failures.h reads them
    headers: Hint[HeaderRules | Declined]
    places: Hint[Places]
    label: str = _LABEL

    async def run(self, work: Work) -> Attempt | None:
        rules, places = self.headers.value, self.places.value
        if places.rows and (watch := self._watch(self._at_places())):
            result = await front_end.unparsed(self.job, rules, places, watch, work)
            if whole := self._if_whole(result):
                work.note(_LABEL, Verdict.NOTED, text="the file was not parsed again")
                return whole
        if watch := self._watch(self.failures):
            return self._if_whole(await front_end.run(self.job, rules, work, watch))
        return None

    def _at_places(self) -> list[tuple[str, ...]]:
        """Returns the failures in LLVM's order: by round, and then by function."""
        places = {}
        for number, row in enumerate(self.places.value.rows):
            file, offset, name = row.split(" ", 2)
            places[name] = (number, f"{int(file) + 1}:{int(offset) + 1}")
        ordered = sorted(self.failures, key=lambda row: (row[0], places[row[1]][0]))
        return [
            (round_, name, self.job.source, "", places[name][1], message)
            for round_, name, *_, message in ordered
        ]

    def _watch(self, failures: Sequence[tuple[str, ...]]) -> Watch | None:
        lines = [line for failure in failures for line in failure]
        if any("\n" in line for line in lines):
            return None
        files.write(path := f"{self.job.output}.warnings", os.fsencode("\n".join(lines)))
        return Watch(warnings=path)

    def _if_whole(self, result: Attempt | None) -> Result[Compiled] | None:
        if isinstance(result, Result) and result.value.warnings_worded == len(self.failures):
            return result
        return None


def places_of(warnings: Warnings, parsed: Result[Compiled]) -> Places:
    """Returns those of the warnings' functions, if they spare the wording a second parse.

    They do not if the front end has said something, as clang counts all its warnings together.
    """
    names = {name for name, _ in warnings.failures}
    has_lines = any(x.file != _NO_FILE for _, failures in warnings.failures for x in failures)
    if not names or has_lines or warnings.remarks or parsed.stderr:
        return Places()
    known = parsed.value.places
    rows = tuple(row for row in known.rows if row.split(" ", 2)[2] in names)
    return known._replace(rows=rows) if len(rows) == len(names) else Places()


def are_silenced(warnings: Warnings, functions: Collection[str]) -> bool:
    """Returns whether all are of functions for which the front end has said it would drop them."""
    is_named = {name for name, _ in warnings.failures} <= set(functions)
    return warnings.are_all_failures and is_named and not warnings.remarks


async def by_clang(
    device: Device, compiled: Compiled, others: Sequence[Device], work: Work
) -> Attempt:
    warnings = compiled.outcome.warnings if compiled.outcome else Warnings()
    is_sure = all(failure.is_sure for _, failures in warnings.failures for failure in failures)
    if warnings.are_all_failures and is_sure and await observer.library(work) is not None:
        # The sibling whose front end has served has a header, and may have asked the same.
        kin = (x for x in others if siblings.family(x.job) == siblings.family(device.job))
        asked = next((x for x in kin if x.job.processor == compiled.parsed_for), device)
        if worded := await work.get(_question(asked, device, warnings, compiled.places, work)):
            return worded._replace(stderr=siblings.restated(worded.stderr, asked.job, device.job))
    job, options = device.job, device.codegen_options
    is_generated = isinstance(options, CodegenOptions) and not options.leaves_code_to_link
    has_last_word = warnings.code_generator or (warnings.remarks and is_generated)
    action = job.platform.code_action if has_last_word else "-emit-llvm-bc"
    job = job.doing(action, output=f"{job.output}.worded")
    return await work.get(front_end.again(job, _LABEL, device.headers, work))


def _question(
    asked: Device, device: Device, warnings: Warnings, places: Places, work: Work
) -> WordFailures:
    job = asked.job.for_other_purpose()
    job = job.doing(_NO_OUTPUT, "-disable-llvm-passes", output=f"{device.job.output}.worded")
    job = front_end.with_own_depfile(job)
    # Several units may have a copy of one function.
    by_function = {(name, failures[0].is_of_loop): failures for name, failures in warnings.failures}
    rows = [row for (name, _), failures in by_function.items() for row in _rows(name, failures)]
    if warnings.remarks:
        rows = [*map(_row_of_remark, warnings.remarks)]
    source = work.engine.inspector.digest(job.source)
    return WordFailures(job, source, (*rows,), asked.headers, Hint(places))


def _row_of_remark(remark: Remark) -> tuple[str, ...]:
    place = ("" if remark.file == _NO_FILE else remark.file, remark.folder, remark.position)
    return (
        f"{_IN_ORDER} {remark.kind} {remark.pass_name}",
        remark.function,
        *place,
        remark.message,
    )


def _rows(function: str, failures: Sequence[OptimisationFailure]) -> Iterator[tuple[str, ...]]:
    for number, failure in enumerate(failures, 1):
        late = _AT_END if number == len(failures) else _AFTER_KERNEL
        file = "" if failure.file == _NO_FILE else failure.file
        place = (file, failure.folder, failure.position)
        yield (_OF_OPTIMISER if failure.is_of_loop else late, function, *place, failure.message)
