"""Walks over directed graphs."""

from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def closure(roots: Iterable[Node], edges: Mapping[Node, Collection[Node]]) -> set[Node]:
    reached = set(roots)
    unvisited = list(reached)
    while unvisited:
        new = set(edges.get(unvisited.pop(), ())) - reached
        reached |= new
        unvisited += new
    return reached


def components(
    starts: Sequence[Node], inside: Container[Node], successors: Mapping[Node, Sequence[Node]]
) -> Iterator[list[Node]]:
    """Yields Tarjan's strongly connected components, the last first. Each begins with its entry."""
    position: dict[Node, int] = {}  # on the stack
    lowest: dict[Node, int] = {}
    stack: list[Node] = []
    # The last successor is visited first, so that a branch's first comes first in the order.
    path: list[tuple[Node | None, Iterator[Node]]] = [(None, reversed(starts))]
    while path:
        node, remaining = path[-1]
        new = next((to for to in remaining if to in inside and to not in lowest), None)
        if new is not None:
            position[new] = lowest[new] = len(stack)
            stack.append(new)
            path.append((new, reversed(successors[new])))
            continue
        path.pop()
        if node is not None:
            open_ones = (lowest[to] for to in successors[node] if to in position)
            lowest[node] = min(lowest[node], *open_ones, position[node])
            if lowest[node] == position[node]:
                component = stack[position[node] :]
                del stack[position[node] :]
                for member in component:
                    del position[member]
                yield component
