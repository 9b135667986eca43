"""Repeating and editing an example of Composable Kernel."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import real_projects
from contenders import ALL, CCACHE, WAVECC, Contest, compiled
from real_cases import Case, settle

EXAMPLE, TARGETS = "example/19_binary_elementwise/elementwise_add_1d.cpp", ("gfx90a",)
# The example has no kernel of its own, so each edit gives its template another operation.
OPERATION, OTHERS = "element_wise::Add;", ("Subtract", "Multiply", "Max")


def example() -> Iterator[Case]:
    """clang takes as long for any version of the file, so the others compile the last alone."""
    root, flags = real_projects.composable_kernel()
    text = (root / EXAMPLE).read_text()
    with tempfile.TemporaryDirectory() as scratch:
        contest, source = Contest(scratch), Path(scratch, Path(EXAMPLE).name)
        argv, runs = (*flags, str(source)), []
        for name in ("Add", *OTHERS):
            source.write_text(text.replace(OPERATION, f"element_wise::{name};"))
            settle()
            runs.append(compiled(contest, argv, ALL if name == OTHERS[-1] else (WAVECC,), TARGETS))
        unchanged = compiled(contest, argv, (WAVECC, CCACHE), TARGETS)
    cold, first, *later = ({**runs[-1], WAVECC: run[WAVECC]} for run in runs)
    yield Case("Composable Kernel, empty cache", cold)
    yield Case("Composable Kernel, first edit", first)
    yield Case("Composable Kernel, later edits", max(later, key=lambda x: x[WAVECC].cpu), 1.4)
    yield Case("Composable Kernel, unchanged", {**runs[-1], **unchanged}, 20)
