"""Making one module of optimised units again, for PTX, a `.dwo` or a link. In a worker."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from wavecc.backend import Parts, worker
from wavecc.errors import Declined, WaveccError
from wavecc.llvm import edits
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.values import Function, Global, Linkage, Variable
from wavecc.passes import variable_copies
from wavecc.system import files

_NAME_IN_PTX = re.compile(r"[\w$]+")  # LLVM respells only those of local symbols


def run(libllvm: str, units: Sequence[str], output: str) -> bool | Declined | WaveccError:
    return worker.on_module(libllvm, units[0], partial(_join, units[1:], output))


def before_link(primary: Module, others: Sequence[str], parts: Parts) -> None:
    """Makes the module that the optimiser would have made of the whole."""
    local: dict[str, Linkage] = {}
    kept = dict(parts.copies[0])
    for number, path in enumerate(others, 1):
        unit = primary.context.read(path)
        for name, key in parts.copies[number].items():
            # Other settings have made another function of it.
            if kept.setdefault(name, key) != key and (function := unit.function(name)):
                function.relink(Linkage.INTERNAL)
                function.rename(f"{name}.{key[:8]}")
        copies = [*_copies(primary, unit)]
        heirs = {
            copy: first
            for first, copy in copies
            if isinstance(copy, Variable) and isinstance(first, Variable)
        }
        edits.hand_over_debug_entries(unit, heirs | variable_copies.heirs(primary, unit))
        for first, copy in copies:
            if first.is_local:
                local[first.name] = Linkage(first.linkage)
                first.relink(Linkage.EXTERNAL)
            copy.drop_definition()
        variable_copies.absorb(primary, unit)
    for symbol in primary.symbols():
        if symbol.name in local:
            symbol.relink(local[symbol.name])
    variable_copies.restore(primary)
    edits.order_functions(primary, parts.kernels)
    primary.verify()


def _copies(primary: Module, unit: Module) -> Iterator[tuple[Global, Function | Variable]]:
    """Yields the functions and the LDS that both define. Copies of a function are equal."""
    for function in unit.definitions():
        if (callee := primary.function(function.name)) and callee.is_defined:
            yield callee, function
    for copy in unit.variables():
        first = primary.variable(copy.name) if copy.is_defined and copy.is_in_lds else None
        # Each unit may have cut a local variable into parts of its own.
        if first and primary.size_of(first.value_type) == unit.size_of(copy.value_type):
            variable_copies.raise_alignment(first, copy.alignment)
            yield first, copy


def _join(others: Sequence[str], output: str, primary: Module) -> bool:
    for path in others:
        unit = primary.context.read(path)
        for variable in unit.variables():
            if variable.is_defined and variable.is_in_lds:
                variable.relink(Linkage.INTERNAL)  # a kernel has its own anyway
        variable_copies.absorb(primary, unit)
    variable_copies.hide_again(primary)
    for variable in primary.variables():
        name = variable.name
        is_listed = variable.is_defined and name not in USED_LISTS
        if is_listed and primary.platform.emits_assembly and not _NAME_IN_PTX.fullmatch(name):
            variable.relink(Linkage.INTERNAL)
    primary.verify()
    files.write(output, primary.bitcode())
    return True
