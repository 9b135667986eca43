"""Build, rebuild, edit and extend one large file with wavecc, plain clang and ccache."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from contenders import ALL, CCACHE, CLANG, WAVECC, Contest, compiled
from measure import Cost

from wavecc.tool import output

TARGETS, FOURTH = ("gfx90a", "gfx942", "gfx1100"), "gfx1030"
EDITS, REPEATS, FEW, MANY = 5, 9, 300, 3000
COLD, UNCHANGED, ADDED = "Empty cache", "Unchanged", "A fourth target"

Cases = Mapping[str, Mapping[str, Cost]]


def edit_loop(original: Path, flags: Sequence[str], marked: str) -> tuple[Cases, bool]:
    """An edit adds a number after the `marked` text. It also says if the code is clang's."""
    with tempfile.TemporaryDirectory() as scratch:
        contest, source = Contest(scratch), Path(shutil.copy(original, scratch))
        argv, text = (*flags, str(source)), source.read_text()
        if marked not in text:
            raise SystemExit(f"error: {original} does not have the text '{marked}'")
        time.sleep(2)  # ccache does not trust a newer file
        cases = {COLD: contest.run(argv, TARGETS)}
        # A run is too short to even out the machine's noise by itself.
        runs = [contest.run(argv, TARGETS, (WAVECC, CCACHE)) for _ in range(REPEATS)]
        cases[UNCHANGED] = {x: sorted(each[x] for each in runs)[REPEATS // 2] for x in runs[0]}
        for number in range(1, EDITS + 1):
            source.write_text(text.replace(marked, f"{marked} + {number}", 1))
            # The others take as long for any edit, so they do the last alone.
            names = (WAVECC, CLANG, CCACHE) if number == EDITS else (WAVECC,)
            cases[f"Edit {number}"] = contest.run(argv, TARGETS, names)
        cases[ADDED] = contest.run(argv, (*TARGETS, FOURTH), (WAVECC, CCACHE))
    return cases, not contest.differs


def small_kernels(count: int) -> Mapping[str, Cost]:
    kernels = (
        f"__global__ void k{n}(float *x, int size) {{\n"
        f"  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
        f"  if (i < size) x[i] = x[i] * {n}.5f + {n % 7};\n}}\n"
        for n in range(count)
    )
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "many.hip")
        source.write_text("#include <hip/hip_runtime.h>\n" + "".join(kernels))
        return compiled(Contest(scratch), [str(source)], ALL, TARGETS[:1])


def goals(cases: Cases) -> Iterator[tuple[str, float, str, float]]:
    ours = {name: each[WAVECC].cpu for name, each in cases.items()}
    cold, last = cases[COLD], cases[f"Edit {EDITS}"]
    clang = (cold[CLANG].cpu + last[CLANG].cpu) / 2
    edits = [ours[f"Edit {number}"] for number in range(1, EDITS + 1)]
    yield "Empty cache, CPU", ours[COLD] / clang, "<=", 1.1
    yield "Empty cache, times faster", cold[CLANG].wall / cold[WAVECC].wall, ">=", 1.5
    yield "Memory of the largest job", cold[WAVECC].largest / cold[CLANG].largest, "<=", 1.5
    yield "Unchanged, times less CPU", clang / ours[UNCHANGED], ">=", 150
    yield "From the third edit, times less CPU", clang / max(edits[2:]), ">=", 5
    yield "The dearest edit, CPU", max(edits) / clang, "<=", 0.75
    yield "A fourth target, CPU", ours[ADDED] / clang, "<=", 0.5
    if many := cases.get(f"{MANY} kernels"):
        yield f"{MANY} kernels, CPU", many[WAVECC].cpu / many[CLANG].cpu, "<=", 1.5
        yield f"The same against our {FEW}", many[WAVECC].cpu / ours[f"{FEW} kernels"], "<=", 11


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, help="another file; a copy of it is edited")
    parser.add_argument(
        "--after", default="/= total", help="text in a kernel that '+ 1' may follow"
    )
    parser.add_argument("flags", nargs="*", help="for the compilers, after --")
    arguments = parser.parse_args()
    source = arguments.source or Path(__file__).with_name("sorting.hip")
    cases, is_same = edit_loop(source, arguments.flags, arguments.after)
    if not arguments.source:
        cases = {**cases, **{f"{count} kernels": small_kernels(count) for count in (FEW, MANY)}}
    print(f"\n{source.name} for {', '.join(TARGETS)}: CPU / wall seconds", flush=True)
    names = (WAVECC, CLANG, CCACHE)
    rows = [
        (case, *(f"{each[x].cpu:.2f} / {each[x].wall:.2f}" if x in each else "" for x in names))
        for case, each in cases.items()
    ]
    output.print_table(("Case", *names), rows, numbers=names)
    verdicts = [
        (name, f"{found:.2f}", f"{sign} {goal}", "" if is_met else "MISSED")
        for name, found, sign, goal in goals(cases)
        for is_met in [found <= goal if sign == "<=" else found >= goal]
    ]
    output.print_table(("Against clang", "Found", "Goal", ""), verdicts, numbers=("Found",))
    return 0 if is_same and not any(each[-1] for each in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
