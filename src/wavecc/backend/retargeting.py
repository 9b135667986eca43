"""Making one processor's bitcode into that of its sibling. This runs in a worker."""

from functools import partial
from typing import NamedTuple

from wavecc.backend import worker
from wavecc.errors import Declined, WaveccError, Why
from wavecc.llvm.ir import Module
from wavecc.system import files

_CPU = "target-cpu"


class Sibling(NamedTuple):
    bitcode: str
    processor: str
    version_library: str | None


def run(libllvm: str, given: Sibling, wanted: Sibling) -> bool | Declined | WaveccError:
    work = partial(_retarget, given, wanted)
    return worker.on_module(libllvm, given.bitcode, work, ("-preserve-bc-uselistorder=1",))


def _retarget(given: Sibling, wanted: Sibling, module: Module) -> bool | Declined:
    for function in module.functions():
        if function.attribute(_CPU) == given.processor:
            function.set_attribute(_CPU, wanted.processor)
    if wanted.version_library:
        library = module.context.read(wanted.version_library)
        if library.definitions():
            return Declined(Why.VERSION_LIBRARY_HAS_CODE, wanted.version_library)
        for version in library.variables():
            if (linked := module.variable(version.name)) and linked.is_defined:
                if not linked.is_local or linked.value_type != version.value_type:
                    return Declined(Why.DEFINES_VERSION, version.name)
                linked.initialise(version.initialiser)
    files.write(wanted.bitcode, module.bitcode())
    return True
