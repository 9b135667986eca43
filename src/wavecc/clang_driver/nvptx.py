"""The device toolchain for NVIDIA's GPUs has the toolkit's flags, and ptxas and fatbinary."""

import os
import re
from collections.abc import Iterator, Sequence

from wavecc.clang_driver import job_graph, run_path_flags
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs, Graph
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BUNDLE
from wavecc.request import Request
from wavecc.request.options import TARGET_KINDS, Kind
from wavecc.toolchain import CUDA_PATH_FLAG, cuda_toolkit
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.llvm_install import OF_SETUP

_OLDEST_OF_13 = "sm_75"  # clang's own default is older, and ptxas refuses it
_IMAGE = re.compile(r"--image3?=.*\bfile=(.*)", re.DOTALL)
_SEARCHING = ("--sysroot", "--cuda-path-ignore-env")
_SHARED_RUNTIME = ("-lcudart", "-lcurand")


def early_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    yield from (f"--offload-arch={target}" for target in request.targets)
    if _is_left_to_clang(request):
        return
    if request.compiles_for_gpu and not request.has(Kind.NO_GPU_HEADERS):
        cuda_toolkit.require(toolchain.cuda)
    if not (toolkit := toolchain.cuda):
        return
    yield f"{CUDA_PATH_FLAG}={toolkit.root}"
    if toolkit.origin == OF_SETUP:  # our tests run on it
        yield "-Wno-unknown-cuda-version"
    if request.compiles_for_gpu and not request.has(*TARGET_KINDS) and toolkit.version() >= (13,):
        yield f"--offload-arch={_OLDEST_OF_13}"


def late_flags(request: Request, toolchain: Toolchain) -> Iterator[str]:
    if (toolkit := toolchain.cuda) and not _is_left_to_clang(request):
        # CUDA 13 keeps Thrust and CUB there, and only nvcc knows.
        if not request.has(Kind.NO_GPU_HEADERS) and os.path.isdir(f"{toolkit.include}/cccl"):
            yield from ("-idirafter", f"{toolkit.include}/cccl")
        if request.links and (folder := toolkit.library_folder):
            yield from _link_flags(request, folder)


def recognise(toolchain: Toolchain, jobs: Sequence[Argv]) -> Graph | Declined:
    """For each file clang lists a compile and ptxas per target, fatbinary, and the host."""
    if not toolchain.llvm.is_tested:
        return Declined(Why.UNTESTED_NVPTX)
    return job_graph.recognise(jobs, _take_device_jobs)


def _is_left_to_clang(request: Request) -> bool:
    """Returns whether clang must find the toolkit, as a flag changes its search."""
    is_changed = any(flag.startswith(_SEARCHING) for flag in request.flags)
    return is_changed and CUDA_PATH_FLAG not in request.sdk_paths


def _link_flags(request: Request, folder: str) -> Iterator[str]:
    """An archive gives only what is still missing, so the user's own choice of a runtime wins."""
    yield f"-L{folder}"
    if not request.has(Kind.NO_RUNTIME) and "-shared" not in request.flags:
        yield from ("-lcudart_static", "-ldl", "-lrt", "-lpthread")
    if any(flag in _SHARED_RUNTIME for flag in request.flags):
        yield from run_path_flags(request, folder)


def _take_device_jobs(host: Cc1, earlier: list[Argv]) -> GpuJobs | None:
    fatbinary = earlier.pop() if earlier else ()
    if "--create" not in fatbinary or host.last(BUNDLE) not in fatbinary:
        return None
    unmade = {image[1] for image in map(_IMAGE.fullmatch, fatbinary) if image}
    devices: list[DeviceJobs] = []
    while unmade and len(earlier) > 1:
        ptxas, job = earlier.pop(), Cc1.parse(earlier.pop())
        cubin = ptxas[ptxas.index("--output-file") + 1] if "--output-file" in ptxas[:-1] else ""
        if not job or job.output not in ptxas or cubin not in unmade:
            return None
        entry_id = f"cuda-{job.last('-triple')}--{job.last('-target-cpu')}"
        devices.insert(0, DeviceJobs(entry_id, job, (), ptxas, cubin))
        unmade -= {cubin, job.output}
    return GpuJobs(tuple(devices), fatbinary, "", host) if devices and not unmade else None
