"""Build other people's projects with wavecc, plain clang and ccache, with their own flags."""

import argparse
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import real_projects
from compiling import total
from contenders import ALL, CLANG, WAVECC, Contest
from measure import Cost

from wavecc.tool import output

TARGETS = ("gfx1100",)
EXTENSION = Path(__file__).parent / "extension/scale.hip"
HEADERS = ("ATen/ATen.h", "torch/extension.h")
DEBUG_FLAGS = ("-O2 -g", "-O0 -g")
KERNEL_BODY = re.compile(r"__global__[^;{]*\{")
MOST_MEMORY = 1.5


class Case(NamedTuple):
    name: str
    costs: Mapping[str, Cost]
    goal: float | None = None  # so many times less CPU than clang

    @property
    def gain(self) -> float:
        return self.costs[CLANG].cpu / self.costs[WAVECC].cpu

    @property
    def memory(self) -> float:
        return self.costs[WAVECC].largest / self.costs[CLANG].largest

    @property
    def is_missed(self) -> bool:
        return self.gain < (self.goal or 0) or self.memory > MOST_MEMORY


def compiled(contest: Contest, argv: Sequence[str], names: Sequence[str]) -> Mapping[str, Cost]:
    costs = contest.run(argv, TARGETS, names)
    if contest.differs:
        raise SystemExit("error: the code differs from clang's")
    return costs


def edit(source: Path, text: str, number: int) -> None:
    """It changes the file's first kernel, and moves no line."""
    source.write_text(KERNEL_BODY.sub(rf"\g<0> if (threadIdx.x == {number}) return;", text, 1))
    time.sleep(2)  # ccache does not trust a newer file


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


def ggml() -> Iterator[Case]:
    """It builds every twelfth file, and then edits each ordinary one that has a kernel."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(shutil.copytree(real_projects.ggml(), f"{scratch}/ggml"))
        flags = real_projects.ggml_commands(root, Path(scratch, "build"), TARGETS[0])
        contest, sample = Contest(scratch), [*flags][11::12]
        ordinary = [source for source in sample if source.parent.name != "template-instances"]
        instances = [source for source in sample if source not in ordinary]
        time.sleep(2)
        for kind, sources, goal in (("ordinary", ordinary, 1.7), ("template", instances, None)):
            names = ALL if goal else (WAVECC, CLANG)  # ccache would only repeat clang's minutes
            costs = total(compiled(contest, (*flags[x], str(x)), names) for x in sources)
            yield Case(f"ggml, {len(sources)} {kind} files, empty cache", costs, goal)
        for source in ordinary:
            if KERNEL_BODY.search(text := source.read_text()):
                edit(source, text, 0)
                costs = compiled(contest, (*flags[source], str(source)), ALL)
                yield Case(f"ggml, {source.name}, first edit", costs, 2.3)


PROJECTS = {"ggml": ggml, "torch": extensions}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PROJECTS)
    only = parser.parse_args().only
    cases = []
    for name in [only] if only else PROJECTS:
        for case in PROJECTS[name]():
            print(f" {case.name}: {case.gain:.2f}", file=sys.stderr, flush=True)
            cases.append(case)
    print(f"For {', '.join(TARGETS)}: CPU seconds, and the largest job's memory against clang's")
    rows = [
        (
            case.name,
            *(f"{case.costs[name].cpu:.1f}" if name in case.costs else "" for name in ALL),
            f"{case.gain:.2f}",
            f"{case.goal:.1f}" if case.goal else "",
            f"{case.memory:.2f}",
            "MISSED" if case.is_missed else "",
        )
        for case in cases
    ]
    figures = (*ALL, "Times less", "Goal", "Memory")
    output.print_table(("Case", *figures, ""), rows, numbers=figures)
    return int(any(case.is_missed for case in cases))


if __name__ == "__main__":
    sys.exit(main())
