"""Making one module of optimised units again, for an assembler that cannot link. In a worker."""

import re
from collections.abc import Sequence
from functools import partial

from wavecc.backend import worker
from wavecc.errors import Declined, WaveccError
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.types import Space
from wavecc.llvm.values import Linkage
from wavecc.passes import variable_copies
from wavecc.system import files

_NAME_IN_PTX = re.compile(r"[\w$]+")  # LLVM respells only those of local symbols


def run(libllvm: str, units: Sequence[str], output: str) -> bool | Declined | WaveccError:
    return worker.on_module(libllvm, units[0], partial(_join, units[1:], output))


def _join(others: Sequence[str], output: str, home: Module) -> bool:
    for path in others:
        unit = home.context.read(path)
        for each in unit.variables():
            if each.is_defined and each.type.address_space == Space.LDS:
                each.relink(Linkage.INTERNAL)  # a kernel has its own anyway
        variable_copies.absorb(home, unit)
    variable_copies.hide_again(home)
    for each in home.variables():
        if (
            each.is_defined
            and each.name not in USED_LISTS
            and not _NAME_IN_PTX.fullmatch(each.name)
        ):
            each.relink(Linkage.INTERNAL)
    home.verify()
    files.write(output, home.bitcode())
    return True
