"""Whether an LLVM works with an SDK. A small compile decides, and its verdict is kept."""

import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from wavecc import planner
from wavecc.backend import CODE_GENERATOR
from wavecc.build import run
from wavecc.cache.manifest import NOTHING
from wavecc.clang_driver import clang_command, clang_jobs
from wavecc.engine import Result, Shelf, core, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import PLAIN_CLANG, Event, Verdict
from wavecc.errors import WaveccError
from wavecc.plan import PlainClang
from wavecc.request import WAVECXX, Request, parsing
from wavecc.system import files, process
from wavecc.targets import processors
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk

# So begins each verdict which means that the clang works with the SDK, and only its library fails.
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
# With no headers, it takes little time and needs no C++ library. Without the variable, the host's
# object would have no bundle.
_BARE_SOURCE = b"""__attribute__((device)) float factor;
__attribute__((device, used)) float probe(float *x) { return *x * factor + 3; }
"""
_BARE_FLAGS = ("-nogpuinc", "-nogpulib")
_HOST, _DEVICE = "--cuda-host-only -fsyntax-only", "--cuda-device-only --no-gpu-bundle-output"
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
    request = _request(_SOURCE, (), scratch)
    sides: tuple[str, ...] = (_HOST, _DEVICE)
    if toolchain.llvm.libllvm and toolchain.llvm.may_default_to_new_driver:
        sides = ("",)  # that driver has another pipeline for the device alone
    try:
        failure = _compile_plainly(request, sides, toolchain, scratch)
        if failure and (failure.failed_by_chance or not _NO_LIBRARY.search(failure.stderr)):
            return _first_error(failure, scratch)
        if not toolchain.llvm.libllvm:
            return ""
        if failure or toolchain.llvm.is_tested:
            request = _request(_BARE_SOURCE, _BARE_FLAGS, scratch)
            if failure := _compile_plainly(request, sides[-1:], toolchain, scratch):
                return _first_error(failure, scratch)
    except WaveccError as error:
        return error.message
    cause = _in_child("a check of it", lambda: _fault_of_library(toolchain.llvm.libllvm))
    if cause == "":
        cause = _in_child("our compile", lambda: _fault_of_back_end(request, toolchain, scratch))
    return cause and f"{UNUSABLE_LIBRARY}: {cause}"


def _request(source: bytes, flags: tuple[str, ...], scratch: str) -> Request:
    files.write(path := f"{scratch}/probe.hip", source)
    flags = (f"--offload-arch={processors.DEFAULT.name}", "-O3", "-w", "-cuid=probe", *flags)
    return parsing.parse(WAVECXX, (*flags, "-c", path, "-o", f"{scratch}/probe.o"), {})


def _compile_plainly(
    request: Request, sides: tuple[str, ...], toolchain: Toolchain, scratch: str
) -> process.Exit | None:
    """Returns the first run that fails."""
    command = clang_command.build(request, toolchain, scratch)
    runs = (process.run((*command, *flags.split()), {"TMPDIR": scratch}) for flags in sides)
    return next((done for done in runs if not done.ok), None)


def _first_error(done: process.Exit, scratch: str) -> str | None:
    if done.failed_by_chance:
        return None
    lines = done.stderr.replace(f"{scratch}/", "").splitlines()
    return next((line for line in lines if "error" in line), f"clang failed ({done.describe()})")


def _in_child(what: str, find_fault: Callable[[], str | None]) -> str | None:
    """A process can load only one libLLVM, and a wrong guess at its layouts may crash that."""
    done = process.Child(find_fault).wait()
    if done.failed_by_chance:
        return None
    cause: str | None = pickle.loads(done.result) if done.ok else f"{what} died ({done.describe()})"
    return cause


def _fault_of_library(libllvm: str) -> str:
    from wavecc.backend import library_checks

    return library_checks.fault(libllvm)


def _fault_of_back_end(request: Request, toolchain: Toolchain, scratch: str) -> str | None:
    """Plain clang's code is in the request's output."""
    expected = _code_in(output := f"{scratch}/probe.o")
    events: list[Event] = []
    settings = {"WAVECC_CACHE": "off", "TMPDIR": scratch}
    with core.opened(toolchain.llvm, settings, None, events.append) as work:
        if isinstance(plan := planner.plan(request, toolchain, work), PlainClang):
            return f"our back end did not run, as {plan.why}"
        ok = run.execute(plan, work, lambda _: None)
    if work.chance_failures:
        return None
    for event in events:
        if (event.step, event.verdict) == (PLAIN_CLANG, Verdict.FELL_BACK):
            return f"our back end did not run, as {event.outcome}".partition("\n")[0]
    if not ok or not any(event.step == CODE_GENERATOR for event in events):
        return "our back end made no code"
    return "" if _code_in(output) == expected else "our back end does not give its clang's code"


def _code_in(path: str) -> object:
    """Returns the metadata and the functions. Their layout shows whether lld was given bitcode."""
    from wavecc.binary import Region, code_object, device_code

    (unit,) = device_code.units(Region.of_path(path))
    code = code_object.read(unit.images[0].data)
    (text,) = (section for section in code.sections if section.is_code)
    spans = ((x.name, x.address - text.address, x.size) for x in code.symbols)
    return code.kernels, {name: text.data[at : at + size] for name, at, size in spans if at >= 0}
