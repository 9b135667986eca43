"""Running kernels on the CPU: rewriting their IR for x86-64, and the library that they need."""

import os

# The simulator's runtime library ships as source, and is compiled once.
RUNTIME_FOLDER = os.path.join(os.path.dirname(__file__), "runtime")
RUNTIME_FLAGS = ("-std=c++17", "-O2", "-fPIC", "-fno-exceptions", "-D__HIP_PLATFORM_AMD__")


def processor() -> str:
    """Returns a CPU with instructions for half and for fused multiply-add, if this one has them."""
    with open("/proc/cpuinfo") as file:
        flags = next((line.split() for line in file if line.startswith("flags")), [])
    return "x86-64-v3" if {"avx2", "bmi2", "f16c", "fma", "movbe"} <= {*flags} else "x86-64-v2"
