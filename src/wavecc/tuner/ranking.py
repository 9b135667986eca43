"""Ranking by resources: VGPR spills, then scratch, then occupancy, then SGPR spills."""

from wavecc.report.baseline import Figures
from wavecc.report.resources import Row


def badness(row: Row) -> tuple[int, ...]:
    return Figures.of(row).badness


def is_better(new: Row, old: Row) -> bool:
    return badness(new) < badness(old) and not is_worse(new, old)


def is_worse(new: Row, old: Row) -> bool:
    """Only fewer spills of VGPRs are worth more spills of SGPRs."""
    spills_more = new.sgpr_spills > old.sgpr_spills and new.vgpr_spills >= old.vgpr_spills
    return badness(new) > badness(old) or spills_more
