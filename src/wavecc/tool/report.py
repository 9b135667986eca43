"""`wavetool report`"""

import argparse
import gc
import itertools
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from wavecc.binary import Region, device_code
from wavecc.binary.kernel_names import without_cuid
from wavecc.errors import WaveccError
from wavecc.report import copies, names, short_names, survey
from wavecc.report.changes import Change
from wavecc.report.copies import Listing
from wavecc.report.resources import LaunchShape, Row
from wavecc.system import files
from wavecc.tool import inputs, output, report_tables, values
from wavecc.tool.guard import Guard


def _largest_first(keys: tuple[str, ...], row: Row) -> tuple[int, ...]:
    """Kernels whose figure is not known come last, and those with the largest stack first."""
    if row.figure(keys[0]) is None:
        return 1, -row.scratch
    return 0, *(-(row.figure(key) or 0) for key in keys)


_LARGEST_FIRST = "vgprs agprs sgprs vgpr_spills sgpr_spills scratch lds max_threads code_bytes"
# Each puts the worst first.
_ORDERS: dict[str, Callable[[Row], Any]] = {
    "name": lambda row: names.in_natural_order(row.name),
    "target": lambda row: names.in_natural_order(row.target),
    "occupancy": lambda row: (row.occupancy is None, row.occupancy or 0),
    "spills": partial(_largest_first, ("vgpr_spills", "sgpr_spills")),
    **{key: partial(_largest_first, (key,)) for key in _LARGEST_FIRST.split()},
}
_FEW_IMAGES = 32
_BINARIES = (*device_code.MAGICS, b"!<", b"PK")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_paths(parser)
    inputs.add_target_filter(parser)
    add = parser.add_argument
    add("--kernel", action="append", metavar="GLOB", help="only these, by name or symbol")
    add("--spills", action="store_true", help="only kernels that spill, or may")
    add("--sort", type=_order, metavar="KEY", help=f"the worst first, by {', '.join(_ORDERS)}")
    add("--top", type=values.count, metavar="N", help="only the first N")
    add("--block-size", type=values.threads, metavar="N", help="occupancy at a size like 16x16")
    add(
        "--dynamic-lds", type=values.size, default=0, metavar="BYTES", help="LDS that a launch adds"
    )
    add("--whole-names", action="store_true", help="do not shorten the names in a table")
    add("--source-lines", action="store_true", help="look them up however large the files are")
    add("--markdown", action="store_true", help="print Markdown, for the summary of a CI job")
    add("--html", metavar="FILE", help="write a page with tables and occupancy curves")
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


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if arguments.json and arguments.markdown:
        raise WaveccError("--json and --markdown both print the report; choose one")
    for path in (arguments.html, arguments.write_baseline):
        _check_replaceable(path)
    guard = Guard(arguments)
    reader = inputs.Reader(inputs.targets(arguments.target, "--target"))
    everything = _read(reader, arguments, guard.launch, environ)
    if reader.failed:
        return output.BAD_INPUT
    gc.disable()  # it would scan all rows again and again, and find no cycle
    rows = _chosen(guard.choose(everything), arguments)
    folded = [] if arguments.json and not arguments.html else copies.fold(rows)[: arguments.top]
    rows = rows[: arguments.top]
    guard.check_filters(rows)
    changed = guard.compare(rows) if arguments.baseline else None
    has_regressed = any(change.regressed for change in changed or ())
    is_shortened = arguments.html or not (arguments.json or arguments.whole_names)
    short = _short_names(everything, changed) if is_shortened else {}
    written = [*_write(arguments, guard, Listing(rows, folded, changed, short))]
    short = {} if arguments.whole_names else short
    if arguments.json:
        rest = {"regressed": has_regressed, "changes": [*map(Change.as_json, changed or ())]}
        output.print_json_rows("kernels", map(Row.as_json, rows), {} if changed is None else rest)
    elif changed is not None:
        report_tables.print_changes(changed, rows, short, arguments.markdown)
    elif not rows:
        print("No kernel matches." if everything else "There are no kernels.")
    elif arguments.markdown or not written:
        report_tables.print_kernels(folded, short, arguments.markdown)
    if not arguments.json and not arguments.markdown:
        kernels = "1 kernel" if len(rows) == 1 else f"{len(rows)} kernels"
        for path in written:
            print(f"Wrote {path}, with {kernels}.")
    return output.NO if has_regressed else output.YES


def _read(
    reader: inputs.Reader,
    arguments: argparse.Namespace,
    launch: LaunchShape,
    environ: Mapping[str, str],
) -> list[Row]:
    """Source lines cost a process for each code object, so a large library gets them on request."""
    images = reader.machine_code(arguments.paths)
    first = [*itertools.islice(images, _FEW_IMAGES + 1)]
    is_wanted = len(first) <= _FEW_IMAGES or arguments.html or arguments.source_lines
    placed = arguments.kernel or (["*"] if is_wanted else [])
    return [*survey.rows(itertools.chain(first, images), launch, environ, placed)]


def _chosen(rows: list[Row], arguments: argparse.Namespace) -> list[Row]:
    if arguments.spills:
        rows = [row for row in rows if row.may_spill]
    return sorted(rows, key=arguments.sort) if arguments.sort else rows


def _short_names(everything: list[Row], changed: list[Change] | None) -> dict[str, str]:
    """The kernels that filters leave out count too, so that a name leads back to its kernel."""
    known = [*dict.fromkeys(row.name for row in everything)]
    if changed is not None:
        known = [*map(without_cuid, known), *(change.name for change in changed)]
    return short_names.of(known)


def _check_replaceable(path: str | None) -> None:
    """In `--html *.o`, the first object is taken for the page."""
    if path is not None and (not path or path == "-"):
        raise WaveccError("--html and --write-baseline need the name of a file")
    if path and os.path.isfile(path) and Region.of_path(path).starts_with(_BINARIES):
        raise WaveccError(f"{path} is a binary, so it is not overwritten")


def _filters(arguments: argparse.Namespace) -> list[str]:
    flags = [f"--kernel {shlex.quote(glob)}" for glob in arguments.kernel or ()]
    flags += (f"--target {target}" for target in arguments.target or ())
    if arguments.spills:
        flags.append("--spills")
    if arguments.top:
        flags.append(f"--top {arguments.top}")
    return flags


def _write(arguments: argparse.Namespace, guard: Guard, listing: Listing) -> Iterator[str]:
    rows, changed = listing.rows, listing.changed
    if arguments.html:
        from wavecc.report import page

        files.rewrite(arguments.html, page.render(listing, guard.launch, _filters(arguments)))
        yield arguments.html
    if arguments.write_baseline and any(change.regressed for change in changed or ()):
        output.warn(f"{arguments.write_baseline} is not written, as kernels regressed")
    elif arguments.write_baseline:
        files.rewrite(arguments.write_baseline, guard.renewed(rows))
        yield arguments.write_baseline


def _order(text: str) -> Callable[[Row], Any]:
    if (key := text.lower().replace("-", "_")) not in _ORDERS:
        raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(_ORDERS)}")
    return _ORDERS[key]
