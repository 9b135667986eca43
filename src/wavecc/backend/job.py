"""The back end's unit of work, as plain data."""

from typing import NamedTuple

from wavecc.backend.settings import Settings


class BackEndJob(NamedTuple):
    libllvm: str
    settings: Settings
    bitcode: str
    output: str


class Warnings(NamedTuple):
    """What LLVM warned of, in its own words, which lack source positions."""

    optimiser: tuple[str, ...] = ()
    code_generator: tuple[str, ...] = ()
