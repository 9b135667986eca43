"""The two sets of conventions under which the one compiler runs."""

from collections.abc import Mapping
from typing import NamedTuple


class Face(NamedTuple):
    program: str
    imitates: str
    languages: Mapping[str, str]  # by suffix, where we differ from clang++
    default_optimisation: str | None
    always_links_hip: bool
    target_variable: str | None
    unread_variables: tuple[str, ...] = ()  # they add flags to the compiler that we imitate


_HIP_SUFFIXES = (".cpp", ".cxx", ".cc", ".cu", ".cuh", ".hip")

WAVECC = Face(
    program="wavecc",
    imitates="hipcc",
    languages={
        ".c": "c",
        ".C": "hip",
        **{suffix: "hip" for each in _HIP_SUFFIXES for suffix in (each, each.upper())},
    },
    default_optimisation="-O3",
    always_links_hip=True,
    target_variable="HCC_AMDGPU_TARGET",
    unread_variables=("HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"),
)
WAVECXX = Face(
    program="wavec++",
    imitates="clang++",
    languages={},
    default_optimisation=None,
    always_links_hip=False,
    target_variable=None,
)
