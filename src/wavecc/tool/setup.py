"""`wavetool setup`"""

import argparse
import os
from collections.abc import Mapping, Sequence

from wavecc.checkup import cures, installation
from wavecc.checkup.installation import Problem
from wavecc.errors import Notice, WaveccError
from wavecc.system import files, process
from wavecc.tool import doctor, output
from wavecc.toolchain import folders, manifest
from wavecc.toolchain.llvm_install import NAMED
from wavecc.toolchain.setup import debian, installer, llvm_need, pins, supply
from wavecc.toolchain.setup.llvm_need import Need
from wavecc.toolchain.setup.pins import Pin

_LOCK = "wavecc.lock"  # in a folder of packages
_SAVE_CURE = "move it away, or give --save another folder"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--libraries", action="store_true", help="add rocPRIM, hipCUB, rocThrust and rocm-cmake"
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
    output.add_json_option(parser)
    places = parser.add_mutually_exclusive_group()
    places.add_argument("--save", metavar="DIR", help="also put the packages' files into DIR")
    places.add_argument(
        "--from", dest="folder", metavar="DIR", help="install from such a folder, with no network"
    )


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    home = folders.home(environ)
    wishes, said = _wishes(arguments), []
    if need := llvm_need.find(environ):
        wishes = wishes._replace(llvm=need.major)
    try:
        if arguments.save:
            _saved_in(folders.typed_path(arguments.save))  # to refuse before any work is done
        changed, held = installer.install(home, wishes, lambda step: process.show(f"{step}\n"))
        if arguments.lock and wishes.pinned is None:
            files.rewrite(folders.typed_path(arguments.lock), pins.text_of(held))
            said.append(f"Wrote {len(held)} packages to {arguments.lock}.")
        if arguments.save:
            _save(wishes.pinned or held, folders.typed_path(arguments.save))
    except (WaveccError, OSError) as error:
        output.say(error)
        if isinstance(error, debian.UnavailableError) and not arguments.channel:
            output.say(Notice("note", "or name a conda channel that has them with --channel"))
        return output.NO
    checkup = installation.examine(environ)
    problems = [problem for problem in checkup.problems if problem.severity != installation.NOTE]
    installed = manifest.load(home)
    if need and need.major > installer.llvm_of(installed):
        problems.insert(0, _unmet(need, wishes))
    problems = [x._replace(cure=cures.after_setup(x.cure, installed, environ)) for x in problems]
    ok = checkup.compiles
    if arguments.json:
        listed = [problem._asdict() for problem in problems]
        output.print_json({"ok": ok, "home": home.root, "changed": changed, "problems": listed})
    else:
        if changed:
            print(*said, f"Installed the toolchain in {home.root}.", sep="\n")
        else:
            print(*said, f"The toolchain in {home.root} is complete.", sep="\n")
        doctor.print_problems(problems)
    return output.YES if ok else output.NO


def _unmet(need: Need, wishes: installer.Wishes) -> Problem:
    own = f"set {NAMED} to the root of an LLVM {need.major} from elsewhere"
    if wishes.pinned is not None:
        cure = f"leave out {'--from' if wishes.folder else '--lock'}, or {own}"
        return Problem(installation.WARNING, f"{need}, but the lock file lacks it", cure)
    message = f"{need}, but there is none in {', '.join(wishes.channels)}"
    return Problem(installation.WARNING, message, f"{own}, or use an older SDK")


def _wishes(arguments: argparse.Namespace) -> installer.Wishes:
    if "" in (arguments.lock, arguments.save, arguments.folder):
        raise WaveccError("--lock, --save and --from each need a name that is not empty")
    folder = arguments.folder and folders.typed_path(arguments.folder)
    lock = folders.typed_path(arguments.lock) if arguments.lock else folder and f"{folder}/{_LOCK}"
    pinned = pins.read(lock) if lock and (folder or os.path.exists(lock)) else None
    extras = [part for part in (pins.LIBRARIES, pins.CUDA) if getattr(arguments, part)]
    for part in extras:
        if pinned and all(pin.part != part for pin in pinned):
            cure = "move it away, and this command writes a new one"
            if folder:
                cure = f"save the packages anew, with 'wavetool setup --{part} --save'"
            raise WaveccError(f"{lock} has no {part}", cure)
    if arguments.libraries and not pinned:
        extras.append(pins.ROCM_CMAKE)
    if pinned and (arguments.channel or arguments.debian_mirror):
        output.say(Notice("note", f"{lock} says where each package comes from"))
    channels, mirror = arguments.channel or ["conda-forge"], arguments.debian_mirror
    wants_pins = bool(lock or arguments.save)
    return installer.Wishes(set(extras), channels, mirror, pinned, folder, wants_pins)


def _save(packages: Sequence[Pin], folder: str) -> None:
    saved = _saved_in(folder)
    for package in packages:
        path = os.path.join(folder, package.file)
        if os.path.lexists(path) and package.file not in saved and not package.is_at(path):
            raise WaveccError(f"{path} is there already, and is not that package", _SAVE_CURE)
    process.show(f"Saving {len(packages)} packages in {folder}\n")
    for package in packages:
        supply.download(package, folder)
    files.rewrite(f"{folder}/{_LOCK}", pins.text_of(packages))


def _saved_in(folder: str) -> set[str]:
    """An earlier --save put these files there, so this one may replace them."""
    lock = f"{folder}/{_LOCK}"
    if not os.path.lexists(lock):
        return set()
    try:
        return {package.file for package in pins.read(lock)}
    except (WaveccError, OSError):
        raise WaveccError(f"{lock} is there already, and is no lock file", _SAVE_CURE) from None
