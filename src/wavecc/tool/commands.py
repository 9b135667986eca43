"""The commands of `wavetool`. Each is a module here with `add_arguments` and `run`."""

import argparse
import importlib
from collections.abc import Container

from wavecc import __version__
from wavecc.tool.output import PROGRAM

SUMMARIES = {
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
    "completion": "Print a script that completes these commands in a shell",
}


def parsers(named: Container[str]) -> tuple[argparse.ArgumentParser, list[argparse.ArgumentParser]]:
    """The whole, and those of the `named` commands. Only their modules are imported."""
    whole, parts = (
        argparse.ArgumentParser(PROGRAM, description="The tools that go with wavecc."),
        [],
    )
    whole.add_argument("--version", action="version", version=f"wavecc version {__version__}")
    commands = whole.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in SUMMARIES.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in named:
            module = importlib.import_module(f"wavecc.tool.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            parts.append(command)
    for each in (whole, *parts):
        vars(each)["color"] = False  # Python 3.14 would colour errors that go into a file
    return whole, parts
