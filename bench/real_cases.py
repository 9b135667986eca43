"""What the benchmarks on other people's projects have in common."""

import re
import time
from pathlib import Path
from typing import NamedTuple

from contenders import CLANG, WAVECC, Costs

KERNEL_BODY = re.compile(r"__global__[^;{]*\{")
MOST_MEMORY = 1.5


class Case(NamedTuple):
    name: str
    costs: Costs
    goal: float | None = None  # so many times less CPU than clang
    remark: str = ""
    is_late: bool = False  # it has missed a goal for its wall time

    @property
    def gain(self) -> float:
        return self.costs[CLANG].cpu / self.costs[WAVECC].cpu

    @property
    def memory(self) -> float:
        return self.costs[WAVECC].largest / self.costs[CLANG].largest

    @property
    def is_missed(self) -> bool:
        return self.gain < (self.goal or 0) or self.memory > MOST_MEMORY or self.is_late


def edit(source: Path, text: str, number: int) -> None:
    """It changes the file's first kernel, and moves no line."""
    source.write_text(KERNEL_BODY.sub(rf"\g<0> if (threadIdx.x == {number}) return;", text, 1))
    settle()


def settle() -> None:
    time.sleep(2)  # ccache does not trust a newer file
