"""Which processors LLVM's optimiser cannot tell apart, and which its code generator cannot.

The IR's `target-features` would not do: gfx1100 and gfx1101 have the same, and get different code.
"""

from collections.abc import Collection, Mapping

from wavecc.backend import Kinship
from wavecc.llvm import subtargets
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.subtargets import Description
from wavecc.targets import processors


def read(libllvm: str) -> dict[str, Kinship]:
    """Returns each processor's, or nothing if this LLVM does not show it. This runs in a worker."""
    try:
        api.load(libllvm)
        only_generated = api.version.code_generator_features
        return {} if only_generated is None else of(subtargets.describe_all(), only_generated)
    except (LlvmError, OSError):
        return {}


def of(described: Mapping[str, Description], only_generated: Collection[str]) -> dict[str, Kinship]:
    """The first of several that are alike stands for them, whichever of them a build names."""
    families: dict[object, str] = {}
    classes: dict[object, str] = {}
    kinships = {}
    for name, description in sorted(described.items()):
        listed = processors.BY_NAME.get(name)
        hardware = listed.hardware if listed else None  # our own passes go by that
        optimised = description._replace(features=description.features.difference(only_generated))
        family = families.setdefault((optimised, hardware), name)
        # To rename an object, we need both processors' numbers, and names of one length.
        alike = classes.setdefault((description, hardware, len(name)), name) if listed else name
        first = processors.BY_NAME.get(family)
        kinships[name] = Kinship(first.instruction_set if first else family, family, alike)
    return kinships
