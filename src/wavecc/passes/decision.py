"""What a pass did or left alone, as data."""

from typing import NamedTuple

from wavecc.llvm import demangling
from wavecc.llvm.values import Function

SETTINGS = "settings"  # the step that matches kernels with the settings file


class Decision(NamedTuple):
    step: str  # the pass
    subject: str  # a function's readable name
    applied: bool
    reason: str
    warning: str = ""  # the name of the warning that it calls for, if any

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}" if self.subject else self.reason


def readable(function: Function | str) -> str:
    symbol = function if isinstance(function, str) else function.name
    return demangling.without_signature(symbol)
