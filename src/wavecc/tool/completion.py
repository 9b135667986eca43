"""`wavetool completion`"""

import argparse
import sys
from collections.abc import Iterable, Mapping

import shtab

from wavecc.targets.processors import PROCESSORS
from wavecc.tool import commands, output

_SHELLS = ("bash", "zsh", "fish")
_PATHS = {
    **dict.fromkeys(("FILE", "PATH", "OUT", "COMPILE_ARGUMENTS"), shtab.FILE),
    "DIR": shtab.DIRECTORY,
}
_TARGETS = ("ID", "IDS", "ID|PRODUCT", "QUERY")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", type=str.lower, choices=_SHELLS)


def run(arguments: argparse.Namespace, _: Mapping[str, str]) -> int:
    whole, parts = commands.parsers(commands.SUMMARIES)
    for each in parts:
        _add_values(each._actions)
    sys.stdout.write(f"{shtab.complete(whole, arguments.shell)}\n")
    return output.YES


def _add_values(actions: Iterable[argparse.Action]) -> None:
    """The name of a value in the help says what kind it is."""
    for action in actions:
        if action.metavar in _TARGETS:
            action.choices = [each.name for each in PROCESSORS]
        elif kind := _PATHS.get(str(action.metavar)):
            vars(action)["complete"] = kind
