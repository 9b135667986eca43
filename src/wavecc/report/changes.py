"""What has changed since a baseline, and which of that is a regression."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.report.baseline import Figures, Record

REGRESSED, IMPROVED, CHANGED, NEW, VANISHED = VERDICTS = (
    "regressed",
    "improved",
    "changed",  # within the tolerances, or in a figure that is not guarded
    "new",
    "vanished",
)
_GUARDED = {"vgpr_spills": 1, "sgpr_spills": 1, "scratch": 1, "occupancy": -1}  # which way is worse
_WORSE = {**_GUARDED, "dynamic_stack": 1}
TOLERATED = {"spills": ("vgpr_spills", "sgpr_spills"), **{name: (name,) for name in _GUARDED}}
_LABELS = {
    "vgpr_spills": "VGPR spills",
    "sgpr_spills": "SGPR spills",
    "scratch": "scratch",
    "dynamic_stack": "dynamic stack",
    "occupancy": "waves",
    "vgprs": "VGPRs",
    "sgprs": "SGPRs",
    "lds": "LDS",
}


class Tolerance(NamedTuple):
    amount: float = 0
    is_percent: bool = False

    def allows(self, before: int, worse_by: int) -> bool:
        if self.is_percent:
            return 100 * worse_by <= self.amount * before
        return worse_by <= self.amount


Tolerances = Mapping[str, Tolerance]
_Suits = Callable[[Figures, Figures], bool]
_Left = dict[Figures, Figures | None]  # the old one that a new one would leave


class Change(NamedTuple):
    verdict: str
    name: str
    target: str
    before: Figures | None
    after: Figures | None
    regressed: tuple[str, ...] = ()  # the figures
    copies: int = 1
    files: tuple[str, ...] = ()  # that have it as it is now

    @property
    def steps(self) -> list[tuple[str, str, str, int]]:
        """Returns each changed figure's label and values, and 1 if it is worse or -1 if better."""
        if not self.before or not self.after:
            return []
        return [
            (
                _LABELS[name],
                _shown(old),
                _shown(new),
                _WORSE.get(name, 0) * (1 if new > old else -1),
            )
            for name, old, new in _changed(self.before, self.after)
        ]

    @property
    def detail(self) -> str:
        if self.before and self.after:
            return difference(self.before, self.after)
        only = self.before or self.after or ()
        shown = zip(Figures._fields, only, strict=True)
        return ", ".join(f"{_LABELS[k]} {_shown(v)}" for k, v in shown if v and k in _GUARDED)

    def as_json(self) -> dict[str, object]:
        sides = {"before": self.before, "after": self.after}
        return self._asdict() | {name: side._asdict() for name, side in sides.items() if side}


def difference(before: Figures, after: Figures) -> str:
    changed = _changed(before, after)
    return ", ".join(
        f"{_LABELS[name]} {_shown(old)} -> {_shown(new)}" for name, old, new in changed
    )


def _changed(before: Figures, after: Figures) -> list[tuple[str, int, int]]:
    """A figure that one side does not know has not changed."""
    rows = zip(Figures._fields, before, after, strict=True)
    known = ((name, old, new) for name, old, new in rows if old is not None and new is not None)
    return [(name, old, new) for name, old, new in known if old != new]


def _shown(figure: int | None) -> str:
    return ("no", "yes")[figure] if isinstance(figure, bool) else str(figure)


def between(before: Counter[Record], after: Counter[Record], allowed: Tolerances) -> list[Change]:
    """Returns the changes, with the regressions first."""
    sides: defaultdict[tuple[str, str], tuple[list[Record], list[Record]]]
    sides = defaultdict(lambda: ([], []))
    names = {now.symbol: now.name for now in after if now.symbol}  # demanglers differ
    for side, records in enumerate((before, after)):
        for record in records.elements():
            sides[names.get(record.symbol, record.name), record.target][side].append(record)
    changes = (change for old, new in sides.values() for change in _of_one_name(old, new, allowed))
    folded = (change._replace(copies=copies) for change, copies in Counter(changes).items())
    shown = (change for change in folded if not (change.before and change.after) or change.steps)
    return sorted(shown, key=lambda x: (VERDICTS.index(x.verdict), *x[1:3]))


