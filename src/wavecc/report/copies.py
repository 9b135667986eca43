"""Several files, or several parts of one, can each hold a copy of a kernel."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from wavecc.report.changes import Change
from wavecc.report.resources import Row

_ALL_BUT_FILE = itemgetter(*(number for number, name in enumerate(Row._fields) if name != "file"))


class Copies(NamedTuple):
    row: Row  # the first
    files: list[str]  # one for each copy


class Listing(NamedTuple):
    """This is all that a report shows."""

    rows: list[Row]
    folded: list[Copies]
    changed: list[Change] | None  # if there is a baseline
    short_names: Mapping[str, str]


def fold(rows: Iterable[Row]) -> list[Copies]:
    """Joins the rows that differ in nothing but their file."""
    folded: dict[tuple[object, ...], Copies] = {}
    for row in rows:
        folded.setdefault(_ALL_BUT_FILE(row), Copies(row, [])).files.append(row.file)
    return [*folded.values()]


def listed(files: Sequence[str]) -> str:
    first, *others = dict.fromkeys(files or [""])
    return f"{first} and {len(others)} more" if others else first
