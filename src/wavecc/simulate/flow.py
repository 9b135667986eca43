"""An order of a function's blocks in which lanes that have parted meet again.

Every block comes after those that lead to it, except along a loop's way back, and each loop's
blocks stand together. Loops with several entries are ordered as well as they can be.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


class Loop(Generic[Node]):
    """In the order, it stands for the end of an iteration."""

    def __init__(self, head: Node, members: set[Node]) -> None:
        self.head = head
        self.members = members


def order(entry: Node, successors: Mapping[Node, Sequence[Node]]) -> list[Node | Loop[Node]]:
    """Only what `entry` reaches."""
    found: list[Node | Loop[Node]] = []
    pending: list[list[Node] | Loop[Node]] = [*_components([entry], {*successors}, successors)]
    while pending:
        item = pending.pop()
        if isinstance(item, Loop):
            found.append(item)
            continue
        head, members = item[0], set(item)
        found.append(head)
        if len(item) > 1 or head in successors[head]:
            pending.append(Loop(head, members))
            pending += _components(successors[head], members - {head}, successors)
    return found


def _components(
    starts: Sequence[Node], inside: set[Node], successors: Mapping[Node, Sequence[Node]]
) -> Iterator[list[Node]]:
    """Tarjan's strongly connected components, the last first. Each begins with its entry."""
    position: dict[Node, int] = {}  # on the stack
    lowest: dict[Node, int] = {}
    stack: list[Node] = []
    # The last successor is visited first, so that a branch's first comes first in the order.
    path: list[tuple[Node | None, Iterator[Node]]] = [(None, reversed(starts))]
    while path:
        node, remaining = path[-1]
        new = next((each for each in remaining if each in inside and each not in lowest), None)
        if new is not None:
            position[new] = lowest[new] = len(stack)
            stack.append(new)
            path.append((new, reversed(successors[new])))
            continue
        path.pop()
        if node is not None:
            open_ones = (lowest[each] for each in successors[node] if each in position)
            lowest[node] = min(lowest[node], *open_ones, position[node])
            if lowest[node] == position[node]:
                component = stack[position[node] :]
                del stack[position[node] :]
                for each in component:
                    del position[each]
                yield component
