"""`wavetool report`"""

import argparse
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from wavecc.binary import Region, device_code
from wavecc.errors import WaveccError
from wavecc.report import changes, names, survey
from wavecc.report.changes import Change
from wavecc.report.resources import Row
from wavecc.system import files
from wavecc.tool import inputs, output, values
from wavecc.tool.guard import Guard


def _largest_first(keys: tuple[str, ...], row: Row) -> tuple[int, ...]:
    """Kernels whose figure is not known come last, and those with the largest stack first."""
    if row.figure(keys[0]) is None:
        return 1, -row.scratch
    return 0, *(-row.figure(key) for key in keys)


_LARGEST_FIRST = "vgprs agprs sgprs vgpr_spills sgpr_spills scratch lds max_threads code_bytes"
# Each puts the worst first.
_ORDERS: dict[str, Callable[[Row], Any]] = {
    "name": lambda row: row.name,
    "target": lambda row: row.target,
    "occupancy": lambda row: (row.occupancy is None, row.occupancy or 0),
    "spills": partial(_largest_first, ("vgpr_spills", "sgpr_spills")),
    **{key: partial(_largest_first, (key,)) for key in _LARGEST_FIRST.split()},
}
_BINARIES = (*device_code.MAGICS, b"!<", b"PK")
_MACHINE_CODE = (device_code.CODE_OBJECT, device_code.CUBIN)
_NUMBERS = ("VGPRs", "AGPRs", "SGPRs", "Spills V/S", "Scratch", "LDS", "Bound", "Code", "Waves")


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
    everything = list(survey.rows(_code_objects(reader, arguments.paths), guard.launch, environ))
    if reader.failed:
        return output.BAD_INPUT
    rows = _chosen(everything, arguments)
    guard.check_filters(rows)
    changed = guard.compare(rows) if arguments.baseline else None
    has_regressed = any(change.regressed for change in changed or ())
    written = [*_write(arguments, guard, rows, changed)]
    if arguments.json:
        rest = {"regressed": has_regressed, "changes": [*map(Change.as_json, changed or ())]}
        output.print_json_rows("kernels", map(Row.as_json, rows), {} if changed is None else rest)
    elif changed is not None:
        _print_changes(changed, len(rows), arguments.markdown)
    elif not rows:
        print("No kernel matches." if everything else "There are no kernels.")
    elif arguments.markdown or not written:
        _print(rows, arguments.markdown)
    if not arguments.json and not arguments.markdown:
        kernels = "1 kernel" if len(rows) == 1 else f"{len(rows)} kernels"
        for path in written:
            print(f"Wrote {path}, with {kernels}.")
    return output.NO if has_regressed else output.YES


def _chosen(rows: list[Row], arguments: argparse.Namespace) -> list[Row]:
    if arguments.kernel:
        rows = [row for row in rows if names.matches(row.symbol, row.name, arguments.kernel)]
    if arguments.spills:
        rows = [row for row in rows if row.may_spill]
    return (sorted(rows, key=arguments.sort) if arguments.sort else rows)[: arguments.top]


def _check_replaceable(path: str | None) -> None:
    """In `--html *.o`, the first object is taken for the page."""
    if path is not None and (not path or path == "-"):
        raise WaveccError("--html and --write-baseline need the name of a file")
    if path and os.path.isfile(path) and Region.of_path(path).starts_with(_BINARIES):
        raise WaveccError(f"{path} is a binary, so it is not overwritten")


def _write(
    arguments: argparse.Namespace, guard: Guard, rows: list[Row], changed: list[Change] | None
) -> Iterator[str]:
    if arguments.html:
        from wavecc.report import page

        files.rewrite(arguments.html, page.render(rows, guard.launch, changed))
        yield arguments.html
    if arguments.write_baseline and any(change.regressed for change in changed or ()):
        output.warn(f"{arguments.write_baseline} is not written, as kernels regressed")
    elif arguments.write_baseline:
        files.rewrite(arguments.write_baseline, guard.renewed(rows))
        yield arguments.write_baseline


def _code_objects(reader: inputs.Reader, paths: list[str]) -> Iterator[survey.FileImage]:
    formats: dict[str, str] = {}  # with the first file that has it

    def within(data: Region) -> Iterator[survey.FileImage]:
        for _, image in reader.images(data):
            formats.setdefault(image.format, data.place)
            if image.format in _MACHINE_CODE:
                yield data.place, image
            elif image.format == device_code.OTHER and image.is_hip:
                raise image.data.error("it is not a code object")
            elif image.format == device_code.OTHER and image.target.startswith("sm_"):
                output.warn(f"{data.place}: some code for {image.target} is in a form not known")

    yield from reader.read(inputs.expand(paths), within)
    if reader.failed:
        return
    reader.check_found()
    for kind in (device_code.BITCODE, device_code.SPIRV, device_code.PTX):
        message = f"{formats.get(kind)} holds {kind}, which has no registers until it is linked"
        if kind in formats and formats.keys().isdisjoint(_MACHINE_CODE):
            raise WaveccError(message)
        if kind in formats and kind != device_code.PTX:  # that usually stands beside a cubin
            output.warn(message)


def _print(rows: list[Row], as_markdown: bool) -> None:
    with_file = len({row.file for row in rows}) > 1
    cells = [
        (
            row.target,
            *(_shown(row, name) for name in ("vgprs", "agprs", "sgprs")),
            f"{_shown(row, 'vgpr_spills')}/{_shown(row, 'sgpr_spills')}",
            f"{row.scratch}{'+' if row.dynamic_stack else ''}",
            *map(str, (row.lds, row.max_threads, row.code_bytes)),
            "?" if row.occupancy is None else f"{row.occupancy}/{row.max_occupancy}",
            row.limiter or "?",
            *([row.file] if with_file else []),
            row.name,
        )
        for row in rows
    ]
    headings = ("Target", *_NUMBERS, "Limiter", *(["File"] if with_file else []), "Kernel")
    if as_markdown:
        print(output.markdown(headings, cells, as_code=("Target", "File", "Kernel")))
    else:
        output.print_table(headings, cells, numbers=_NUMBERS)


def _print_changes(changed: list[Change], kernels: int, as_markdown: bool) -> None:
    headings = ("Change", "Target", "Before -> after", "Kernel")
    rows = [(change.verdict, change.target, change.detail, change.name) for change in changed]
    summary = changes.summary(changed, kernels)
    if as_markdown:
        marked = [(f"**{x}**" if x == changes.REGRESSED else x, *rest) for x, *rest in rows]
        table = output.markdown(headings, marked, as_code=("Target", "Kernel")) if rows else ""
        print(f"### Kernel resources\n\n{summary}\n\n{table}")
        return
    if rows:
        output.print_table(headings, rows)
    print(summary)


def _shown(row: Row, name: str) -> str:
    return "?" if name in row.unknown else str(row.figure(name))


def _order(text: str) -> Callable[[Row], Any]:
    if (key := text.lower().replace("-", "_")) not in _ORDERS:
        raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(_ORDERS)}")
    return _ORDERS[key]
