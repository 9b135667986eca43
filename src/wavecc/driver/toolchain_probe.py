"""Whether an LLVM works with an SDK. A small compile decides, and its verdict is kept."""

import os
import pickle
import re
from collections.abc import Iterator, Mapping

from wavecc.build import executor
from wavecc.cache import identity, notes, store
from wavecc.cache.store import OTHERS, Entry, Store
from wavecc.clang_driver import clang_command, known_jobs
from wavecc.errors import WaveccError
from wavecc.planner import planner
from wavecc.request import WAVECXX, Request, parsing
from wavecc.system import files, process
from wavecc.targets import processors
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk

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


def fault(toolchain: Toolchain, sdk: Sdk, settings: Mapping[str, str], afresh: bool) -> str:
    """Empty if it works."""
    stores = _stores(settings)
    parts = (f"{sdk.include}/hip", *filter(None, [toolchain.device_libs]))
    paths = [path for each in parts for path in _files(each)]
    stamps = [*map(identity.stamp, (*paths, *known_jobs.installations(toolchain.llvm.clang)))]
    variables = [*map(settings.get, _READ_BY_CLANG)]
    key = store.digest_of(
        repr((identity.of(toolchain.llvm, stores), parts, stamps, variables)).encode()
    )
    for each in () if afresh else stores:
        if entry := each.get(OTHERS, key):
            return str(entry.fields)
    if (verdict := _try(toolchain, settings)) is None:
        return ""
    for each in stores:
        each.put(OTHERS, key, Entry(verdict))
        if each.get(OTHERS, key):
            break
    return verdict


def _files(root: str) -> Iterator[str]:
    for folder, _, names in sorted(os.walk(root)):
        yield from (f"{folder}/{name}" for name in sorted(names))


def _stores(settings: Mapping[str, str]) -> list[Store]:
    """Without the notes, each compile that has no cache would try again."""
    cache = store.from_environment(settings)
    return [*([cache] if isinstance(cache, Store) else []), *notes.of_machine(settings)]


def _try(toolchain: Toolchain, settings: Mapping[str, str]) -> str | None:
    """None if there is no telling."""
    with files.scratch_folder(settings) as scratch:
        source, output = f"{scratch}/probe.hip", f"{scratch}/probe.o"
        files.write(source, _SOURCE)
        target = f"--offload-arch={processors.DEFAULT.name}"
        argv = (target, "-O3", "-w", "-cuid=probe", "-c", source, "-o", output)
        asked = parsing.parse(WAVECXX, argv, {})
        try:
            command = clang_command.build(asked, toolchain, scratch)
        except WaveccError as error:
            return error.message
        for flags in (
            "--cuda-host-only -fsyntax-only",
            "--cuda-device-only --no-gpu-bundle-output",
        ):
            done = process.run((*command, *flags.split()), {"TMPDIR": scratch})
            if not done.ok:
                return _first_error(done, scratch)
        if toolchain.llvm.is_tested:
            return ""
        # In a child, as a process can load only one libLLVM.
        done = process.Child(lambda: _gives_clangs_code(asked, toolchain, scratch)).wait()
    if done.failed_by_chance:
        return None
    is_same = done.ok and pickle.loads(done.result)
    return "" if is_same else "wavecc's back end does not give its clang's code"


def _first_error(done: process.Exit, scratch: str) -> str | None:
    if done.failed_by_chance:
        return None
    if _NO_LIBRARY.search(done.stderr):
        return ""
    lines = done.stderr.replace(f"{scratch}/", "").splitlines()
    return next((line for line in lines if "error" in line), f"clang failed ({done.describe()})")


def _gives_clangs_code(asked: Request, toolchain: Toolchain, scratch: str) -> bool:
    output = f"{scratch}/probe.o"
    expected = files.read(output)
    plan = planner.plan(asked, toolchain, {"WAVECC_CACHE": "off", "TMPDIR": scratch}, scratch)
    return executor.execute(plan, lambda _: None, lambda _: None) and expected in files.read(output)
