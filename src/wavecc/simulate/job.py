"""Turning one target's optimised units into an object for the CPU, as plain data."""

from typing import NamedTuple

from wavecc.backend import CodegenOptions


class SimulationJob(NamedTuple):
    libllvm: str
    options: CodegenOptions
    target: str
    units: tuple[str, ...]  # their bitcode
    lds_strategies: tuple[str, ...]
    output: str


def processor() -> str:
    """It has instructions for half and for fused multiply-add, which are otherwise calls."""
    with open("/proc/cpuinfo") as file:
        flags = next((line.split() for line in file if line.startswith("flags")), [])
    return "x86-64-v3" if {"avx2", "bmi2", "f16c", "fma", "movbe"} <= {*flags} else "x86-64-v2"
