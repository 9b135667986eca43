"""Requests for waves per SIMD: making them, and finding those that LLVM drops without a word."""

import re
from collections.abc import Mapping

from wavecc import own_warnings
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function
from wavecc.passes import Decision, launch_bounds
from wavecc.settings.knobs import Setting
from wavecc.targets import occupancy, processors

NAME = "waves"
ATTRIBUTE = "amdgpu-waves-per-eu"


def run(module: Module, cpu: str, features: str, wanted: Mapping[str, Setting]) -> list[Decision]:
    """Sets the requests in `wanted`, by symbol. Other kernels keep those of the source."""
    decisions = []
    for kernel in module.kernels():
        if request := wanted.get(kernel.name):
            kernel.set_attribute(ATTRIBUTE, request)
            decisions.append(Decision(NAME, readable(kernel), True, f"asks for {request}"))
        if cause := why_dropped(kernel, cpu, features):
            warning = own_warnings.DROPPED_WAVES
            decisions.append(Decision(NAME, readable(kernel), False, cause, warning))
    return decisions


def why_dropped(kernel: Function, cpu: str, features: str) -> str | None:
    """Returns why LLVM drops its request. Of a minimum that is too high, LLVM warns itself."""
    request = re.fullmatch(r"(\d+)(?:,(\d+))?", kernel.attribute(ATTRIBUTE) or "")
    if not request or request[0] == "1":  # that asks for nothing
        return None
    if not (hardware := processors.hardware_of(kernel.attribute("target-cpu") or cpu)):
        return None
    least, most = int(request[1]), int(request[2] or 0)
    asked = f"{least} to {most}" if most else f"at least {least}"
    dropped = f"the request for {asked} waves per SIMD is dropped, as"
    if most and least > most:
        return f"{dropped} its minimum is above its maximum"
    if most > hardware.max_waves:
        return f"{dropped} a SIMD holds at most {hardware.max_waves}"
    enabled = f"{features},{kernel.attribute('target-features')}".split(",")
    wave_size = 64 if "+wavefrontsize64" in enabled else hardware.wave_size
    threads = launch_bounds.bound_of(kernel)
    needed = occupancy.least_waves(hardware, wave_size, "+cumode" in enabled, threads)
    if least < needed:
        return f"{dropped} one block of {threads} threads takes {needed}"
    return None
