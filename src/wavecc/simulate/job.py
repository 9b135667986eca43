"""Turning one target's optimised units into an object for the CPU, as plain data."""

from typing import NamedTuple

from wavecc.backend.settings import Settings


class SimulationJob(NamedTuple):
    libllvm: str
    settings: Settings
    target: str
    units: tuple[str, ...]  # their bitcode
    lds_strategies: tuple[str, ...]
    output: str
