"""Making one module of optimised units again, for PTX or for a single `.dwo`. In a worker."""

import re
from collections.abc import Sequence
from functools import partial

from wavecc.backend import worker
from wavecc.errors import Declined, WaveccError
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.values import Linkage
from wavecc.passes import variable_copies
from wavecc.system import files

_NAME_IN_PTX = re.compile(r"[\w$]+")  # LLVM respells only those of local symbols


def run(libllvm: str, units: Sequence[str], output: str) -> bool | Declined | WaveccError:
    return worker.on_module(libllvm, units[0], partial(_join, units[1:], output))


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
