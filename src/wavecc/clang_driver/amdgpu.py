"""The device toolchain for AMD's GPUs: the SDK's flags, and lld and the bundler as jobs."""

import os
from collections.abc import Iterator, Sequence

from wavecc.clang_driver import job_graph, link_partitions, relocatable_jobs, run_paths, wave_sizes
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs, Graph, output_of, values_of
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.request import old_runtimes
from wavecc.request.options import Kind
from wavecc.request.request import Request
from wavecc.toolchain import cuda_toolkit, discovery, sdk
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk

_WAVE_MACRO = "__AMDGCN_WAVEFRONT_SIZE"
_SYSTEM_INCLUDES = ("/usr/local/include", "/usr/include")


def early_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    yield from toolchain.llvm.version.driver_flags
    yield from _sdk_flags(request, toolchain)
    if toolchain.sdk:
        yield from old_runtimes.early_flags(toolchain.sdk.hip_runtime)
    if root := request.sdk_paths.get(cuda_toolkit.FLAG):  # OpenMP may need it
        yield f"{cuda_toolkit.FLAG}={root}"
    yield from (f"--offload-arch={target}" for target in request.targets)


def late_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    yield from _include_flags(request, toolchain.sdk)
    yield from _link_flags(request, toolchain.sdk)
    if toolchain.sdk:
        yield from old_runtimes.late_flags(toolchain.sdk.hip_runtime)


def pass_flags(
    request: Request, toolchain: Toolchain, command: Argv, scratch: str
) -> tuple[str, ...]:
    if not _needs_wave_macro(request, toolchain.sdk):
        return ()
    sizes = wave_sizes.of(request.targets, command, scratch).items()
    return tuple(word for x, size in sizes for word in (f"-Xarch_{x}", f"-D{_WAVE_MACRO}={size}"))


def device_link_flags(request: Request, command: Argv, scratch: str) -> tuple[str, ...]:
    return link_partitions.flags(request, command, scratch)


def include_folder(toolchain: Toolchain) -> str | None:
    return toolchain.sdk.include if toolchain.sdk else None


def recognise(request: Request, _: Toolchain, jobs: Sequence[Argv]) -> Graph | Declined:
    """For each file clang lists a compile and a link per target, the bundler, and the host."""
    if request.is_relocatable:
        return relocatable_jobs.recognise(jobs)
    return job_graph.recognise(jobs, _take_device_jobs)


def _sdk_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    if request.compiles_hip and not request.has(Kind.NO_GPU_HEADERS):
        discovery.require_headers(toolchain.sdk)
    if request.compiles_hip and not request.has(Kind.NO_DEVICE_LIBS):
        discovery.require_device_libs(toolchain.device_libs)
    if found := toolchain.sdk:
        yield f"--hip-path={found.root}"
        yield f"--hip-version={sdk.dotted(found.version)}"
        lacks = found.needs_ocml_declared and not toolchain.llvm.version.declares_ocml
        if lacks and request.compiles_hip and not request.has(Kind.NO_GPU_HEADERS):
            yield from ("-include", sdk.DROPPED_DECLARATIONS)
    if toolchain.device_libs:
        yield f"--rocm-device-lib-path={toolchain.device_libs}"


def _needs_wave_macro(request: Request, found: Sdk | None) -> bool:
    words = (word for each in request.arguments for word in each.words)
    given = any(word.removeprefix("-D").partition("=")[0] == _WAVE_MACRO for word in words)
    return bool(request.compiles_hip and found and found.needs_wave_size_macro and not given)


def _include_flags(request: Request, found: Sdk | None) -> Iterator[str]:
    """clang searches the SDK last, so another HIP in a system folder would take its place."""
    if found and request.compiles_hip and not request.has(Kind.NO_GPU_HEADERS):
        others = [path for path in _SYSTEM_INCLUDES if os.path.isdir(f"{path}/hip")]
        if others and os.path.realpath(found.include) not in _SYSTEM_INCLUDES:
            yield from ("-isystem", found.include)


def _link_flags(request: Request, found: Sdk | None) -> Iterator[str]:
    if not request.links_hip:
        return
    yield "--hip-link"
    if request.has(Kind.NO_RUNTIME) or request.simulates:
        return
    folder, name = os.path.split(discovery.require_runtime(found))
    # clang's own flags for the runtime know only one layout of an SDK, and set no run path.
    yield from ("-no-hip-rt", f"-L{folder}", f"-l:{name}")
    yield from run_paths.of(request, folder)


def _take_device_jobs(host: Cc1, earlier: list[Argv]) -> GpuJobs | None:
    bundler = earlier.pop() if earlier else ()
    if values_of(bundler, "-output=") != host.values("-fcuda-include-gpubinary"):
        return None
    entry_ids = ",".join(values_of(bundler, "-targets=")).split(",")
    inputs = values_of(bundler, "-input=")
    if len(entry_ids) != len(inputs):
        return None
    devices = []
    for entry_id, code_object in reversed(list(zip(entry_ids, inputs, strict=True))[1:]):
        link, unbundlers = earlier.pop() if earlier else (), list[Argv]()
        while earlier and "-unbundle" in earlier[-1] and "-type=a" in earlier[-1]:
            unbundlers.insert(0, earlier.pop())
        compile_job = Cc1.parse(earlier.pop()) if earlier else None
        if not compile_job or compile_job.output not in link or output_of(link) != code_object:
            return None
        devices.append(DeviceJobs(entry_id, compile_job, tuple(unbundlers), link, code_object))
    return GpuJobs(tuple(reversed(devices)), bundler, entry_ids[0], host)
