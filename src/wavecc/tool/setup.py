"""`wavetool setup`"""

import argparse
from collections.abc import Mapping

from wavecc.errors import WaveccError, render
from wavecc.execute import process
from wavecc.tool import checkup, doctor
from wavecc.tool.output import NO, PROGRAM, YES
from wavecc.toolchain import folders
from wavecc.toolchain.setup import installer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--libraries", action="store_true", help="add the rocPRIM, hipCUB and rocThrust headers"
    )
    parser.add_argument(
        "--channel",
        action="append",
        help="a conda channel's name, URL or folder; repeat it for several (default: conda-forge)",
    )
    parser.add_argument(
        "--debian-mirror",
        metavar="URL",
        help="where to get the headers that the channels lack (default: the mirror that apt uses)",
    )


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    home = folders.home(environ)
    channels = arguments.channel or ["conda-forge"]
    wishes = installer.Wishes(arguments.libraries, channels, arguments.debian_mirror)
    try:
        changed = installer.install(home, wishes, lambda step: process.show(f"{step}\n"))
    except (WaveccError, OSError) as error:
        process.show(render(PROGRAM, error))
        return NO
    if not changed:
        print(f"The toolchain in {home.root} is complete.")
        return YES
    print(f"Installed the toolchain in {home.root}.")
    found = checkup.examine(environ)
    doctor.print_problems([each for each in found.problems if each.severity != checkup.NOTE])
    return YES if found.compiles else NO
