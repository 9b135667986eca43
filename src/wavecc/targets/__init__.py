"""This package knows the processors, their target IDs and the GPUs of this machine.

A platform holds what differs between HIP and CUDA. Code asks it for a property, not for its name.
"""

import re
from typing import NamedTuple

_NAMING = "amdgpu"  # such a triple may name its processor
AMD_ARCHITECTURES, ANY_AMD_GPU = ("amdgcn", _NAMING), f"{_NAMING}-amd-amdhsa"


class Platform(NamedTuple):
    name: str
    architecture: str  # how its triple begins
    family: str  # LLVM's name for its back end
    wrapper: str  # the header that clang includes ahead of every file
    runtime_header: str  # unless the wrapper includes that too
    emits_assembly: bool  # LLVM gives text for the vendor's assembler, and not objects for lld
    has_integrated_assembler: bool  # LLVM itself reads inline assembly, with its directives
    joins_units: bool  # nothing links their code, so their bitcode is joined first
    contraction: str  # the default of -ffp-contract
    vector_bonus: int  # that LLVM's inliner has built in, in percent
    clang_sets_bounds: bool  # it honours --gpu-max-threads-per-block
    has_amd_settings: bool  # those that `settings/knobs.py` marks, and unrolling by an attribute
    registers_without_code: bool  # the host names its kernels even if it is given no device code
    uses_rocm: bool

    @property
    def code_action(self) -> str:
        """Returns the flag with which cc1 generates device code."""
        return "-S" if self.emits_assembly else "-emit-obj"


HIP = Platform(
    name="HIP",
    architecture="amdgcn",
    family="AMDGPU",
    wrapper="__clang_hip_runtime_wrapper.h",
    runtime_header="hip/hip_runtime.h",
    emits_assembly=False,
    has_integrated_assembler=True,
    joins_units=False,
    contraction="fast-honor-pragmas",
    vector_bonus=0,
    clang_sets_bounds=True,
    has_amd_settings=True,
    registers_without_code=True,
    uses_rocm=True,
)
CUDA = Platform(
    name="CUDA",
    architecture="nvptx64",
    family="NVPTX",
    wrapper="__clang_cuda_runtime_wrapper.h",
    runtime_header="",
    emits_assembly=True,
    has_integrated_assembler=False,
    joins_units=True,
    contraction="fast",
    vector_bonus=150,
    clang_sets_bounds=False,
    has_amd_settings=False,
    registers_without_code=False,
    uses_rocm=False,
)


def platform_of(*triples: str) -> Platform:
    return CUDA if any(triple.startswith(CUDA.architecture) for triple in triples) else HIP


def processor_in(triple: str) -> str:
    """From LLVM 24 on, `amdgpu9.42-amd-amdhsa` is gfx942. Returns nothing if it names none."""
    if not (named := re.match(rf"{_NAMING}(\d+)(?:\.(\w\w?)(s?))?-", triple)):
        return ""
    major, rest, is_strict = named.groups("")
    if len(rest) < 2:
        return "-".join(filter(None, (f"gfx{major}", rest, "generic")))
    return f"gfx{major}{rest}{'-strict' if is_strict else ''}"


def triple_for(triple: str, name: str) -> str:
    """An older triple stays as it is. With no name, a newer one is that of all processors."""
    if not triple.startswith(_NAMING):
        return triple
    version = name.removeprefix("gfx")
    if version.endswith("-generic"):
        version = version.removesuffix("-generic").replace("-", ".")
    else:
        version = re.sub(r"(\d+)(\w\w)(?:-(s)trict)?$", r"\1.\2\3", version)
    return f"{_NAMING}{version}-{triple.partition('-')[2]}"
