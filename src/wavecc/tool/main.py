"""The executable `wavetool`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from wavecc import __version__
from wavecc.errors import WaveccError, render
from wavecc.execute import process, supervisor
from wavecc.tool.output import BAD_INPUT, PROGRAM

# Each is a module here with `add_arguments` and `run`. Only the one that is called is imported.
COMMANDS = {
    "setup": "Install a toolchain into WAVECC_HOME",
    "doctor": "Show the toolchain in use, and the cure for what is wrong with it",
    "selftest": "Build and run self-checking kernels under each profile and LDS strategy",
    "shims": "Write hipcc and hipconfig, for builds that have those names wired in",
    "targets": "List processors with their features, families and products",
    "inspect": "List the targets in binaries, and say whether they load on a GPU",
    "report": "List each kernel's registers, spills, LDS and occupancy, or guard them",
    "explain": "Say what limits each kernel of a compile, and which settings help",
    "tune": "Search for settings that help each kernel, and write them to a file",
    "extract": "Write out the code objects in binaries",
    "slim": "Copy a binary without the device code of other targets",
    "compare": "Compare wavecc's device code with plain clang's, kernel by kernel",
    "cache": "Show, prune or clear the cache, and say why a compile missed it",
    "opt": "Run wavecc's passes, or LLVM's, on a file of IR",
}


def main() -> NoReturn:
    supervisor.supervise(lambda: run(sys.argv[1:], os.environ))


def run(argv: Sequence[str], environ: Mapping[str, str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names need not suit the locale
    try:
        arguments = _parser(argv).parse_args(argv or ["--help"])
        return int(arguments.run(arguments, environ))
    except SystemExit as ended:  # how argparse ends
        return BAD_INPUT if ended.code or not argv else 0
    except BrokenPipeError:
        raise
    except (WaveccError, OSError) as error:
        process.show(render(PROGRAM, error))
        return BAD_INPUT


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(PROGRAM, description="The tools that go with wavecc.")
    parser.add_argument("--version", action="version", version=f"wavecc version {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in argv[:1]:
            module = importlib.import_module(f"wavecc.tool.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
