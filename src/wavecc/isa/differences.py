"""What has changed in a kernel's instructions between two builds."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from wavecc.isa import Function, Kernel
from wavecc.isa.addresses import stable_symbol
from wavecc.report import changes
from wavecc.report.baseline import Figures

SAME, CHANGED, NEW, VANISHED = "same", "changed", "new", "vanished"

_LABEL = re.compile(r"\bL\d+\b")
_CONTEXT = 3


class Difference(NamedTuple):
    before: Kernel | None
    after: Kernel | None
    lines: dict[str, list[str]]  # by the symbol of each function that differs, as diff -u has them

    @property
    def kernel(self) -> Kernel:
        kernel = self.after or self.before
        assert kernel
        return kernel

    @property
    def verdict(self) -> str:
        if not self.before or not self.after:
            return NEW if self.after else VANISHED
        return CHANGED if self.lines or of_figures(self.before, self.after) else SAME


def between(before: Sequence[Kernel], after: Sequence[Kernel]) -> Iterator[Difference]:
    """Kernels are paired by symbol and target. If each side has one target, those may differ."""
    by_target = any(len({x.row.target for x in side}) > 1 for side in (before, after))
    sides: defaultdict[tuple[str, str], tuple[list[Kernel], list[Kernel]]]
    sides = defaultdict(lambda: ([], []))
    for number, side in ((1, after), (0, before)):
        for kernel in side:
            target = kernel.row.target if by_target else ""
            sides[stable_symbol(kernel.row.symbol), target][number].append(kernel)
    for olds, news in sides.values():
        for old, new in _paired(olds, news):
            yield Difference(old, new, _of_kernels(old, new) if old and new else {})


def of_figures(old: Kernel, new: Kernel) -> str:
    """The same instructions can run with other LDS, or under another launch bound."""
    moved = [changes.difference(Figures.of(old.row), Figures.of(new.row))]
    if old.row.max_threads != new.row.max_threads:
        moved.append(f"bound {old.row.max_threads} -> {new.row.max_threads}")
    return ", ".join(filter(None, moved))


def are_alike(one: Kernel, other: Kernel) -> bool:
    return not of_figures(one, other) and not any(_unequal_code(one, other))


def _paired(
    olds: list[Kernel], news: list[Kernel]
) -> Iterator[tuple[Kernel | None, Kernel | None]]:
    """Of several copies, equal ones go together."""
    unpaired = []
    for new in news:
        if equal := next((old for old in olds if are_alike(old, new)), None):
            olds.remove(equal)
            yield equal, new
        else:
            unpaired.append(new)
    yield from zip_longest(olds, unpaired)


def _of_kernels(old: Kernel, new: Kernel) -> dict[str, list[str]]:
    return {symbol: [*_hunks(before, after)] for symbol, before, after in _unequal_code(old, new)}


def _unequal_code(old: Kernel, new: Kernel) -> Iterator[tuple[str, list[str], list[str]]]:
    olds, news = ({stable_symbol(x.symbol): x for x in side.functions} for side in (old, new))
    for name, function in (olds | news).items():
        then, now = (side.get(name, Function(name, [])) for side in (olds, news))
        before = then.code({x.text for x in now.instructions})
        after = now.code({line.rpartition(": ")[2] for line in before})
        if before != after:
            yield function.symbol, before, after


def _hunks(before: list[str], after: list[str]) -> Iterator[str]:
    """One new label renumbers all later ones, so numbers count only if nothing else differs."""
    old, new = ([_LABEL.sub("L", line) for line in side] for side in (before, after))
    if old == new:
        old, new = before, after
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        yield f"@@ instruction {group[0][1] + 1} before, and {group[0][3] + 1} now @@"
        for action, old_start, old_end, new_start, new_end in group:
            if action != "equal":
                yield from (f"-{line}" for line in before[old_start:old_end])
            yield from (f"{' ' if action == 'equal' else '+'}{x}" for x in after[new_start:new_end])
