"""What a split must heed under -O0, where functions keep their linkage and unused ones stay."""

from collections.abc import Iterable

from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.values import Function, Global, Linkage
from wavecc.passes import graphs
from wavecc.passes.references import References


def unreached(module: Module, references: References, roots: Iterable[Global]) -> list[Global]:
    """Returns the definitions that neither a kernel nor one of the roots leads to."""
    reached = graphs.closure((*module.kernels(), *roots), references.uses)
    unused = (symbol for symbol in module.symbols() if symbol.is_defined and symbol not in reached)
    named = (symbol for symbol in unused if symbol.name and symbol.linkage != Linkage.PRIVATE)
    return [symbol for symbol in named if symbol.name not in USED_LISTS]


def has_ties(module: Module, references: References) -> bool:
    """Returns whether some call would get other code or resources in a unit."""
    # Such a call gets as many registers as any function has.
    if references.address_takers or references.has_calls_outside_graph():
        return True
    reached = graphs.closure(module.kernels(), references.uses)
    functions = [symbol for symbol in reached if isinstance(symbol, Function)]
    # One that is exported is called through a table, and a unit's own copy would not be.
    if any(x.is_defined and not (x.is_kernel or x.is_local or x.is_hidden) for x in functions):
        return True
    # What a recursive call is known to preserve depends on the order of the functions.
    callees: dict[Global, list[Global]] = {x: [*references.uses[x]] for x in functions}
    cycles = graphs.components([*callees], callees, callees)
    return any(len(cycle) > 1 or cycle[0] in callees[cycle[0]] for cycle in cycles)


def keep_inexact(module: Module) -> None:
    """Keeps callers from counting on the registers that a function spares, once it is local.

    They do not while the linker may replace it, and LLVM treats `nobuiltin` in the same way.
    """
    for function in module.definitions():
        if not (function.is_kernel or function.is_local or function.linkage == Linkage.EXTERNAL):
            function.add_flag("nobuiltin")
