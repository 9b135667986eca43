"""An order of a function's blocks in which lanes that have parted meet again.

Every block comes after those that lead to it, except along a loop's way back, and each loop's
blocks stand together. Loops with several entries are ordered as well as they can be.
"""

from collections.abc import Mapping, Sequence
from typing import Generic

from wavecc.passes.graphs import Node, components


class Loop(Generic[Node]):
    """In the order, it stands for the end of an iteration."""

    def __init__(self, head: Node, members: set[Node]) -> None:
        self.head = head
        self.members = members


def order(entry: Node, successors: Mapping[Node, Sequence[Node]]) -> list[Node | Loop[Node]]:
    """The order has only what `entry` reaches."""
    ordered: list[Node | Loop[Node]] = []
    pending: list[list[Node] | Loop[Node]] = [*components([entry], {*successors}, successors)]
    while pending:
        item = pending.pop()
        if isinstance(item, Loop):
            ordered.append(item)
            continue
        head, members = item[0], set(item)
        ordered.append(head)
        if len(item) > 1 or head in successors[head]:
            pending.append(Loop(head, members))
            pending += components(successors[head], members - {head}, successors)
    return ordered
