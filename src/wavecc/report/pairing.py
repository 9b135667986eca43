"""Pairing things before and after, where nothing tells which became which."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Pairing(Generic[T]):
    """As many pairs as can be, of an old and a new one that suit each other. Equals suit."""

    def __init__(self, old: Counter[T], new: Counter[T], suits: Callable[[T, T], bool]) -> None:
        self.spare_old, self.spare_new = old - new, new - old
        self._partners: defaultdict[T, Counter[T]] = defaultdict(Counter)  # of each old one
        for item, count in (old & new).items():
            self._partners[item][item] = count
        self._suits = suits
        self._hopeful = [*old]
        for item in [*self.spare_new]:
            while self.spare_new[item] and self._place(item):
                self.spare_new[item] -= 1

    def pairs(self) -> list[tuple[T, T]]:
        return [(old, new) for old, partners in self._partners.items() for new in +partners]

    def _place(self, new: T) -> bool:
        """Others may have to move on to make room."""
        taker: dict[T, T] = {}  # by old one
        left: dict[T, T | None] = {new: None}  # the old one that a new one would leave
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

    def _shift(self, free: T, taker: dict[T, T], left: dict[T, T | None]) -> None:
        old: T | None = free
        while old is not None:
            self._partners[old][mover := taker[old]] += 1
            if (old := left[mover]) is not None:
                self._partners[old][mover] -= 1
