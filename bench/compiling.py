"""Build a project with wavecc and with plain clang, and say what each cost."""

import argparse
import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from measure import Cost, cost_of

from wavecc.driver import clang_command, faces, request
from wavecc.report import comparison
from wavecc.tool import output
from wavecc.toolchain import discovery

TARGETS = ("gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101")
SINGLE_TARGET = "gfx90a"
LEAST_GAIN, MOST_OVERHEAD = 1.8, 1.3

Command = Sequence[str]


class Race(NamedTuple):
    wavecc: Cost = Cost()
    clang: Cost = Cost()

    def then(self, later: "Race") -> "Race":
        return Race(self.wavecc.then(later.wavecc), self.clang.then(later.clang))


def race(commands: Sequence[Command], targets: Sequence[str]) -> Race:
    """From an empty cache. The compilers take turns, so any drift of the machine hits both."""
    total = Race()
    with tempfile.TemporaryDirectory() as scratch:
        environ = {**os.environ, "WAVECC_CACHE_DIR": f"{scratch}/cache"}
        made = Path(scratch, "output.o")
        for command in commands:
            # A fixed unit ID lets the two objects be compared.
            flags = ["-O3", f"--offload-arch={','.join(targets)}", "-cuid=bench", "-c", f"-o{made}"]
            argv = [*flags, *command]
            asked = request.parse(faces.WAVECC, argv, environ)
            toolchain = discovery.discover({**environ, **asked.sdk_paths})
            ours = cost_of([str(Path(sys.executable).with_name("wavecc")), *argv], environ)
            our_object = made.read_bytes()
            theirs = cost_of(clang_command.build(asked, toolchain, scratch), environ)
            if any(each.differences for each in comparison.compare(our_object, made.read_bytes())):
                raise SystemExit(f"error: the code differs from clang's for {shlex.join(command)}")
            total = total.then(Race(ours, theirs))
            print(".", end="", file=sys.stderr, flush=True)
    return total


def show(title: str, result: Race) -> None:
    print(file=sys.stderr, flush=True)
    rows = [
        (name, f"{cost.cpu:.1f} s", f"{cost.wall:.1f} s", f"{cost.memory / 2**20:.0f} MiB")
        for name, cost in result._asdict().items()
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

    project = race(commands, TARGETS)
    show(f"{len(commands)} files for {', '.join(TARGETS)}, from an empty cache", project)
    gain = project.clang.cpu / project.wavecc.cpu
    print(f"{gain:.2f} times less CPU than clang (goal: at least {LEAST_GAIN})", flush=True)

    singles = [race([command], [SINGLE_TARGET]) for command in commands]
    total = Race()
    for each in singles:
        total = total.then(each)
    show(f"Each file alone for {SINGLE_TARGET}, from an empty cache each time", total)
    overhead = total.wavecc.cpu / total.clang.cpu
    worst = max(each.wavecc.cpu / each.clang.cpu for each in singles)
    print(f"{overhead:.2f} times clang's CPU (goal: at most {MOST_OVERHEAD}); worst {worst:.2f}")
    return 0 if gain >= LEAST_GAIN and overhead <= MOST_OVERHEAD else 1


if __name__ == "__main__":
    sys.exit(main())
