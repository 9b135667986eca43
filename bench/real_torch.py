"""Editing a small extension on PyTorch's headers."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import real_projects
from contenders import ALL, WAVECC, Contest, compiled
from real_cases import Case, edit

EXTENSION = Path(__file__).parent / "extension/scale.hip"
HEADERS = ("ATen/ATen.h", "torch/extension.h")
DEBUG_FLAGS = ("-O2 -g", "-O0 -g")


def extension(header: str, level: str, goal: float) -> list[Case]:
    """clang takes as long for any version of the file, so the others compile the last alone."""
    text = EXTENSION.read_text().replace(f"<{HEADERS[0]}>", f"<{header}>")
    with tempfile.TemporaryDirectory() as scratch:
        contest, source = Contest(scratch), Path(scratch, EXTENSION.name)
        argv = (*real_projects.torch_flags(), *level.split(), str(source))
        runs = []
        for number, names in enumerate(((WAVECC,), (WAVECC,), (WAVECC,), ALL)):
            edit(source, text, number)
            runs.append(compiled(contest, argv, names))
    cold, first, *later = ({**runs[-1], WAVECC: run[WAVECC]} for run in runs)
    dearest = max(later, key=lambda costs: costs[WAVECC].cpu)
    name = f"{header}, {level}"
    return [
        Case(f"{name}, empty cache", cold),
        Case(f"{name}, first edit", first),
        Case(f"{name}, later edits", dearest, goal),
    ]


def extensions() -> Iterator[Case]:
    for header in HEADERS:
        yield from (optimised := extension(header, "-O3", goal=5))
        for level in DEBUG_FLAGS:
            yield extension(header, level, goal=0.8 * optimised[-1].gain)[-1]
