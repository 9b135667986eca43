"""`wavetool setup`"""

import argparse
import os
from collections.abc import Mapping, Sequence

from wavecc.errors import Notice, WaveccError, render
from wavecc.execute import files, process
from wavecc.tool import checkup, doctor
from wavecc.tool.output import NO, PROGRAM, YES
from wavecc.toolchain import folders
from wavecc.toolchain.setup import installer, pins, supply
from wavecc.toolchain.setup.pins import Pin

_LOCK = "wavecc.lock"  # in a folder of packages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--libraries", action="store_true", help="add the rocPRIM, hipCUB and rocThrust headers"
    )
    parser.add_argument("--cuda", action="store_true", help="add NVIDIA's toolkit, from its wheels")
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
    parser.add_argument(
        "--lock",
        metavar="FILE",
        help="install exactly the packages in FILE; if it is not there, write it afterwards",
    )
    places = parser.add_mutually_exclusive_group()
    places.add_argument("--save", metavar="DIR", help="also put the packages' files into DIR")
    places.add_argument(
        "--from", dest="folder", metavar="DIR", help="install from such a folder, with no network"
    )


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    home = folders.home(environ)
    wishes = _wishes(arguments)
    try:
        changed, held = installer.install(home, wishes, lambda step: process.show(f"{step}\n"))
        if arguments.lock and wishes.pinned is None:
            files.publish(folders.typed_path(arguments.lock), pins.text_of(held))
            print(f"Wrote {len(held)} packages to {arguments.lock}.")
        if arguments.save:
            _save(wishes.pinned or held, folders.typed_path(arguments.save))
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


def _wishes(arguments: argparse.Namespace) -> installer.Wishes:
    if "" in (arguments.lock, arguments.save, arguments.folder):
        raise WaveccError("--lock, --save and --from each need a name that is not empty")
    folder = arguments.folder and folders.typed_path(arguments.folder)
    lock = folders.typed_path(arguments.lock) if arguments.lock else folder and f"{folder}/{_LOCK}"
    pinned = pins.read(lock) if lock and (folder or os.path.exists(lock)) else None
    for part in (pins.LIBRARIES, pins.CUDA):
        if pinned and getattr(arguments, part) and all(each.part != part for each in pinned):
            raise WaveccError(f"{lock} has no {part}", f"write a new one, with --{part}")
    if pinned and (arguments.channel or arguments.debian_mirror):
        process.show(render(PROGRAM, Notice("note", f"{lock} says where each package comes from")))
    sources = (arguments.channel or ["conda-forge"], arguments.debian_mirror)
    wants_pins = bool(lock or arguments.save)
    return installer.Wishes(
        arguments.libraries, *sources, pinned, folder, wants_pins, arguments.cuda
    )


def _save(packages: Sequence[Pin], folder: str) -> None:
    process.show(f"Saving {len(packages)} packages in {folder}\n")
    for each in packages:
        supply.download(each, folder)
    files.publish(f"{folder}/{_LOCK}", pins.text_of(packages))
