"""Build a project with wavecc, plain clang and ccache, and say what each cost."""

import argparse
import os
import shlex
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from contenders import ALL, CLANG, WAVECC, Contest
from measure import Cost

from wavecc.driver import toolchain_choice
from wavecc.tool import output

TARGETS = ("gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101")
SINGLE_TARGET = "gfx90a"
LEAST_GAIN, LEAST_GAIN_UNDER_G, MOST_OVERHEAD = 2.5, 2, 1.3
LEAST_GAIN_WITHOUT_LIBLLVM = 2

Race = Mapping[str, Cost]


def race(commands: Sequence[Sequence[str]], targets: Sequence[str], names: Sequence[str]) -> Race:
    """From an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        contest = Contest(scratch)
        result = total(contest.run(each, targets, names) for each in commands)
    if contest.differs:
        raise SystemExit("error: the code differs from clang's")
    return result


def total(races: Iterable[Race]) -> Race:
    found: dict[str, Cost] = {}
    for each in races:
        found |= {name: found.get(name, Cost()).then(cost) for name, cost in each.items()}
    return found


def show(title: str, result: Race) -> None:
    print(file=sys.stderr, flush=True)
    rows = [
        (name, f"{cost.cpu:.1f} s", f"{cost.wall:.1f} s", f"{cost.memory / 2**20:.0f} MiB")
        for name, cost in result.items()
    ]
    print(title)
    output.print_table(("", "CPU", "Wall", "Peak memory"), rows)


def read_commands(path: Path | None) -> list[list[str]]:
    if path:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]
    return [[str(source)] for source in sorted(Path(__file__).parent.glob("project/*.hip"))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "commands",
        nargs="?",
        type=Path,
        help="another project: one line for each source, with its path and its flags",
    )
    commands = read_commands(parser.parse_args().commands)

    project = race(commands, TARGETS, ALL)
    show(f"{len(commands)} files for {', '.join(TARGETS)}, from an empty cache", project)
    gain = project[CLANG].cpu / project[WAVECC].cpu
    if not toolchain_choice.choose(os.environ).toolchain.llvm.libllvm:  # it has this goal alone
        print(f"{gain:.2f} times less CPU than clang (goal: at least {LEAST_GAIN_WITHOUT_LIBLLVM})")
        return 0 if gain >= LEAST_GAIN_WITHOUT_LIBLLVM else 1
    print(f"{gain:.2f} times less CPU than clang (goal: at least {LEAST_GAIN})", flush=True)

    debug = race([["-g", *command] for command in commands], TARGETS, (WAVECC, CLANG))
    show("The same with -g", debug)
    gain_under_g = debug[CLANG].cpu / debug[WAVECC].cpu
    print(f"{gain_under_g:.2f} times less CPU than clang (goal: at least {LEAST_GAIN_UNDER_G})")

    singles = [race([command], [SINGLE_TARGET], (WAVECC, CLANG)) for command in commands]
    alone = total(singles)
    show(f"Each file alone for {SINGLE_TARGET}, from an empty cache each time", alone)
    overhead = alone[WAVECC].cpu / alone[CLANG].cpu
    worst = max(each[WAVECC].cpu / each[CLANG].cpu for each in singles)
    print(f"{overhead:.2f} times clang's CPU (goal: at most {MOST_OVERHEAD}); worst {worst:.2f}")
    is_met = gain >= LEAST_GAIN and gain_under_g >= LEAST_GAIN_UNDER_G
    return 0 if is_met and overhead <= MOST_OVERHEAD else 1


if __name__ == "__main__":
    sys.exit(main())
