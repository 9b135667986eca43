"""What the benchmarks on other people's projects have in common."""

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from contenders import CLANG, WAVECC, Contest
from measure import Cost

ONE_TARGET = ("gfx1100",)
KERNEL_BODY = re.compile(r"__global__[^;{]*\{")
MOST_MEMORY = 1.5

Costs = Mapping[str, Cost]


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


def compiled(
    contest: Contest, argv: Sequence[str], names: Sequence[str], targets: Sequence[str] = ONE_TARGET
) -> Costs:
    costs = contest.run(argv, targets, names)
    if contest.differs:
        raise SystemExit("error: the code differs from clang's")
    return costs


def edit(source: Path, text: str, number: int) -> None:
    """It changes the file's first kernel, and moves no line."""
    source.write_text(KERNEL_BODY.sub(rf"\g<0> if (threadIdx.x == {number}) return;", text, 1))
    settle()


def settle() -> None:
    time.sleep(2)  # ccache does not trust a newer file
