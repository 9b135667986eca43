"""Saying why a kernel needs more LDS than there is."""

from collections.abc import Iterator, Mapping

from wavecc.errors import WaveccError
from wavecc.llvm import demangling
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function, Variable
from wavecc.passes.decision import readable
from wavecc.passes.lds import frames, pointers
from wavecc.passes.lds.reach import Node, Reach
from wavecc.tuning import knobs

_MOST_EXPLAINED = 3  # kernels; a template can have hundreds that are alike
_LONGEST_PATH = 12

Sizes = Mapping[str, int]  # by the kernel's symbol


def explain(module: Module, strategy: str, limit: int, sizes: Mapping[str, Sizes]) -> WaveccError:
    """Takes the module before lowering, and its kernels' sizes under each strategy."""
    reach = Reach(module, heeds_types=strategy != knobs.LLVM)
    block = frames.common_block(reach) if strategy in (knobs.MODULE, knobs.POINTER) else 0
    unpaid = pointers.replaced(reach, pointers.width_for(limit)) if strategy == knobs.POINTER else 0
    over = [each for each in reach.kernels if sizes[strategy][each.name] > limit]
    lines: list[str] = []
    for kernel in over[:_MOST_EXPLAINED]:
        size = sizes[strategy][kernel.name]
        lines.append(
            f"kernel '{readable(kernel)}' needs too much LDS: "
            f"local memory ({size}) exceeds limit ({limit})"  # the words that people search for
        )
        held = block & ~unpaid if reach.through_calls(kernel) & block else 0
        lines += _charges(reach, kernel, held, size)
        lines.append(
            _cure({name: each[kernel.name] for name, each in sizes.items()}, strategy, limit)
        )
    if rest := over[_MOST_EXPLAINED:]:
        lines.append(f"also over the limit: {', '.join(map(readable, rest))}")
    return WaveccError(*lines)


def _charges(reach: Reach, kernel: Function, held: int, size: int) -> Iterator[str]:
    routes = dict(_routes(reach, kernel))
    charged = reach.members((reach.total[kernel] | held) & ~reach.dynamic)
    for variable in sorted(charged, key=lambda each: -reach.shape[each].size):
        route = routes.get(variable, "which it cannot reach, but which is in the common block")
        yield f"{reach.shape[variable].size} bytes: '{demangling.demangle(variable.name)}', {route}"
        size -= reach.shape[variable].size
    if size > 0:
        yield f"{size} bytes: padding, or what the lowering adds"


def _routes(reach: Reach, kernel: Function) -> Iterator[tuple[Variable, str]]:
    """The shortest to each variable."""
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


_ELIDED: Node = -1


def _shortened(path: tuple[Node, ...]) -> tuple[Node, ...]:
    half = _LONGEST_PATH // 2
    return (*path[:half], _ELIDED, *path[-half:]) if len(path) > _LONGEST_PATH + 1 else path


def _step(node: Node) -> str:
    if isinstance(node, Function):
        return readable(node)
    return "..." if node == _ELIDED else "(a function pointer)"


def _cure(sizes: Mapping[str, int], used: str, limit: int) -> str:
    tail = "" if used == knobs.LLVM else f", in the place of the '{used}' of its flags or settings"
    for strategy, size in sizes.items():
        if size <= limit:
            return f"it would fit in {size} bytes with --gpu-{knobs.LDS}={strategy}{tail}"
    return f"no value of --gpu-{knobs.LDS} makes it fit"
