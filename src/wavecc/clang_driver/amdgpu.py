"""The device toolchain for AMD's GPUs has the SDK's flags, and lld and the bundler as jobs."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise

from wavecc.clang_driver import clang_jobs, job_graph, run_path_flags
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import (
    EMITS_BUNDLE,
    DeviceJobs,
    GpuJobs,
    Graph,
    output_of,
    values_of,
)
from wavecc.engine.core import Work
from wavecc.errors import Declined, WaveccError
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BUNDLE
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.targets.target_id import TargetId
from wavecc.toolchain import CUDA_PATH_FLAG, discovery
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import DROPPED_DECLARATIONS, NEWEST_CODE_OBJECT, dotted

_WAVE_MACRO = "__AMDGCN_WAVEFRONT_SIZE"
_SYSTEM_INCLUDES = ("/usr/local/include", "/usr/include")
# -flto-partitions would also reach the host's linker, and GNU ld does not know it.
_ONE_PARTITION = ("-Xoffload-linker", "--lto-partitions=1")
_BUFFERED_PRINTF = "-mprintf-kind=buffered"


def early_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    sdk, llvm_version = toolchain.sdk, toolchain.llvm.version
    if _reads_headers(request):
        discovery.require_headers(sdk)
    if request.compiles_hip and not request.has(Kind.NO_DEVICE_LIBS):
        discovery.require_device_libs(toolchain.device_libs)
    if llvm_version.prefers_new_driver and not toolchain.llvm.may_default_to_new_driver:
        yield "--no-offload-new-driver"
    if sdk:
        yield from (f"--hip-path={sdk.root}", f"--hip-version={dotted(sdk.version)}")
        if sdk.needs_ocml_declared and not llvm_version.declares_ocml and _reads_headers(request):
            yield from ("-include", DROPPED_DECLARATIONS)
    if toolchain.device_libs:
        yield f"--rocm-device-lib-path={toolchain.device_libs}"
    version = sdk.hip_runtime.newest_code_object if sdk else NEWEST_CODE_OBJECT
    if version < NEWEST_CODE_OBJECT and llvm_version.prefers_code_object_6:
        yield f"-mcode-object-version={version}"
    if root := request.sdk_paths.get(CUDA_PATH_FLAG):  # OpenMP may need it
        yield f"{CUDA_PATH_FLAG}={root}"
    yield from (f"--offload-arch={target}" for target in request.targets)


def late_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    sdk = toolchain.sdk
    if sdk and _reads_headers(request):
        # clang searches the SDK last, so another HIP in a system folder would take its place.
        has_rival = any(os.path.isdir(f"{folder}/hip") for folder in _SYSTEM_INCLUDES)
        if has_rival and os.path.realpath(sdk.include) not in _SYSTEM_INCLUDES:
            yield from ("-isystem", sdk.include)
    if request.links_hip:
        yield "--hip-link"
    if request.links_hip and not request.has(Kind.NO_RUNTIME, Kind.SIMULATE):
        folder, name = os.path.split(discovery.require_runtime(sdk))
        # clang's own flags for the runtime know only one layout of an SDK, and set no run path.
        yield from ("-no-hip-rt", f"-L{folder}", f"-l:{name}", *run_path_flags(request, folder))
    elif sdk and sdk.runtime and request.links and sdk.runtime in (x.path for x in request.inputs):
        # CMake names it so, and sets no run path for a folder that this compiler searches itself.
        yield from run_path_flags(request, os.path.dirname(sdk.runtime))
    if sdk and not sdk.hip_runtime.reads_compression and toolchain.llvm.version.compresses_bundles:
        # This outranks the user's flag, as a larger program is better than one that does not load.
        yield "--no-offload-compress"


def macro_flags(request: Request, toolchain: Toolchain, command: Argv, scratch: str) -> Argv:
    """Returns the flags that define the wave size, for headers that need it."""
    if not (request.compiles_hip and toolchain.sdk and toolchain.sdk.needs_wave_size_macro):
        return ()
    if toolchain.llvm.version.defines_wave_size:
        return ()
    words = (word for argument in request.arguments for word in argument.words)
    if any(word.removeprefix("-D").partition("=")[0] == _WAVE_MACRO for word in words):
        return ()
    # Wave64 has many spellings, so clang reads them.
    may_differ = any("wavefrontsize" in word or word.startswith("--config") for word in command)
    jobs = clang_jobs.ask(command, scratch).jobs if may_differ else ()
    flags = ["-Xarch_host", f"-D{_WAVE_MACRO}=64"]
    for target in request.targets:
        if default := target.processor.wave_size:
            size = 64 if any(_is_wave64(job, target) for job in jobs) else default
            flags += (f"-Xarch_{target}", f"-D{_WAVE_MACRO}={size}")
    return tuple(flags)


def may_use_new_driver(request: Request, toolchain: Toolchain) -> bool:
    if request.has(Kind.NEW_DRIVER) and toolchain.llvm.version.has_old_driver:
        return request.platform.uses_rocm and request.turns_on(Kind.NEW_DRIVER)
    return request.platform.uses_rocm and toolchain.llvm.may_default_to_new_driver


def uses_new_driver(request: Request, toolchain: Toolchain, work: Work) -> bool:
    """A clang that has both is asked for its default, as a vendor may have changed that."""
    is_possible, llvm = may_use_new_driver(request, toolchain), toolchain.llvm
    if not is_possible or request.has(Kind.NEW_DRIVER) or not llvm.version.has_old_driver:
        return is_possible
    command = (llvm.clang, "-nogpuinc", "-nogpulib", "-c", "-x", "hip", os.devnull)
    return any(EMITS_BUNDLE in job for job in clang_jobs.recall(command, (), work).jobs)


def device_link_flags(request: Request, toolchain: Toolchain, command: Argv, scratch: str) -> Argv:
    """lld must generate a code object in one piece if that has a table of printf's formats.

    Each partition gets a copy of the table. The runtime stops reading at the second copy, and so
    sees only the first partition's kernels.
    """
    if request.compiles_hip and _compiles_printf_table(command, scratch):
        return _ONE_PARTITION
    links_bitcode = request.is_relocatable or may_use_new_driver(request, toolchain)
    if links_bitcode and not request.has(Kind.COMPILE_ONLY) and _links_printf_table(command):
        return _ONE_PARTITION
    return ()


def recognise(_: Toolchain, jobs: Sequence[Argv]) -> Graph | Declined:
    """For each file clang lists a compile and a link per target, the bundler, and the host."""
    return job_graph.recognise(jobs, _take_device_jobs)


def _reads_headers(request: Request) -> bool:
    return request.compiles_hip and not request.has(Kind.NO_GPU_HEADERS)


def _is_wave64(job: Argv, target: TargetId) -> bool:
    pairs = list(pairwise(job))
    last = {value[1:]: value for flag, value in pairs if flag == "-target-feature"}
    wanted = {"+wavefrontsize64", *(("+" if on else "-") + name for name, on in target.features)}
    return ("-target-cpu", target.processor.name) in pairs and wanted <= {*last.values()}


def _compiles_printf_table(command: Argv, scratch: str) -> bool:
    if any(word.startswith("--config") for word in command):
        return any(_BUFFERED_PRINTF in job for job in clang_jobs.ask(command, scratch).jobs)
    return _BUFFERED_PRINTF in command


def _links_printf_table(command: Argv) -> bool:
    """The inputs are read, as the link's own flags need not say how they were compiled."""
    from wavecc.binary import relocatable
    from wavecc.clang_driver import link_inputs

    try:
        return any(map(relocatable.has_printf_table, link_inputs.of(command)))
    except (WaveccError, OSError):
        return False  # the link itself reports a damaged input


def _take_device_jobs(host: Cc1, earlier: list[Argv]) -> GpuJobs | None:
    bundler = earlier.pop() if earlier else ()
    if values_of(bundler, "-output=") != host.values(BUNDLE):
        return None
    entry_ids, inputs = job_graph.entry_ids(bundler), values_of(bundler, "-input=")
    if len(entry_ids) != len(inputs):
        return None
    devices = []
    for entry_id, code_object in reversed(list(zip(entry_ids, inputs, strict=True))[1:]):
        link = earlier.pop() if earlier else ()
        unbundlers: list[Argv] = []
        while earlier and "-unbundle" in earlier[-1] and "-type=a" in earlier[-1]:
            unbundlers.insert(0, earlier.pop())
        compile_job = Cc1.parse(earlier.pop()) if earlier else None
        if not compile_job or compile_job.output not in link or output_of(link) != code_object:
            return None
        devices.append(DeviceJobs(entry_id, compile_job, tuple(unbundlers), link, code_object))
    return GpuJobs(tuple(reversed(devices)), bundler, entry_ids[0], host)
