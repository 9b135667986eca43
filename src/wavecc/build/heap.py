"""Giving clang's front ends and our workers the quicker allocator of `system/heap.c`."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Sequence
from typing import NamedTuple

from wavecc import system
from wavecc.build import preloading
from wavecc.engine import Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.errors import Declined, WaveccError, Why
from wavecc.observe import proof
from wavecc.system import files, process
from wavecc.toolchain.llvm_install import Llvm

SOURCE = os.path.join(os.path.dirname(system.__file__), "heap.c")

# A plugin may have a `delete` of its own linked in, which would not know our objects.
_LOADS_PLUGIN = ("-load", "--load", "-fpass-plugin")


@kept_on(Shelf.PRIVATE)  # it is code that we run
class BuildHeap(NamedTuple):
    """It gives the library in hexadecimal, or nothing if this clang does not run with it."""

    async def run(self, work: Work) -> Result[str]:
        try:
            return Result(_proven(work.engine.llvm).hex())
        except (OSError, WaveccError):  # the next compile may fare better
            return Result("", observed=Declined(Why.UNOBSERVED))


async def for_job(argv: Sequence[str], work: Work) -> Sequence[int]:
    """Returns the descriptors to preload into a job."""
    if "-cc1" not in argv[:2] or any(word.startswith(_LOADS_PLUGIN) for word in argv):
        return []
    return await _descriptors(work)


async def prepare_workers(work: Work, triple: str = "") -> None:
    """Loads the allocator and then libLLVM, once for all workers that are forked later."""
    from wavecc.backend import worker

    for descriptor in await _descriptors(work):
        _load(descriptor)
    worker.prepare(work.engine.llvm.libllvm, triple)


async def _descriptors(work: Work) -> Sequence[int]:
    if not work.engine.private_stores:  # each command would build it
        return []
    code = (await work.get(BuildHeap())).value
    return [_in_memory(code)] if code else []


@functools.cache
def _in_memory(code: str) -> int:
    return preloading.in_memory("heap", bytes.fromhex(code))


@functools.cache
def _load(descriptor: int) -> None:
    """A C++ library that is loaded already would go on with another `delete` than libLLVM's."""
    with contextlib.suppress(OSError):
        has_operators = hasattr(ctypes.CDLL(None), "_ZdlPv")
        if not has_operators and b"c++.so" not in files.read("/proc/self/maps"):
            ctypes.CDLL(f"/proc/self/fd/{descriptor}", mode=ctypes.RTLD_GLOBAL)


def _proven(llvm: Llvm) -> bytes:
    with files.scratch_folder(os.environ) as folder:
        code = preloading.build(llvm, SOURCE, folder)
        files.write(source := f"{folder}/host.cpp", proof.BACK_END)
        descriptor = preloading.in_memory("heap", code)
        try:
            argv = (llvm.clang, *proof.HOST_FLAGS, "-o", f"{source}.o", source)
            done = process.run(argv, preloading.variables([descriptor]))
        finally:
            os.close(descriptor)
        if done.failed_by_chance:  # a verdict would be kept
            raise done.error("trying the allocator")
        return code if done.ok and not done.stderr else b""
