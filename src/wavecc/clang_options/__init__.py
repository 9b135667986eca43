"""All spellings of the options of clang's driver and of its cc1, in the releases that we test.

The two lists are written from clang's own table. A row has a spelling, with a star if a value is
joined to it, and the number of words that follow it. An alias then has the option that it stands
for, and any value that it implies.

A third list is written by hand. It has what the driver of AMD's fork gives to cc1 for HIP, and
those releases lack.
"""

import bisect
import functools
import os
from typing import NamedTuple

DRIVER, CC1 = "driver", "cc1"

_LISTS = {DRIVER: ("driver",), CC1: ("cc1", "cc1_by_hand")}
_LONGEST_SPELLING = 64


class Spelling(NamedTuple):
    """What one word means, whichever way it is spelled."""

    name: str  # the option's usual spelling
    joined: str  # the value that the word has or implies
    following: int  # so many further words belong to it


@functools.cache
def match(program: str, word: str) -> Spelling | None:
    """As in clang, the longest spelling wins."""
    if not word.endswith("*") and (row := _row(program, word)):
        return _spelling(word, "", row)
    for length in range(len(word[:_LONGEST_SPELLING].partition("/")[0]), 1, -1):
        if row := _row(program, f"{word[:length]}*"):
            return _spelling(word[:length], word[length:], row)
    return None


def _spelling(typed: str, joined: str, row: list[str]) -> Spelling:
    _, following, *alias = row
    return Spelling(alias[0] if alias else typed, "".join(alias[1:]) or joined, int(following))


def _row(program: str, spelling: str) -> list[str] | None:
    """The lines are searched, as a dictionary of them would slow every compile's start."""
    lines = _lines(program)
    row = lines[bisect.bisect(lines, spelling) % len(lines)].split(" ")
    return row if row[0] == spelling else None


@functools.cache
def _lines(program: str) -> list[str]:
    lines = []
    for name in _LISTS[program]:
        with open(f"{os.path.dirname(__file__)}/{name}.txt", "rb") as file:
            lines += file.read().decode().splitlines()
    return sorted(lines) if len(_LISTS[program]) > 1 else lines
