"""The tables of `wavetool report`."""

import os
from collections.abc import Mapping, Sequence

from wavecc.binary.kernel_names import without_cuid
from wavecc.report import changes, copies
from wavecc.report.changes import Change
from wavecc.report.copies import Copies
from wavecc.report.resources import Row
from wavecc.tool import output

_FIGURES = ("VGPRs", "AGPRs", "SGPRs", "Spills V/S", "Scratch", "LDS", "Bound", "Code", "Waves")
_NUMBERS = (*_FIGURES, "Copies")
_USERS_TEXT = ("Target", "File", "Source", "Kernel")


def print_kernels(folded: Sequence[Copies], short: Mapping[str, str], as_markdown: bool) -> None:
    rows = [kernel.row for kernel in folded]
    figures = zip(*map(_figures, rows), strict=True)
    columns: dict[str, Sequence[str]] = {"Target": [row.target for row in rows]}
    columns |= zip(_FIGURES, figures, strict=True)
    columns["Limiter"] = [row.limiter or "unknown" for row in rows]
    if any(len(kernel.files) > 1 for kernel in folded):
        columns["Copies"] = [str(len(kernel.files)) for kernel in folded]
    if len({file for kernel in folded for file in kernel.files}) > 1:
        columns["File"] = [copies.listed(kernel.files) for kernel in folded]
    if any(row.place for row in rows):
        columns["Source"] = [os.path.basename(row.place or "") for row in rows]
    columns["Kernel"] = [_name(row.name, short) for row in rows]
    _print(columns, as_markdown)


def print_changes(
    changed: Sequence[Change], rows: Sequence[Row], short: Mapping[str, str], as_markdown: bool
) -> None:
    columns: dict[str, Sequence[str]] = {
        "Change": [_verdict(change, as_markdown) for change in changed],
        "Target": [change.target for change in changed],
        "Before -> after": [change.detail for change in changed],
    }
    if any(change.copies > 1 for change in changed):
        columns["Copies"] = [str(change.copies) for change in changed]
    if len({row.file for row in rows}) > 1:
        columns["File"] = [copies.listed(change.files) for change in changed]
    columns["Kernel"] = [_name(change.name, short) for change in changed]
    summary = changes.summary(changed, len(rows))
    if as_markdown:
        print(f"### Kernel resources\n\n{summary}\n")
    if changed:
        _print(columns, as_markdown)
    if not as_markdown:
        print(summary)


def _print(columns: Mapping[str, Sequence[str]], as_markdown: bool) -> None:
    cells = [*zip(*columns.values(), strict=True)]
    if as_markdown:
        print(output.markdown([*columns], cells, as_code=_USERS_TEXT))
    else:
        output.print_table([*columns], cells, numbers=_NUMBERS)


def _figures(row: Row) -> tuple[str, ...]:
    if row.is_from_cubin:  # it has one kind of register
        agprs, sgprs = "-", "-"
        spills = "?/-" if "vgpr_spills" in row.unknown else f"{row.vgpr_spills}/-"
    else:
        agprs, sgprs, spills = (
            f"{row.agprs}",
            f"{row.sgprs}",
            f"{row.vgpr_spills}/{row.sgpr_spills}",
        )
    scratch = f"{row.scratch}+" if row.dynamic_stack else f"{row.scratch}"
    waves = "?" if row.occupancy is None else f"{row.occupancy}/{row.max_occupancy}"
    lds, bound, code = f"{row.lds}", f"{row.max_threads}", f"{row.code_bytes}"
    return f"{row.vgprs}", agprs, sgprs, spills, scratch, lds, bound, code, waves


def _name(name: str, short: Mapping[str, str]) -> str:
    return short.get(name) or short.get(without_cuid(name), name)


def _verdict(change: Change, as_markdown: bool) -> str:
    return f"**{change.verdict}**" if as_markdown and change.regressed else change.verdict