def summary(changes: Sequence[Change], kernels: int) -> str:
    counts = Counter(change.verdict for change in changes for _ in range(change.copies))
    others = ", ".join(f"{counts[word]} {word}" for word in VERDICTS[1:] if counts[word])
    head = f"{counts[REGRESSED]} of {kernels} kernels regressed"
    return f"{head}; {others}." if others else f"{head}."


def _of_one_name(old: list[Record], new: list[Record], allowed: Tolerances) -> Iterator[Change]:
    """Copies cannot be told apart, so they are paired in the kindest way. One that is left
    over has regressed too, if it is worse than every old one."""
    name, target = (new or old)[0][:2]
    judged = partial(_judged, name, target, allowed)
    then, now = (Counter(record.figures for record in side) for side in (old, new))
    if then == now:
        return
    pairing = _Pairing(then, now, lambda before, after: not judged(before, after).regressed)
    yield from (judged(before, after) for before, after in pairing.pairs() if before != after)
    gone = sorted(pairing.spare_old.elements(), key=lambda figures: figures.badness)
    come = sorted(pairing.spare_new.elements(), key=lambda figures: figures.badness)
    for before, after in itertools.zip_longest(gone, come):
        if before and after:
            yield judged(before, after)
        elif after and then and all(judged(earlier, after).regressed for earlier in then):
            yield judged(max(then, key=lambda figures: figures.badness), after)
        elif before not in now and after not in then:
            yield Change(VANISHED if before else NEW, name, target, before, after)


def _judged(name: str, target: str, allowed: Tolerances, old: Figures, new: Figures) -> Change:
    worse, losses = [], []
    for figure, sign in _WORSE.items():
        before, after = getattr(old, figure), getattr(new, figure)
        if before is not None and after is not None:
            losses.append(loss := sign * (after - before))
            if not allowed.get(figure, Tolerance()).allows(before, loss):
                worse.append(figure)
    if worse:
        return Change(REGRESSED, name, target, old, new, tuple(worse))
    is_better = min(losses) < 0 and max(losses) <= 0
    return Change(IMPROVED if is_better else CHANGED, name, target, old, new)


class _Pairing:
    """As many pairs as can be, of an old and a new one that suit each other. Equals suit."""

    def __init__(self, old: Counter[Figures], new: Counter[Figures], suits: _Suits) -> None:
        self.spare_old, self.spare_new = old - new, new - old
        self._partners = defaultdict[Figures, Counter[Figures]](Counter)  # of each old one
        for item, count in (old & new).items():
            self._partners[item][item] = count
        self._suits = suits
        self._hopeful = [*old]
        for item in [*self.spare_new]:
            while self.spare_new[item] and self._place(item):
                self.spare_new[item] -= 1

    def pairs(self) -> list[tuple[Figures, Figures]]:
        return [
            (old, new) for old, partners in self._partners.items() for new in partners.elements()
        ]

    def _place(self, new: Figures) -> bool:
        """Others may have to move on to make room."""
        taker: dict[Figures, Figures] = {}  # by old one
        left: _Left = {new: None}
        for mover in (pending := [new]):
            for old in (x for x in self._hopeful if x not in taker and self._suits(x, mover)):
                taker[old] = mover
                if self.spare_old[old]:
                    self.spare_old[old] -= 1
                    self._shift(old, taker, left)
                    return True
                moved = [item for item in +self._partners[old] if item not in left]
                left |= dict.fromkeys(moved, old)
                pending += moved
        self._hopeful = [old for old in self._hopeful if old not in taker]
        return False

    def _shift(self, free: Figures, taker: dict[Figures, Figures], left: _Left) -> None:
        old: Figures | None = free
        while old is not None:
            self._partners[old][mover := taker[old]] += 1
            if (old := left[mover]) is not None:
                self._partners[old][mover] -= 1
