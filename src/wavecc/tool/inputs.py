"""The paths and targets that the commands on binaries take."""

import argparse
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from wavecc.binary import Region, device_code, holders, printable
from wavecc.binary.device_code import Image
from wavecc.errors import WaveccError
from wavecc.targets import target_id
from wavecc.targets.target_id import TargetId
from wavecc.tool import output

T = TypeVar("T")


class Path(NamedTuple):
    name: str
    is_named: bool  # and not merely found in a folder, where any file may lie


def add_paths(parser: argparse.ArgumentParser) -> None:
    kinds = "objects, programs, libraries, archives, wheels, folders, bundles or code objects"
    parser.add_argument("paths", nargs="+", metavar="PATH", help=kinds)
    output.add_json_option(parser)


def add_target_filter(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        action="append",
        metavar="IDS",
        help="only the code that these targets or products would load",
    )


def names(lists: Sequence[str] | None, flag: str) -> list[str]:
    listed = [name for text in lists or () for name in target_id.split_names(text)]
    if lists and not listed:
        raise WaveccError(f"the list of targets in {flag} is empty")
    return listed


def targets(lists: Sequence[str] | None, flag: str) -> list[TargetId]:
    parsed = (target_id.of_nvidia(x) or target_id.parse_name(x, flag) for x in names(lists, flag))
    return list(dict.fromkeys(parsed))


class Reader:
    """A file that cannot be read gets one line, and does not keep the others from being read."""

    def __init__(self, wanted: Sequence[TargetId] = ()) -> None:
        self._wanted = wanted
        self.failed = False
        self.files: list[str] = []  # those on disk that were read
        self._seen: set[str] = set()
        self._served: set[TargetId] = set()

    def read(self, paths: Sequence[Path], work: Callable[[Region], Iterable[T]]) -> Iterator[T]:
        for path, is_named in paths:
            try:
                data = holders.open_named(path) if is_named else Region.of_path(path)
                for member in holders.within(data, os.path.dirname(path)):
                    yield from work(member)
            except (WaveccError, OSError) as error:
                self.fail(error)
            else:
                self.files.append(path)

    def images(self, data: Region) -> Iterator[tuple[int, Image]]:
        """Yields the wanted images, or all if none is, with the numbers of their bundles."""
        for number, unit in enumerate(device_code.units(data)):
            self._seen.update(image.target for image in unit.images)
            unserved = set(self._wanted) - self._served
            self._served.update(t for t in unserved if device_code.serving([t], unit.images))
            images = device_code.serving(self._wanted, unit.images) if self._wanted else unit.images
            yield from ((number, image) for image in images)

    def machine_code(self, paths: Iterable[str]) -> Iterator[tuple[str, Image]]:
        """Yields the wanted code objects and cubins, each with the name of its file."""
        formats: dict[str, str] = {}  # with the first file that has it

        def within(data: Region) -> Iterator[tuple[str, Image]]:
            for _, image in self.images(data):
                formats.setdefault(image.format, data.place)
                if image.format in device_code.MACHINE_CODE:
                    yield data.place, image
                elif image.format == device_code.OTHER and image.is_hip:
                    raise image.data.error("it is not a code object")
                elif image.format == device_code.OTHER and image.target.startswith("sm_"):
                    output.warn(
                        f"{data.place}: some code for {image.target} is in a form not known"
                    )

        yield from self.read(expand(paths), within)
        if self.failed:
            return
        self.check_found()
        for kind in (device_code.BITCODE, device_code.SPIRV, device_code.PTX):
            message = f"{formats.get(kind)} holds {kind}, which has no registers until it is linked"
            if kind in formats and formats.keys().isdisjoint(device_code.MACHINE_CODE):
                raise WaveccError(message)
            if kind in formats and kind != device_code.PTX:  # that usually stands beside a cubin
                output.warn(message)

    def check_found(self) -> None:
        absent = [str(target) for target in self._wanted if target not in self._served]
        if absent and self._seen:
            message = f"there is no code for {', '.join(absent)}, only for "
            message += printable(", ".join(sorted(self._seen)))
            if not self._served:
                raise WaveccError(message)
            output.warn(message)

    def fail(self, error: WaveccError | OSError) -> None:
        self.failed = True
        output.say(error)


def expand(paths: Iterable[str]) -> list[Path]:
    expanded: list[Path] = []
    for path in dict.fromkeys(paths):
        inside = holders.files_under(path) if os.path.isdir(path) else None
        expanded += [Path(file, False) for file in inside] if inside else [Path(path, True)]
    return expanded
