"""Walks over directed graphs."""

from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def closure(roots: Iterable[Node], edges: Mapping[Node, Collection[Node]]) -> set[Node]:
    found = set(roots)
    unvisited = list(found)
    while unvisited:
        new = set(edges.get(unvisited.pop(), ())) - found
        found |= new
        unvisited += new
    return found


def components(
    starts: Sequence[Node], inside: Container[Node], successors: Mapping[Node, Sequence[Node]]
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
