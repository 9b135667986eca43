"""The calls by which a kernel reaches each of its LDS variables."""

from collections.abc import Iterator

from wavecc.llvm.demangling import readable
from wavecc.llvm.values import Function, Variable
from wavecc.passes.lds.reach import Node, Reach

_LONGEST_PATH = 12
_ELIDED: Node = -1


def of(reach: Reach, kernel: Function) -> Iterator[tuple[Variable, str]]:
    """Yields each variable that the kernel reaches, with the shortest route to it in words."""
    unfound = reach.total[kernel]
    paths: dict[Node, tuple[Node, ...]] = {kernel: (kernel,)}
    pending: list[Node] = [kernel]
    for node in pending:
        for variable in reach.members(reach.direct[node] & unfound):
            route = " -> ".join(map(_step, paths[node]))
            yield variable, "in the kernel's own code" if node == kernel else f"through {route}"
        unfound &= ~reach.direct[node]
        for callee in reach.callees[node]:
            if callee not in paths:
                paths[callee] = _shortened((*paths[node], callee))
                pending.append(callee)


def _shortened(path: tuple[Node, ...]) -> tuple[Node, ...]:
    half = _LONGEST_PATH // 2
    return (*path[:half], _ELIDED, *path[-half:]) if len(path) > _LONGEST_PATH + 1 else path


def _step(node: Node) -> str:
    if isinstance(node, Function):
        return readable(node)
    return "..." if node == _ELIDED else "(a function pointer)"
