"""How the commands answer: tables, JSON, messages and exit codes."""

import argparse
import itertools
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence

from wavecc import remote
from wavecc.binary import printable
from wavecc.errors import Notice, WaveccError, render
from wavecc.system import process

PROGRAM = "wavetool"
YES, NO, BAD_INPUT = 0, 1, 2

_GAP = 2
_MOST_WRAPPED = 1000  # rows; rich takes a millisecond or more for each
_LEAST_WIDTH = 20  # for the column that wraps
_MOST_ROWS, _LONGEST_CELL = 500, 400  # in Markdown, as GitHub shows no summary of over 1 MiB


def say(what: str | Notice | WaveccError | OSError) -> None:
    process.show(render(PROGRAM, what))


def warn(message: str) -> None:
    say(Notice("warning", printable(message)))


def add_json_option(parser: argparse.ArgumentParser, what: str = "JSON") -> None:
    parser.add_argument("--json", action="store_true", help=f"print {what}")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_json_rows(key: str, rows: Iterable[object], more: Mapping[str, object]) -> None:
    """Each row takes one line. For thousands, that is several times faster than indenting."""
    lines = ",".join(f"\n  {json.dumps(row)}" for row in rows)
    rest = "".join(f', "{name}": {json.dumps(value)}' for name, value in more.items())
    print(f'{{"{key}": [{lines}\n]{rest}}}')


def size(count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >> shift:
            return f"{count / (1 << shift):.1f} {unit}"
    return f"{count} B"


def print_table(
    headings: Sequence[str] | None, rows: Iterable[Sequence[str]], numbers: Collection[str] = ()
) -> None:
    """In a pipe each row is one line, for grep. On a terminal the widest column wraps, and if
    there is no room for that, a kernel's name gets a line of its own.

    `numbers` names the columns to align on the right.
    """
    cells = [row if "".join(row).isprintable() else [*map(printable, row)] for row in rows]
    lines = [headings, *cells] if headings else cells
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    on_right = [name in numbers for name in headings or [""] * len(widths)]
    fixed = sum(widths) - max(widths, default=0) + _GAP * len(widths)
    columns = shutil.get_terminal_size().columns
    has_room = fixed + min(_LEAST_WIDTH, max(widths, default=0)) <= columns
    if sys.stdout.isatty() and has_room and len(cells) <= _MOST_WRAPPED:
        _print_wrapped(headings, cells, widths, on_right)
    elif sys.stdout.isatty() and not has_room and headings and headings[-1] == "Kernel":
        _print_stacked(lines, widths, on_right, columns)
    else:
        template = _template(widths, on_right, _GAP)
        texts = map(str.rstrip, itertools.starmap(template.format, lines))
        sys.stdout.write("\n".join([*texts, ""]))


def _template(widths: Sequence[int], on_right: Sequence[bool], gap: int) -> str:
    specs = [f"{{:{'>' if right else '<'}{n}}}" for n, right in zip(widths, on_right, strict=True)]
    return (" " * gap).join([*specs[:-1], specs[-1] if on_right[-1] else "{}"])


def _print_stacked(
    lines: Sequence[Sequence[str]], widths: list[int], on_right: list[bool], columns: int
) -> None:
    """Each kernel's name stands above its figures, and takes along the cells that do not fit."""
    kept = len(widths) - 1
    while kept > 1 and sum(widths[:kept]) + kept > columns:
        kept -= 1
    template, headings = _template(widths[:kept], on_right[:kept], 1), lines[0]
    print(" " + template.format(*headings))
    for *cells, name in lines[1:]:
        rest = [
            f"{x}: {cell}" for x, cell in zip(headings[kept:], cells[kept:], strict=False) if cell
        ]
        print(textwrap.fill(name, columns, subsequent_indent="    ", break_on_hyphens=False))
        print(" " + template.format(*cells).rstrip())
        if rest:
            print(
                textwrap.fill("; ".join(rest), columns, initial_indent=" ", subsequent_indent=" ")
            )


def _print_wrapped(
    headings: Sequence[str] | None,
    cells: list[Sequence[str]],
    widths: list[int],
    on_right: list[bool],
) -> None:
    from rich.console import Console  # slow to import, and of no use to a pipe
    from rich.table import Table
    from rich.text import Text

    style = "" if os.environ.get("NO_COLOR") else "bold"  # rich would keep that
    table = Table(box=None, pad_edge=False, show_header=headings is not None, header_style=style)
    for heading, width, right in zip(headings or [""] * len(widths), widths, on_right, strict=True):
        table.add_column(
            heading,
            justify="right" if right else "left",
            overflow="fold",
            no_wrap=width < max(widths),
        )
    for row in cells:
        table.add_row(*map(Text, row))
    Console().print(table)


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]], as_code: Sequence[str]) -> str:
    """Returns a table for a CI job's summary. The columns in `as_code` have text from a file."""
    lines = [headings, ["---"] * len(headings)]
    for row in rows[:_MOST_ROWS]:
        lines.append([_code(x) if h in as_code else x for h, x in zip(headings, row, strict=True)])
    rest = f"\nAnd {len(rows) - _MOST_ROWS} more.\n" if len(rows) > _MOST_ROWS else ""
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + rest


def _code(text: str) -> str:
    text = printable(text)
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " if "`" in text else ""
    escaped = re.sub(r"(\\*)\|", r"\1\1\\|", text)
    return f"{fence}{space}{escaped}{space}{fence}" if text else ""


def print_transfers(counts: Mapping[str, int]) -> None:
    if any(counts.values()):
        hits, writes, read, written = (counts[name] for name in remote.COUNTS)
        print(f"Remote cache: {hits} hit, {size(read)} read; {writes} stored, {size(written)} sent")
