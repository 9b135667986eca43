"""What only LLVM's remarks tell: why a call stayed, and what a stack frame holds."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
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
    size: int = 0
    name: str = ""  # of a variable, if it is known
    place: str = ""


Refusals = Mapping[str, Mapping[tuple[int, int], Refusal]]  # by callee, then by line and column


def refusals(said: Sequence[str]) -> Refusals:
    """A call is judged again each time that its caller is inlined, and the last word counts."""
    by_callee: dict[str, dict[tuple[int, int], Refusal]] = {}
    for line, column, callee, why in chain.from_iterable(map(_REFUSAL.findall, said)):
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
    sizes: Counter[Slot] = Counter()  # by the slot without its size
    for function in functions:
        for kind, size, variables in _SLOT.findall(frames.get(function, "")):
            slot = Slot(function, SPILL if kind == "Spill" else VARIABLE)
            if slot.kind == VARIABLE and (named := _NAMED.search(variables)):
                place = f"{remarks.found_path(named[2])}:{named[3]}"
                slot = slot._replace(name=named[1], place=place)
            sizes[slot] += int(size)
    largest_first = (slot._replace(size=size) for slot, size in sizes.most_common() if size)
    return [slot._replace(function=readable(slot.function)) for slot in largest_first]
