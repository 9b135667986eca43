"""Making a rewritten module one for x86-64.

The C API can neither change a type nor clear a fast-math flag, so this is done in the IR's text.
"""

import functools
import re

from wavecc.llvm.edits import Layout
from wavecc.llvm.ir import Module
from wavecc.llvm.types import Type

TRIPLE = "x86_64-unknown-linux-gnu"
_SHARED = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
# While a module is rewritten it has the GPU's sizes, but the CPU's stack.
GPU_LAYOUT = (
    "e-p3:32:32-p5:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-n32:64"
)

# x86-64 has two address spaces with pointers of 32 bits.
_SPACES = {"addrspace(3)": "addrspace(271)", "addrspace(5)": "addrspace(270)"}
# Strings match first, so that nothing inside one is touched. x86-64 would take the scope of the
# whole GPU to be that of one thread, and leave its fences out.
_CHANGED = re.compile(
    r'"[^"]*"|addrspace\([35]\)|(?<= )(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) '
    r'|syncscope\("(?:agent|agent-one-as|one-as)"\) '
)
_ATTRIBUTES = re.compile(r"^(attributes #\d+ = ).*", re.MULTILINE)
_HEADER = re.compile(r"^target (?:triple|datalayout) = .*", re.MULTILINE)

HEADER = f'target triple = "{TRIPLE}"\ntarget datalayout = "{_SHARED}"\n'


def for_cpu(text: str) -> str:
    """Without fast-math flags, the result does not depend on what the CPU can fuse."""
    text = _CHANGED.sub(_changed, _HEADER.sub("", text))
    return HEADER + _ATTRIBUTES.sub(r"\1{ nounwind }", text)


def keeps_size(module: Module, kind: Type) -> bool:
    return module.size_of(kind) == _cpu_layout().size_of(kind)


def _changed(match: re.Match[str]) -> str:
    return match[0] if match[0][0] == '"' else _SPACES.get(match[0], "")


@functools.cache
def _cpu_layout() -> Layout:
    return Layout(f"{_SHARED}-p3:32:32-p5:32:32")
