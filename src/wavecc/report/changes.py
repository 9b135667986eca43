"""What has changed since a baseline, and which of that is a regression."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.report.baseline import Figures, Record
from wavecc.report.pairing import Pairing
from wavecc.spelling import suggestion

REGRESSED, IMPROVED, CHANGED, NEW, VANISHED = VERDICTS = (
    "regressed",
    "improved",
    "changed",  # within the tolerances, or in a figure that is not guarded
    "new",
    "vanished",
)
_GUARDED = {"vgpr_spills": 1, "sgpr_spills": 1, "scratch": 1, "occupancy": -1}  # which way is worse
_TOLERATED = {"spills": ("vgpr_spills", "sgpr_spills"), **{name: (name,) for name in _GUARDED}}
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


class Change(NamedTuple):
    verdict: str
    name: str
    target: str
    before: Figures | None
    after: Figures | None
    regressed: tuple[str, ...] = ()  # the figures

    @property
    def detail(self) -> str:
        if self.before and self.after:
            return difference(self.before, self.after)
        only = self.before or self.after or ()
        shown = zip(Figures._fields, only, strict=True)
        return ", ".join(f"{_LABELS[k]} {_shown(v)}" for k, v in shown if v and k in _GUARDED)

    def as_json(self) -> dict[str, object]:
        sides = {"before": self.before, "after": self.after}
        return self._asdict() | {name: each and each._asdict() for name, each in sides.items()}


def difference(before: Figures, after: Figures) -> str:
    pairs = zip(Figures._fields, before, after, strict=True)
    return ", ".join(f"{_LABELS[k]} {_shown(a)} -> {_shown(b)}" for k, a, b in pairs if a != b)


def _shown(figure: int | None) -> str:
    return ("no", "yes")[figure] if isinstance(figure, bool) else str(figure).replace("None", "?")


def tolerances(text: str) -> dict[str, Tolerance]:
    found: dict[str, Tolerance] = {}
    for part in re.split("[,;]", text):
        name, _, amount = (each.strip() for each in part.lower().replace("-", "_").partition("="))
        if name not in _TOLERATED:
            raise WaveccError(f"unknown figure '{name}'; {suggestion(name, _TOLERATED)}")
        if not (number := re.fullmatch(r"(\d{1,12}(?:\.\d+)?)\s*(%?)", amount, re.ASCII)):
            raise WaveccError(f"'{part}' is not of the form {name}=4 or {name}=10%")
        found |= dict.fromkeys(_TOLERATED[name], Tolerance(float(number[1]), bool(number[2])))
    return found


def between(before: Counter[Record], after: Counter[Record], allowed: Tolerances) -> list[Change]:
    """The regressions come first."""
    sides: defaultdict[tuple[str, str], tuple[list[Record], list[Record]]]
    sides = defaultdict(lambda: ([], []))
    names = {each.symbol: each.name for each in after if each.symbol}  # demanglers differ
    for side, records in enumerate((before, after)):
        for each in records.elements():
            sides[names.get(each.symbol, each.name), each.target][side].append(each)
    changes = (each for old, new in sides.values() for each in _of_one_name(old, new, allowed))
    return sorted(dict.fromkeys(changes), key=lambda x: (VERDICTS.index(x.verdict), *x[1:3]))


def summary(changes: list[Change], kernels: int) -> str:
    counts = Counter(each.verdict for each in changes)
    others = ", ".join(f"{counts[each]} {each}" for each in VERDICTS[1:] if counts[each])
    head = f"{counts[REGRESSED]} of {kernels} kernels regressed"
    return f"{head}; {others}." if others else f"{head}."


def _of_one_name(old: list[Record], new: list[Record], allowed: Tolerances) -> Iterator[Change]:
    """Copies cannot be told apart, so they are paired in the kindest way."""
    name, target = (new or old)[0][:2]

    def judged(before: Figures, after: Figures) -> Change:
        return _judged(Change(CHANGED, name, target, before, after), allowed)

    then, now = (Counter(each.figures for each in side) for side in (old, new))
    if then == now:
        return
    found = Pairing(then, now, lambda before, after: not judged(before, after).regressed)
    yield from (judged(before, after) for before, after in found.pairs() if before != after)
    spare = (found.spare_old.elements(), found.spare_new.elements())
    for before, after in itertools.zip_longest(*(sorted(x, key=_badness) for x in spare)):
        if before and after:
            yield judged(before, after)
        elif before not in now and after not in then:
            yield Change(VANISHED if before else NEW, name, target, before, after)


def _badness(figures: Figures) -> tuple[int, ...]:
    return figures.badness


def _judged(change: Change, allowed: Tolerances) -> Change:
    worse, losses = [], []
    for name, sign in {**_GUARDED, "dynamic_stack": 1}.items():
        before, after = getattr(change.before, name), getattr(change.after, name)
        if before is not None and after is not None:
            losses.append(loss := sign * (after - before))
            worse += [] if allowed.get(name, Tolerance()).allows(before, loss) else [name]
    if worse:
        return change._replace(verdict=REGRESSED, regressed=tuple(worse))
    return change._replace(verdict=IMPROVED) if min(losses) < 0 >= max(losses) else change
