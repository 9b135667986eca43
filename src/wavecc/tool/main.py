"""The executable `wavetool`. Each command is a module here with `add_arguments` and `run`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Container, Mapping, Sequence
from typing import NoReturn

from wavecc import __version__
from wavecc.errors import WaveccError
from wavecc.system import supervisor
from wavecc.tool import output

SUMMARIES = {
    "setup": "Install a toolchain into WAVECC_HOME",
    "doctor": "Show the toolchain in use, and the cure for what is wrong with it",
    "selftest": "Build and run self-checking kernels under each profile and LDS strategy",
    "shims": "Write a folder that stands for ROCm, for builds that have its names wired in",
    "clangd": "Set up a project so that clangd reads its HIP and CUDA files",
    "targets": "List processors with their features, families and products",
    "inspect": "List the targets in binaries, and say whether they load on a GPU",
    "report": "List each kernel's registers, spills, LDS and occupancy, or guard them",
    "isa": "Print a kernel's instructions, or what has changed in them",
    "explain": "Say what limits each kernel of a compile, and which settings help",
    "tune": "Search for settings that help each kernel, and write them to a file",
    "extract": "Write out the code objects in binaries",
    "slim": "Copy a binary without the device code of other targets",
    "compare": "Compare wavecc's code and debug information with plain clang's",
    "cache": "Show, prune or clear the cache, and say why a compile missed it",
    "timings": "Say where a build's time went, and what kept files off the fast path",
    "opt": "Run wavecc's passes, or LLVM's, on a file of IR",
    "completion": "Print a script that completes these commands in a shell",
}


def main() -> NoReturn:
    supervisor.supervise(lambda: run(sys.argv[1:], os.environ))


def run(argv: Sequence[str], environ: Mapping[str, str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names need not suit the locale
    try:
        arguments = parsers(argv[:1])[0].parse_args(argv or ["--help"])
        arguments.has_command = "--" in argv  # argparse leaves no trace of it
        return int(arguments.run(arguments, environ))
    except SystemExit as ended:  # how argparse ends
        return output.BAD_INPUT if ended.code or not argv else 0
    except BrokenPipeError:
        raise
    except (WaveccError, OSError) as error:
        output.say(error)
        return output.BAD_INPUT


def parsers(named: Container[str]) -> tuple[argparse.ArgumentParser, list[argparse.ArgumentParser]]:
    """Returns wavetool's parser and those of the `named` commands. No others are imported."""
    whole = argparse.ArgumentParser(output.PROGRAM, description="The tools that go with wavecc.")
    whole.add_argument("--version", action="version", version=f"wavecc version {__version__}")
    commands = whole.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parts = []
    for name, summary in SUMMARIES.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in named:
            module = importlib.import_module(f"wavecc.tool.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            parts.append(command)
    for parser in (whole, *parts):
        vars(parser)["color"] = False  # Python 3.14 would colour errors that go into a file
    return whole, parts
