"""All that the AMDGPU back end knows of a processor. The C API shows none of it."""

import functools
import os
import re
from typing import NamedTuple

from wavecc import system
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.target_machine import TargetMachine

_TRIPLE = "amdgcn-amd-amdhsa"
_LISTED = re.compile(r"^  (\S+) +- ", re.MULTILINE)
_FEATURES_HEADING = "Available features for this target"
_STDERR = 2


class Description(NamedTuple):
    features: frozenset[str]
    scheduling_model: int  # its address
    isa_version: tuple[int, int]  # less the stepping, which only ends up in the name


def describe_all() -> dict[str, Description]:
    """Returns every processor by its name. LLVM lists them only once in a process."""
    names, _, features = map(_LISTED.findall, _help().partition(_FEATURES_HEADING))
    if not names or not features:
        raise LlvmError("it does not list its processors and features")
    return {name: describe(name, features) for name in names if name.startswith("gfx")}


def _help() -> str:
    printed, stderr = system.memory_file("help"), os.dup(_STDERR)
    os.dup2(printed, _STDERR)
    try:
        with TargetMachine(_TRIPLE, "", "+help", 0):
            return os.pread(printed, os.fstat(printed).st_size, 0).decode()
    finally:
        os.dup2(stderr, _STDERR)


@functools.cache
def _place_of_subtarget() -> int:
    one, other = "gfx700", "gfx701"
    with (
        TargetMachine(_TRIPLE, one, "", 0) as first,
        TargetMachine(_TRIPLE, other, "", 0) as second,
    ):
        place = api.cxx.place_of_subtarget({one: first.handle, other: second.handle}, _TRIPLE)
    if not place:
        raise LlvmError("this build of libLLVM lays out its subtargets in an unknown way")
    return place


def describe(name: str, features: list[str]) -> Description:
    with TargetMachine(_TRIPLE, name, "", 0) as machine:
        subtarget = (machine.handle, _place_of_subtarget())
        enabled = frozenset(x for x in features if api.cxx.has_feature(*subtarget, x))
        model = api.cxx.scheduling_model(*subtarget, name)
        return Description(enabled, model, api.cxx.isa_version(name, api.version.isa_layout))
