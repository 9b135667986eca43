"""The two sets of conventions under which the one compiler runs."""

from typing import NamedTuple


class Face(NamedTuple):
    program: str
    imitates: str
    default_optimisation: str | None
    target_variable: str | None

    @property
    def is_hipcc(self) -> bool:
        """So it has hipcc's suffixes, flags and variables, and always links HIP's runtime."""
        return self.imitates == "hipcc"


WAVECC = Face("wavecc", "hipcc", default_optimisation="-O3", target_variable="HCC_AMDGPU_TARGET")
WAVECXX = Face("wavec++", "clang++", default_optimisation=None, target_variable=None)
