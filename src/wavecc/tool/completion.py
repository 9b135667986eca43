"""`wavetool completion`"""

import argparse
import sys
from collections.abc import Mapping

import shtab

from wavecc.targets.processors import PROCESSORS
from wavecc.tool import main, output

_SHELLS = ("bash", "zsh", "fish")
_PATHS = {
    **dict.fromkeys(("FILE", "PATH", "OUT", "COMPILE_ARGUMENTS"), shtab.FILE),
    "DIR": shtab.DIRECTORY,
}
_TARGETS = ("ID", "IDS", "ID|PRODUCT", "QUERY")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", type=str.lower, choices=_SHELLS)


def run(arguments: argparse.Namespace, _: Mapping[str, str]) -> int:
    whole, parts = main.parsers(main.SUMMARIES)
    for parser in parts:
        for action in parser._actions:  # The name of a value in the help says what kind it is.
            if action.metavar in _TARGETS:
                action.choices = [processor.name for processor in PROCESSORS]
            elif kind := _PATHS.get(str(action.metavar)):
                vars(action)["complete"] = kind
    sys.stdout.write(f"{shtab.complete(whole, arguments.shell)}\n")
    return output.YES
