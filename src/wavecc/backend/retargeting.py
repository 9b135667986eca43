"""Changing the target that a module names, so that similar targets can share work. In a worker."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.backend import Subtarget
from wavecc.errors import Declined, Why
from wavecc.llvm import edits
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api
from wavecc.passes import isa_version
from wavecc.system import files
from wavecc.targets import triple_for

KEEPS_USE_LISTS = "-preserve-bc-uselistorder=1"  # the optimiser's choices depend on them

_CPU, _FEATURES = "target-cpu", "target-features"


class Naming(NamedTuple):
    """How one target's IR becomes neutral: equal to that of any target whose code is alike."""

    actual: Subtarget
    neutral: Subtarget
    lowers_version: bool  # which is right only if the optimiser is sure to fold that


class Fingerprint(NamedTuple):
    digest: str = ""  # of the neutral IR, if there is one
    alike_libraries: Sequence[str | None] = ()  # of versions, with which that would be the same


def make_neutral(module: Module, naming: Naming) -> bool:
    """Returns False, and changes nothing, if some function asks for a target of its own.

    LLVM inlines it or not by all features, even by those that only concern the code generator.
    """
    actual, generated = naming.actual, api.version.code_generator_features or ()
    expected = {word for word in actual.features.split(",") if word[1:] in generated}
    for cpu, features in edits.by_attributes(module, _CPU, _FEATURES):
        named = {word for word in features.split(",") if word[1:] in generated}
        if (cpu, named) not in ((actual.cpu, expected), ("", set())):
            return False
    rename(module, actual, naming.neutral)
    if naming.lowers_version:
        isa_version.lower(module)
    return True


def rename(module: Module, old: Subtarget, new: Subtarget) -> None:
    if old == new:
        return
    module.set_triple(triple_for(module.triple, new.cpu))
    before, after = (set(filter(None, target.features.split(","))) for target in (old, new))
    for (cpu, features), functions in edits.by_attributes(module, _CPU, _FEATURES).items():
        if cpu != old.cpu:
            continue
        edits.set_attribute_of_all(functions, _CPU, new.cpu)
        if before != after:
            words = set(filter(None, features.split(","))) - (before - after) | (after - before)
            edits.set_attribute_of_all(functions, _FEATURES, ",".join(sorted(words)))


def fingerprint(naming: Naming, libraries: Sequence[str | None], module: Module) -> Fingerprint:
    """`libraries` tell the device libraries the versions of siblings that may take this module."""
    if not make_neutral(module, naming):
        return Fingerprint()
    digest, alike = hashlib.sha256(module.bitcode()).hexdigest(), []
    own = {variable: variable.initialiser for variable in module.variables() if variable.is_local}
    for library in libraries:
        is_declined = library and _take_version(module, library)
        if naming.lowers_version:
            isa_version.lower(module)
        changed = [variable for variable in own if variable.initialiser != own[variable]]
        if not is_declined and not changed:
            alike.append(library)
        for variable in changed:
            variable.initialise(own[variable])
    return Fingerprint(digest, alike)


def to_sibling(
    given: str, wanted: str, library: str | None, output: str, module: Module
) -> bool | Declined:
    """Writes the bitcode that the front end would have made for the other processor."""
    rename(module, Subtarget(given), Subtarget(wanted))
    if library and (why := _take_version(module, library)):
        return why
    files.write(output, module.bitcode())
    return True


def _take_version(module: Module, path: str) -> Declined | None:
    library = module.context.read(path)
    if library.definitions():
        return Declined(Why.VERSION_LIBRARY_HAS_CODE, path)
    for version in library.variables():
        if (linked := module.variable(version.name)) and linked.is_defined:
            if not linked.is_local or linked.value_type != version.value_type:
                return Declined(Why.DEFINES_VERSION, version.name)
            linked.initialise(version.initialiser)
    return None
