"""Tables in Markdown, for the summary of a CI job."""

import re
from collections.abc import Sequence

from wavecc.binary import printable

# GitHub shows no summary of over 1 MiB.
_MOST_ROWS, _LONGEST_CELL = 500, 400


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], as_code: Sequence[str]) -> str:
    """`as_code` names the columns whose text comes from a file."""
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
