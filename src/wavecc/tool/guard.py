"""The part of `wavetool report` that writes a baseline, or compares with one."""

import argparse
from collections import Counter
from collections.abc import Sequence

from wavecc.errors import WaveccError
from wavecc.report import baseline, changes, markdown, names, restating
from wavecc.report.baseline import Baseline, Record
from wavecc.report.changes import Change
from wavecc.report.resources import LaunchShape, Row
from wavecc.tool import output, values

_HEADINGS = ("Change", "Target", "Before -> after", "Kernel")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--write-baseline", metavar="FILE", help="store the kernels' resources")
    add("--baseline", metavar="FILE", help="compare with these, and exit 1 on a regression")
    add(
        "--tolerance",
        action="append",
        type=values.tolerances,
        default=[],
        metavar="FIGURE=N[%]",
        help="how far spills, vgpr_spills, sgpr_spills, scratch or occupancy may get worse",
    )


def load(arguments: argparse.Namespace) -> Baseline | None:
    is_used = arguments.baseline is not None or arguments.write_baseline is not None
    if is_used and (arguments.spills or arguments.top):
        raise WaveccError("with a baseline, --spills and --top would hide regressions")
    if arguments.baseline is None:
        if arguments.tolerance:
            raise WaveccError("--tolerance needs --baseline")
        return None
    return baseline.read(arguments.baseline)


def launch_of(arguments: argparse.Namespace, stored: Baseline | None) -> LaunchShape:
    asked = LaunchShape(arguments.block_size, arguments.dynamic_lds)
    if not stored:
        return asked
    if any(ours and ours != then for ours, then in zip(asked, stored.launch, strict=True)):
        raise WaveccError(
            f"{arguments.baseline} was written for another --block-size or --dynamic-lds",
            "leave them out to use its own, or write it anew",
        )
    return stored.launch


def check_filters(
    arguments: argparse.Namespace, stored: Baseline | None, rows: Sequence[Row]
) -> None:
    """A mistyped name would leave its kernel unguarded."""
    if not stored and arguments.write_baseline is None:
        return
    known = {(row.symbol, row.name) for row in rows}
    if stored:
        known |= {(record.symbol, record.name) for record in stored.records}
    for glob in arguments.kernel or ():
        if not any(names.matches(symbol, name, [glob]) for symbol, name in known):
            places = f" here or in {arguments.baseline}" if stored else ""
            raise WaveccError(f"--kernel '{glob}' matches no kernel{places}")


def compare(arguments: argparse.Namespace, stored: Baseline, rows: Sequence[Row]) -> list[Change]:
    now = baseline.of_rows(rows, stored.launch).records
    allowed = {name: amount for each in arguments.tolerance for name, amount in each.items()}
    guarded = stored._replace(records=stored.records - _left_out(arguments, stored, rows))
    changed = changes.between(restating.by_our_model(guarded, rows), now, allowed)
    new = {(change.name, change.target) for change in changed if not change.before}
    if all((record.name, record.target) in new for record in now):
        output.warn(f"none of these kernels is in {arguments.baseline}, so nothing was compared")
    return changed


def renewed(
    arguments: argparse.Namespace, stored: Baseline | None, rows: Sequence[Row], launch: LaunchShape
) -> bytes:
    kept = _left_out(arguments, stored, rows) if stored else Counter()
    return baseline.render(Baseline(launch, baseline.of_rows(rows, launch).records + kept))


def _left_out(
    arguments: argparse.Namespace, stored: Baseline, rows: Sequence[Row]
) -> Counter[Record]:
    """Returns the stored records that --kernel and --target leave out."""
    targets = {row.target for row in rows}
    records = (Record.of(row, stored.launch) for row in rows)
    present = {part for record in records for part in (record.name, record.symbol)}

    def is_asked_for(record: Record) -> bool:
        is_named = not present.isdisjoint((record.name, record.symbol))
        is_named = is_named or names.matches(record.symbol, record.name, arguments.kernel)
        return is_named and (not arguments.target or record.target in targets)

    return Counter({each: n for each, n in stored.records.items() if not is_asked_for(each)})


def show(changed: list[Change], kernels: int, as_markdown: bool) -> None:
    rows = [(change.verdict, change.target, change.detail, change.name) for change in changed]
    summary = changes.summary(changed, kernels)
    if as_markdown:
        marked = [(f"**{x}**" if x == changes.REGRESSED else x, *rest) for x, *rest in rows]
        table = markdown.table(_HEADINGS, marked, as_code=("Target", "Kernel")) if rows else ""
        print(f"### Kernel resources\n\n{summary}\n\n{table}")
        return
    if rows:
        output.print_table(_HEADINGS, rows)
    print(summary)
