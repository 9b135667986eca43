"""One compile by wavecc, by plain clang, or by clang behind ccache, each with its own cache."""

import os
import re
import subprocess
import sys
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from measure import Cost, FailedError, cost_of

from wavecc import request
from wavecc.clang_driver import clang_command
from wavecc.compare import comparison
from wavecc.driver import toolchain_choice
from wavecc.frontend.diagnostics import COLOUR
from wavecc.request import parsing

WAVECC, CLANG, CCACHE = ALL = ("wavecc", "clang", "ccache")
ONE_TARGET = ("gfx1100",)

Costs = Mapping[str, Cost]

_BIN = Path(sys.executable).parent
_CCACHE = Path(__file__).parents[1] / ".venv/ccache/bin/ccache"


class RejectedError(SystemExit):
    """Plain clang does not compile the source either, as a newer release may not."""


class Contest:
    def __init__(self, folder: str, variables: Mapping[str, str] = {}) -> None:
        self.differs = False  # in some part, from clang's object
        self._folder = folder
        caches = {"WAVECC_CACHE_DIR": f"{folder}/wavecc", "CCACHE_DIR": f"{folder}/ccache"}
        self._environ = {**os.environ, "WAVECC_REMOTE_CACHE": "off", **caches, **variables}

    def keep_journal(self, path: Path) -> None:
        self._environ["WAVECC_JOURNAL"] = str(path)

    def run(
        self, flags: Sequence[str], targets: Sequence[str], names: Sequence[str] = ALL
    ) -> Costs:
        """They take turns, so any drift of the machine hits all."""
        made = Path(self._folder, "output.o")
        # A fixed unit ID lets the objects be compared.
        common = [
            "-O3",
            f"--offload-arch={','.join(targets)}",
            "-cuid=bench",
            "-c",
            "-o",
            str(made),
        ]
        argv = [*common, *flags]
        asked = parsing.parse(request.WAVECC, argv, self._environ)
        toolchain = toolchain_choice.choose({**self._environ, **asked.sdk_paths}).toolchain
        plain = clang_command.build(asked, toolchain, self._folder)
        commands = {
            WAVECC: [str(_BIN / WAVECC), *argv],
            CLANG: plain,
            CCACHE: [str(_CCACHE), *self._without_narrowing(plain)],
        }
        costs, objects = {}, {}
        for name in names:
            costs[name] = self._cost_of(commands[name], plain)
            objects[name] = made.read_bytes()
            print(".", end="", file=sys.stderr, flush=True)
        if WAVECC in objects and (expected := objects.get(CLANG) or objects.get(CCACHE)):
            verdicts = comparison.compare(objects[WAVECC], expected)
            if differing := [verdict for verdict in verdicts if verdict.differences]:
                print(f"\n{len(differing)} parts of {flags[-1]} differ, such as {differing[0]}")
                self.differs = True
        return costs

    def _cost_of(self, command: Sequence[str], plain: Sequence[str]) -> Cost:
        try:
            return cost_of(command, self._environ)
        except FailedError:
            done = subprocess.run(plain, env=self._environ, capture_output=True, check=False)
            if done.returncode and (error := re.search(r"error: .*", os.fsdecode(done.stderr))):
                raise RejectedError(f"plain clang says: {COLOUR.sub('', error[0])}") from None
            raise

    def _without_narrowing(self, command: Sequence[str]) -> list[str]:
        """ccache gives up at a second -Xarch_, so a header defines each target's wave size."""
        words, text, remaining = [], "", iter(command)
        for word in remaining:
            if target := word.startswith("-Xarch_") and word.removeprefix("-Xarch_"):
                name, value = next(remaining).removeprefix("-D").split("=")
                test = "ndef __HIP_DEVICE_COMPILE__" if target == "host" else f"def __{target}__"
                text += f"#if{test}\n#define {name} {value}\n#endif\n"
            else:
                words.append(word)
        header = Path(self._folder, f"waves-{zlib.crc32(text.encode())}.h")
        if not header.exists():
            header.write_text(text)
        return [*words, "-include", str(header)]


def compiled(
    contest: Contest, argv: Sequence[str], names: Sequence[str], targets: Sequence[str] = ONE_TARGET
) -> Costs:
    costs = contest.run(argv, targets, names)
    if contest.differs:
        raise SystemExit("error: the code differs from clang's")
    return costs
