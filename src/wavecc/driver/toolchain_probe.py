"""Whether an LLVM works with an SDK. A small compile decides, and its verdict is kept."""

import os
import pickle
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc import planner
from wavecc.build import run
from wavecc.cache.manifest import NOTHING
from wavecc.clang_driver import clang_command, clang_jobs
from wavecc.engine import Result, Shelf, core, kept_on
from wavecc.engine.core import Work
from wavecc.errors import WaveccError
from wavecc.request import WAVECXX, Request, parsing
from wavecc.system import files, process
from wavecc.targets import processors
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk

UNUSABLE_LIBRARY = "its libLLVM is of no use to wavecc"

_SOURCE = b"""#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
__device__ __noinline__ float kept(float x) {
  __shared__ float cells[64];
  cells[threadIdx.x] = sinf(x) / sqrtf(x);
  __syncthreads();
  return __shfl_down(cells[63 - threadIdx.x], 1);
}
__global__ void probe(float *x, int count) {
  float own[24];
  for (int i = 0; i < 24; ++i)
    own[i] = x[i] * 3 + count;
  for (int i = 0; i < count; ++i)
    for (int j = 0; j < 24; ++j)
      x[24 * (i + threadIdx.x) + j] += own[j] * own[23 - j];
  atomicAdd(x, kept(*x));
}
"""
# These say nothing about the set. The user's own flags may well name a C++ library.
_NO_LIBRARY = re.compile(
    r"standard C\+\+ header|'(?:c[a-z]+|limits|new|features\.h|stdlib\.h|math\.h|bits/[\w+.-]+)' "
    r"file not found"
)
_READ_BY_CLANG = ("CPATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "LD_LIBRARY_PATH")


@kept_on(Shelf.ANYWHERE)  # or each compile that has no cache would try again
class ProbeToolchain(NamedTuple):
    toolchain: Toolchain
    folders: tuple[str, ...]  # of HIP's headers and of the device libraries
    variables: list[str | None]

    async def run(self, work: Work) -> Result[str] | None:
        paths = (path for folder in self.folders for path in _tree(folder))
        observed = NOTHING.with_stamps(
            (*paths, *clang_jobs.installations(self.toolchain.llvm.clang))
        )
        verdict = _try(self.toolchain, work.engine.scratch)
        return None if verdict is None else Result(verdict, observed=observed)


def fault(toolchain: Toolchain, sdk: Sdk, settings: Mapping[str, str], afresh: bool) -> str:
    """Returns why the LLVM does not work with the SDK, or nothing."""
    folders = (f"{sdk.include}/hip", *filter(None, [toolchain.device_libs]))
    step = ProbeToolchain(toolchain, folders, [*map(settings.get, _READ_BY_CLANG)])
    with core.opened(toolchain.llvm, settings, jobs=1) as work:
        result = work.engine.pool.complete(step.run(work)) if afresh else work.now(step)
        if afresh and result:
            work.remember(step, result)
    return result.value if result else ""


def _tree(root: str) -> Iterator[str]:
    yield root
    for folder, subfolders, names in os.walk(root):
        yield from (f"{folder}/{name}" for name in (*subfolders, *names))


def _try(toolchain: Toolchain, scratch: str) -> str | None:
    """Returns None if there is no telling."""
    source, output = f"{scratch}/probe.hip", f"{scratch}/probe.o"
    files.write(source, _SOURCE)
    target = f"--offload-arch={processors.DEFAULT.name}"
    request = parsing.parse(
        WAVECXX, (target, "-O3", "-w", "-cuid=probe", "-c", source, "-o", output), {}
    )
    try:
        command = clang_command.build(request, toolchain, scratch)
    except WaveccError as error:
        return error.message
    for flags in ("--cuda-host-only -fsyntax-only", "--cuda-device-only --no-gpu-bundle-output"):
        done = process.run((*command, *flags.split()), {"TMPDIR": scratch})
        if not done.ok:
            return _first_error(done, scratch)
    if toolchain.llvm.is_tested or not toolchain.llvm.libllvm:
        return ""
    # It runs in a child, as a process can load only one libLLVM.
    done = process.Child(lambda: _gives_clangs_code(request, toolchain, scratch)).wait()
    if done.failed_by_chance:
        return None
    is_same = done.ok and pickle.loads(done.result)
    return "" if is_same else f"{UNUSABLE_LIBRARY}: it does not give its clang's code"


def _first_error(done: process.Exit, scratch: str) -> str | None:
    if done.failed_by_chance:
        return None
    if _NO_LIBRARY.search(done.stderr):
        return ""
    lines = done.stderr.replace(f"{scratch}/", "").splitlines()
    return next((line for line in lines if "error" in line), f"clang failed ({done.describe()})")


def _gives_clangs_code(request: Request, toolchain: Toolchain, scratch: str) -> bool:
    expected = files.read(output := f"{scratch}/probe.o")
    with core.opened(toolchain.llvm, {"WAVECC_CACHE": "off", "TMPDIR": scratch}, None) as work:
        ok = run.execute(planner.plan(request, toolchain, work), work, lambda _: None)
    return ok and expected in files.read(output)
