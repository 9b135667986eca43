"""Laying variables out one after another, with little padding."""

from collections.abc import Sequence
from typing import NamedTuple

WIDEST_ACCESS = 16  # bytes


class Shape(NamedTuple):
    size: int  # 0 if it is dynamic
    alignment: int
    type_alignment: int = 1


def pack(shapes: Sequence[Shape], start: int = 0) -> tuple[list[int], int]:
    """Returns each address, and where the last ends. Shapes that are alike keep their order."""
    addresses, end = [0] * len(shapes), start
    gaps: dict[int, list[int]] = {}  # where they end, by length
    for index in sorted(range(len(shapes)), key=lambda at: _rank(shapes[at])):
        size, alignment, _ = shapes[index]
        address = _take_gap(gaps, shapes[index])
        if address is None:
            address = align(end, alignment)
            _add_gap(gaps, end, address)
            end = address + size
        addresses[index] = address
    return addresses, end


def align(address: int, alignment: int) -> int:
    return address + -address % alignment


def free_alignment(number: int) -> int:
    """Returns the widest access of which it is a multiple."""
    return min(number & -number or WIDEST_ACCESS, WIDEST_ACCESS)


def _rank(shape: Shape) -> tuple[int, int]:
    """Returns its turn. Wide alignment allows wide accesses, so it is given where it is free."""
    alignment = max(shape.alignment, free_alignment(shape.size))
    return -alignment, -shape.size % alignment


def _take_gap(gaps: dict[int, list[int]], shape: Shape) -> int | None:
    for length in sorted(gaps):
        end = gaps[length][-1]
        address = (end - shape.size) // shape.alignment * shape.alignment
        if address >= end - length:
            gaps[length].pop()
            if not gaps[length]:
                del gaps[length]
            _add_gap(gaps, end - length, address)
            _add_gap(gaps, address + shape.size, end)
            return address
    return None


def _add_gap(gaps: dict[int, list[int]], start: int, end: int) -> None:
    if start < end:
        gaps.setdefault(end - start, []).append(end)
