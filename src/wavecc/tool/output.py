"""How the commands answer: tables, JSON and exit codes."""

import json
import sys
from collections.abc import Iterable, Sequence

PROGRAM = "wavetool"
YES, NO, BAD_INPUT = 0, 1, 2

_UNLIMITED = 1_000_000


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str] | None, rows: Iterable[Sequence[str]]) -> None:
    """Cells wrap on a terminal. In a pipe each row is one line, so that grep finds it."""
    from rich.console import Console  # slow to import, and of no use to --json
    from rich.table import Table
    from rich.text import Text

    cells = [[Text(_printable(cell)) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False, show_header=headings is not None)
    for heading in headings or [""] * max(map(len, cells), default=0):
        table.add_column(heading, overflow="fold")
    for row in cells:
        table.add_row(*row)
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
