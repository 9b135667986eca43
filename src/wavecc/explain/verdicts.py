"""What only LLVM's remarks tell: why a call stayed, and what a stack frame holds."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.backend import remarks
from wavecc.llvm.demangling import readable

FLAGS = ("-Rpass-missed=^inline$", "-Rpass-analysis=stack-frame-layout")
SPILL, VARIABLE = "spill", "variable"

_REFUSAL = re.compile(r":(\d+):(\d+): '([^']+)' (?:is )?not inlined into '[^']+'(.*)", re.DOTALL)
_FIGURES = re.compile(r"cost=(-?\d+), threshold=(-?\d+)")
_FRAME = re.compile(r"^Function: (.*)$", re.MULTILINE)
_SLOT = re.compile(r"^Offset: .*Type: (\w+), .*Size: (\d+).*((?:\n +.* @ .*:\d+)*)", re.MULTILINE)
_NAMED = re.compile(r" +(.*?) @ (.*):(\d+)")
_IN_OUR_WORDS = {
    "noinline": "it is declared noinline",
    "recursive": "it is recursive",
    "conflicting attributes": "its caller would grow past inline-max-blocks, or has other features",
    "interposable": "it is weak",
    "varargs": "it takes variable arguments",
}


class Refusal(NamedTuple):
    reason: str
    cost: int | None = None
    threshold: int | None = None


class Slot(NamedTuple):
    function: str
    kind: str
    size: int
    name: str  # of a variable, if it is known
    place: str


Refusals = Mapping[str, Mapping[tuple[int, int], Refusal]]  # by callee, then by line and column


def refusals(said: Sequence[str]) -> Refusals:
    """A call is judged again each time that its caller is inlined, and the last word counts."""
    by_callee: dict[str, dict[tuple[int, int], Refusal]] = {}
    for line, column, callee, why in (each for text in said for each in _REFUSAL.findall(text)):
        if figures := _FIGURES.search(why):
            refusal = Refusal("", int(figures[1]), int(figures[2]))
        else:
            known = (ours for theirs, ours in _IN_OUR_WORDS.items() if theirs in why)
            refusal = Refusal(next(known, f"LLVM says '{why.rpartition(': ')[2]}'"))
        by_callee.setdefault(callee, {})[int(line), int(column)] = refusal
    return by_callee


def slots(said: Sequence[str], functions: Sequence[str]) -> list[Slot]:
    """A function's spills count as one slot, as do the pieces of a variable."""
    frames = {frame[1]: text for text in said if (frame := _FRAME.search(text))}
    sizes: Counter[tuple[str, str, str, str]] = Counter()
    for function in functions:
        for kind, size, variables in _SLOT.findall(frames.get(function, "")):
            named = _NAMED.search(variables) if kind != "Spill" else None
            name, place = ("", "")
            if named:
                name, place = named[1], f"{remarks.found_path(named[2])}:{named[3]}"
            sizes[function, SPILL if kind == "Spill" else VARIABLE, name, place] += int(size)
    return [Slot(readable(x[0]), x[1], size, *x[2:]) for x, size in sizes.most_common() if size]
