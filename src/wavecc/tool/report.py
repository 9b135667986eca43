"""`wavetool report`"""

import argparse
import fnmatch
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wavecc.binary import device_code
from wavecc.binary.region import Region
from wavecc.errors import WaveccError
from wavecc.report import survey
from wavecc.report.resources import Launch, Row
from wavecc.tool import inputs, output

_LARGEST_FIRST = "vgprs agprs sgprs vgpr_spills sgpr_spills scratch lds max_threads code_bytes"
# Each puts the worst first.
_ORDERS: dict[str, Callable[[Row], Any]] = {
    "name": lambda row: row.name,
    "target": lambda row: row.target,
    "occupancy": lambda row: (row.occupancy is None, row.occupancy or 0),
    "spills": lambda row: (-row.vgpr_spills, -row.sgpr_spills),
    **{key: lambda row, key=key: -getattr(row, key) for key in _LARGEST_FIRST.split()},
}
_NUMBERS = ("VGPRs", "AGPRs", "SGPRs", "Spills V/S", "Scratch", "LDS", "Bound", "Code", "Waves")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_paths(parser)
    inputs.add_target_filter(parser)
    add = parser.add_argument
    add("--kernel", action="append", metavar="GLOB", help="only these, by name or symbol")
    add("--spills", action="store_true", help="only kernels that spill")
    add("--sort", type=_order, metavar="KEY", help=f"the worst first, by {', '.join(_ORDERS)}")
    add("--top", type=_count, metavar="N", help="only the first N")
    add("--block-size", type=_threads, metavar="N", help="occupancy at this size, such as 16x16")
    add("--dynamic-lds", type=_bytes, default=0, metavar="BYTES", help="LDS that the launch adds")


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    reader = inputs.Reader()
    launch = Launch(arguments.block_size, arguments.dynamic_lds)
    rows = everything = list(survey.rows(_code_objects(reader, arguments), launch, environ))
    if reader.failed:
        return output.BAD_INPUT
    if arguments.kernel:
        rows = [row for row in rows if any(_matches(row, glob) for glob in arguments.kernel)]
    if arguments.spills:
        rows = [row for row in rows if row.vgpr_spills or row.sgpr_spills]
    if arguments.sort:
        rows.sort(key=arguments.sort)
    rows = rows[: arguments.top]
    if arguments.json:
        output.print_json_rows("kernels", (row._asdict() for row in rows))
    elif rows:
        _print(rows)
    else:
        print("No kernel matches." if everything else "There are no kernels.")
    return output.YES


def _code_objects(reader: inputs.Reader, arguments: argparse.Namespace) -> Iterator[survey.Found]:
    wanted = inputs.targets(arguments.target, "--target")
    formats: dict[str, str] = {}  # with the first file that has it

    def within(data: Region) -> Iterator[survey.Found]:
        for _, image in reader.images(data, wanted):
            formats.setdefault(image.format, data.place)
            if image.format == device_code.CODE_OBJECT:
                yield data.place, image
            elif image.format == device_code.OTHER and image.is_hip:
                raise image.data.error("it is not a code object")

    yield from reader.each(inputs.expand(arguments.paths), within)
    if reader.failed:
        return
    reader.check_found(wanted)
    for kind in (device_code.BITCODE, device_code.SPIRV):
        message = f"{formats.get(kind)} holds {kind}, which has no registers until it is linked"
        if kind in formats and device_code.CODE_OBJECT not in formats:
            raise WaveccError(message)
        if kind in formats:
            inputs.warn(message)


def _matches(row: Row, glob: str) -> bool:
    """People name a kernel without its return type, namespace and parameters."""
    head = re.split(r"[<(]", row.name.replace("(anonymous namespace)::", ""), maxsplit=1)[0]
    bare = head.removeprefix("void ")
    forms = (row.symbol, row.name, row.name.removeprefix("void "), bare, bare.rpartition("::")[2])
    return glob in forms or any(fnmatch.fnmatchcase(form, glob) for form in forms)


def _print(rows: list[Row]) -> None:
    with_file = len({row.file for row in rows}) > 1
    cells = [
        (
            row.target,
            *map(str, (row.vgprs, row.agprs, row.sgprs)),
            f"{row.vgpr_spills}/{row.sgpr_spills}",
            f"{row.scratch}{'+' if row.dynamic_stack else ''}",
            *map(str, (row.lds, row.max_threads, row.code_bytes)),
            "?" if row.occupancy is None else f"{row.occupancy}/{row.max_occupancy}",
            row.limiter or "?",
            *([row.file] if with_file else []),
            row.name,
        )
        for row in rows
    ]
    headings = ("Target", *_NUMBERS, "Limiter", *(["File"] if with_file else []), "Kernel")
    output.print_table(headings, cells, numbers=_NUMBERS)


def _order(text: str) -> Callable[[Row], Any]:
    if (key := text.lower().replace("-", "_")) not in _ORDERS:
        raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(_ORDERS)}")
    return _ORDERS[key]


def _count(text: str) -> int:
    if not re.fullmatch(r"\s*0*[1-9]\d{0,8}\s*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number, 1 or more")
    return int(text)


def _threads(text: str) -> int:
    return math.prod(map(_count, re.split("[xX,]", text, maxsplit=2)))


def _bytes(text: str) -> int:
    if not (size := re.fullmatch(r"\s*(\d{1,9})\s*(ki?)?b?\s*", text.lower(), re.ASCII)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 4096 or 32K")
    return int(size[1]) * (1024 if size[2] else 1)
