"""All that the AMDGPU back end knows of a processor. The C API shows none of it."""

import ctypes
import os
import re
import struct
from ctypes import c_void_p
from typing import NamedTuple

from wavecc import system
from wavecc.llvm.library import LlvmError, api, sized
from wavecc.llvm.target_machine import TargetMachine

_TRIPLE = "amdgcn-amd-amdhsa"
_LISTED = re.compile(r"^  (\S+) +- ", re.MULTILINE)
_FEATURES_HEADING = "Available features for this target"
_STDERR = 2

_MACHINE_WORDS = 200  # among which a TargetMachine has its MCSubtargetInfo
# That begins with a table of virtual functions, the triple's text and parts, and the processor.
_INFO = struct.Struct("<8x 8xQ16x 24x 8xQ16s")


class Description(NamedTuple):
    features: frozenset[str]
    scheduling_model: int  # its address
    isa_version: tuple[int, int]  # less the stepping, which only ends up in the name


def describe_all() -> dict[str, Description]:
    """Returns every processor by its name. LLVM lists them only once in a process."""
    names, _, features = map(_LISTED.findall, _help().partition(_FEATURES_HEADING))
    if not names or not features:
        raise LlvmError("it does not list its processors and features")
    return {name: _describe(name, features) for name in names if name.startswith("gfx")}


def _help() -> str:
    printed, stderr = system.memory_file("help"), os.dup(_STDERR)
    os.dup2(printed, _STDERR)
    try:
        with TargetMachine(_TRIPLE, "", "+help", 0):
            return os.pread(printed, os.fstat(printed).st_size, 0).decode()
    finally:
        os.dup2(stderr, _STDERR)


def _describe(name: str, features: list[str]) -> Description:
    with TargetMachine(_TRIPLE, name, "", 0) as machine:
        info = _subtarget_info(machine, name)
        enabled = (x for x in features if api.checkFeatures(info, *sized(f"+{x}")))
        major, minor = struct.unpack("<II", struct.pack("<Q", api.getIsaVersion(*sized(name))))
        model = api.getSchedModelForCPU(info, *sized(name))
        return Description(frozenset(enabled), model, (major, minor))


def _subtarget_info(machine: TargetMachine, name: str) -> int:
    """It is told by its contents, so no release's layout need be known."""
    words = ctypes.cast(machine.handle, ctypes.POINTER(c_void_p))[:_MACHINE_WORDS]
    # Unlike a plain read, one through this file fails if a word is no address.
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for word in filter(None, words):
            try:
                triple, size, text = _INFO.unpack(os.pread(memory.fileno(), _INFO.size, word))
            except (OSError, OverflowError, struct.error):
                continue
            if triple == len(_TRIPLE) and text[:size] == name.encode()[: len(text)]:
                return int(word)
    raise LlvmError("this build of libLLVM lays out its subtargets in an unknown way")
