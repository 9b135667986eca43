"""Saying why a kernel needs more LDS than there is."""

from collections.abc import Iterator, Mapping

from wavecc.errors import WaveccError
from wavecc.llvm import demangling
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function
from wavecc.passes.lds import frames, pointers
from wavecc.passes.lds.reach import Reach, routes
from wavecc.settings import knobs

_MOST_EXPLAINED = 3  # kernels; a template can have hundreds that are alike

Sizes = Mapping[str, int]  # by the kernel's symbol


def explain(module: Module, strategy: str, limit: int, sizes: Mapping[str, Sizes]) -> WaveccError:
    """Returns the error, given the module before lowering and its sizes under each strategy."""
    reach = Reach(module, heeds_types=strategy != knobs.LLVM)
    block = frames.common_block(reach) if strategy in (knobs.MODULE, knobs.POINTER) else 0
    unpaid = pointers.replaced(reach, pointers.width_for(limit)) if strategy == knobs.POINTER else 0
    over = [kernel for kernel in reach.kernels if sizes[strategy][kernel.name] > limit]
    lines: list[str] = []
    for kernel in over[:_MOST_EXPLAINED]:
        size = sizes[strategy][kernel.name]
        lines.append(
            f"kernel '{readable(kernel)}' needs too much LDS: "
            f"local memory ({size}) exceeds limit ({limit})"  # the words that people search for
        )
        held = block & ~unpaid if reach.through_calls(kernel) & block else 0
        lines += _charges(reach, kernel, held, size)
        lines.append(_cure({name: sizes[name][kernel.name] for name in sizes}, strategy, limit))
    if rest := over[_MOST_EXPLAINED:]:
        lines.append(f"also over the limit: {', '.join(map(readable, rest))}")
    return WaveccError(*lines)


def _charges(reach: Reach, kernel: Function, held: int, size: int) -> Iterator[str]:
    route_to = dict(routes(reach, kernel))
    charged = reach.members((reach.total[kernel] | held) & ~reach.dynamic)
    for variable in sorted(charged, key=lambda item: -reach.shape[item].size):
        route = route_to.get(variable, "which it cannot reach, but which is in the common block")
        yield f"{reach.shape[variable].size} bytes: '{demangling.demangle(variable.name)}', {route}"
        size -= reach.shape[variable].size
    if size > 0:
        yield f"{size} bytes: padding, or what the lowering adds"


def _cure(sizes: Mapping[str, int], used: str, limit: int) -> str:
    tail = "" if used == knobs.LLVM else f", in the place of the '{used}' of its flags or settings"
    for strategy, size in sizes.items():
        if size <= limit:
            return f"it would fit in {size} bytes with --gpu-{knobs.LDS}={strategy}{tail}"
    return f"no value of --gpu-{knobs.LDS} makes it fit"
