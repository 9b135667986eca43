"""Debug information as plain values, and the wording of how two of them differ."""

import itertools
from typing import NamedTuple

_LONGEST_VALUE = 80


class Line(NamedTuple):
    depth: int
    tag: str
    fields: tuple[tuple[str, str], ...]


Description = tuple[Line, ...]
Descriptions = dict[str, set[Description]]  # by name; equal copies in several units count once


def difference(ours: set[Description], theirs: set[Description]) -> str:
    """Returns the first, with our value ahead of theirs."""
    left, right = min(ours - theirs or ours), min(theirs - ours or theirs)
    for one, other in itertools.zip_longest(left, right):
        if one is None or other is None or one[:2] != other[:2]:
            return f"{_title(one)} against {_title(other)}"
        mine, others = dict(one.fields), dict(other.fields)
        for key in mine | others:
            if mine.get(key) != others.get(key):
                return f"{_title(one)}: {key} {_short(mine, key)} against {_short(others, key)}"
    return "its copies"


def _title(line: Line | None) -> str:
    if line is None:
        return "nothing"
    fields = dict(line.fields)
    return " ".join((line.tag, *(_short(fields, k) for k in ("name", "offset") if k in fields)))


def _short(fields: dict[str, str], key: str) -> str:
    value = fields.get(key, "none")
    return value if len(value) <= _LONGEST_VALUE else f"...{value[-_LONGEST_VALUE:]}"
