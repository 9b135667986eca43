"""`wavetool extract`"""

import argparse
import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.binary import Region, device_code
from wavecc.binary.device_code import Image
from wavecc.errors import WaveccError
from wavecc.system import files
from wavecc.tool import inputs, output

_SUFFIXES = {device_code.CODE_OBJECT: ".co", device_code.BITCODE: ".bc", device_code.SPIRV: ".spv"}
_SUFFIXES |= {device_code.CUBIN: ".cubin", device_code.PTX: ".ptx"}
_MAX_PART = 90  # of a name, so that the whole stays within a file system's limit


class _Written(NamedTuple):
    path: str
    file: str
    bundle: int
    target: str
    bytes: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_paths(parser)
    inputs.add_target_filter(parser)
    parser.add_argument(
        "-o", "--output", default=".", metavar="DIR", help="where to write (default: here)"
    )


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    is_new = not os.path.lexists(arguments.output)
    if not is_new and not os.path.isdir(arguments.output):
        raise WaveccError(f"{arguments.output} is not a folder")
    paths = inputs.expand(arguments.paths)  # before the output can appear among them
    os.makedirs(arguments.output, exist_ok=True)
    staging = files.new_folder(arguments.output, ".wavecc-")
    try:
        written = _extract(paths, arguments, staging)
    finally:
        files.remove_tree(staging)
        with contextlib.suppress(OSError):
            if is_new:
                os.rmdir(arguments.output)  # only if nothing was written
    if written is None:
        return output.BAD_INPUT
    if arguments.json:
        output.print_json({"files": [file._asdict() for file in written]})
    elif written:
        rows = [(file.path, file.target, output.size(file.bytes)) for file in written]
        output.print_table(("Written", "Target", "Size"), rows, numbers=("Size",))
    else:
        print("There is no device code.")
    return output.YES if written else output.NO


def _extract(
    paths: list[inputs.Path], arguments: argparse.Namespace, staging: str
) -> list[_Written] | None:
    """All files appear, or none."""
    reader = inputs.Reader(inputs.targets(arguments.target, "--target"))
    taken: dict[str, int] = {}

    def stage(data: Region) -> Iterator[_Written]:
        for number, image in reader.images(data):
            name = _name(data.place, number, image, taken)
            files.publish(f"{staging}/{name}", image.data.chunks())
            path = os.path.normpath(os.path.join(arguments.output, name))
            yield _Written(path, data.place, number, image.target, image.data.size)

    written = list(reader.read(paths, stage))
    if reader.failed:
        return None
    reader.check_found()
    for file in written:
        os.replace(f"{staging}/{os.path.basename(file.path)}", file.path)
    return written


def _name(place: str, number: int, image: Image, taken: dict[str, int]) -> str:
    """Names come from the input, so only harmless characters are kept."""
    parts = (place.rstrip(")").replace("(", "-").rpartition("/")[2], str(number), image.target)
    stem = "-".join(re.sub(r"[^\w.+-]", "_", part, flags=re.ASCII)[-_MAX_PART:] for part in parts)
    taken[stem] = taken.get(stem, 0) + 1
    repeat = f"~{taken[stem]}" if taken[stem] > 1 else ""
    return stem + repeat + _SUFFIXES.get(image.format, ".bin")
