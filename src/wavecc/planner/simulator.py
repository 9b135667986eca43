"""All that `--gpu-simulate` adds to a plan."""

import os
import re

from wavecc import simulate
from wavecc.clang_driver.clang_command import unreported
from wavecc.engine import Output
from wavecc.errors import WaveccError
from wavecc.plan import SIMULATED, Device, GpuCompile, Plan, Tool
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.system import files
from wavecc.toolchain import discovery
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.llvm_install import Llvm

# A library that is loaded later must use the program's runtime, and not its own copy.
_EXPORTED = ("hip*", "__hip*", "wavesim_*", "wavecc_link_*")
_REAL_RUNTIME = re.compile(r"-lamdhip64|(?:-l:|.*/)?libamdhip64\.so[.\d]*")
_HEADERS = ("hip_runtime_api.h", "hip_version.h")  # the library is built again when they change
# The simulator gives a registration the code that was announced just before it.
_REGISTRATION = """
.text
.Lregister:
  push %rax
  call __hipRegisterFatBinary@PLT
  mov %rax, .Lhandle(%rip)
  pop %rax
  ret
.section .init_array,"aw",@init_array
.p2align 3
.quad .Lregister
"""


def without_real_runtime(request: Request) -> Request:
    """AMD's runtime would take the calls that the simulator must refuse."""
    arguments = (x for x in request.arguments if not _REAL_RUNTIME.fullmatch(x.flag))
    inputs = (file for file in request.inputs if not _REAL_RUNTIME.fullmatch(file.path))
    return request._replace(arguments=tuple(arguments), inputs=tuple(inputs))


def runtime(
    request: Request, toolchain: Toolchain, scratch: str
) -> tuple[Tool | None, tuple[str, ...]]:
    """Returns the compile of the simulator's library and the flags that link it, for a link."""
    version = request.last(Kind.CODE_OBJECT_VERSION)
    if version and version.value not in ("5", "6"):
        raise WaveccError(f"the simulator cannot run {version.words[0]}; use 5 or 6")
    if not request.links or "-r" in request.flags or "--emit-static-lib" in request.flags:
        return None, ()
    from wavecc.simulate import sdk_lists  # it reads the SDK's runtime, with heavy imports

    sdk, output = discovery.require_headers(toolchain.sdk), f"{scratch}/simulator.o"
    files.write(lists := f"{scratch}/{sdk_lists.NAME}", sdk_lists.header(sdk))
    compiler = (toolchain.llvm.clang, "--driver-mode=g++", "--target=x86_64-linux-gnu", "-w")
    source = os.path.join(simulate.RUNTIME_FOLDER, "library.cpp")
    included = ("-I", sdk.include, "-include", lists)
    argv = (*compiler, *simulate.RUNTIME_FLAGS, *included, "-c", source, "-o", output)
    headers = filter(os.path.isfile, (f"{sdk.include}/hip/{name}" for name in _HEADERS))
    exports = (f"-Wl,--export-dynamic-symbol={pattern}" for pattern in _EXPORTED)
    link_flags = (*unreported(["-no-hip-rt"]), "-Xlinker", output, "-pthread", "-lm", *exports)
    return Tool("the simulator's library", argv, (lists, *headers), output), link_flags


def adapted(plan: Plan, llvm: Llvm) -> Plan:
    if link := plan.device_link:
        devices = tuple(map(_simulated, link.devices))
        objects = tuple(device.code_object + SIMULATED for device in devices)
        link = link._replace(devices=devices, more_assembly=_REGISTRATION, first_objects=objects)
    return plan._replace(
        compiles=tuple(_compile(job, llvm) for job in plan.compiles), device_link=link
    )


def _compile(job: GpuCompile, llvm: Llvm) -> GpuCompile:
    if not job.host or not job.bundle or job.bundle.holds_host or job.host.holds_package:
        return job  # the device link has the code
    devices, host = tuple(map(_simulated, job.devices)), job.host.job.output
    # The host comes last, so that each target announces itself before the host registers.
    parts = (*(device.code_object + SIMULATED for device in devices), host)
    # Merging the lists of constructors would change the order in which the host's run.
    argv = (llvm.lld, "-flavor", "gnu", "-r", "--unique", *parts, "-o", f"{host}.whole.o")
    return job._replace(devices=devices, merge=Tool("join", argv, output=argv[-1]))


def _simulated(device: Device) -> Device:
    outputs = (Output(device.code_object, ("", SIMULATED)),)
    return device._replace(outputs=outputs, simulated_cpu=simulate.processor())
