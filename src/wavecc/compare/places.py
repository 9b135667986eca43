"""What an address stands for, in words that do not depend on the order of definitions."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple


class Extent(NamedTuple):
    start: int
    end: int
    name: str


class Places:
    def __init__(self, extents: Iterable[Extent]) -> None:
        self._extents = sorted(extents)
        self._starts = [extent.start for extent in self._extents]

    def find(self, address: int) -> Extent | None:
        index = bisect.bisect_right(self._starts, address)
        if index and address < self._extents[index - 1].end:
            return self._extents[index - 1]
        return None

    def distance(self, start: int, address: int) -> int:
        return address - start

    def name(self, address: int) -> str:
        extent = self.find(address)
        return f"{extent.name}+{self.distance(extent.start, address)}" if extent else hex(address)
