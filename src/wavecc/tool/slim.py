"""`wavetool slim`"""

import argparse
import os
from collections.abc import Mapping
from itertools import chain

from wavecc.binary import chunks_of, holders, printable, size_of
from wavecc.binary.slimming import Slimmer
from wavecc.errors import WaveccError
from wavecc.system import files
from wavecc.targets import target_id
from wavecc.tool import inputs, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="an object, program, library or bundle")
    parser.add_argument(
        "--keep", action="append", required=True, metavar="IDS", help="targets or products"
    )
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="the file to write")
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    wanted = inputs.targets(arguments.keep, "--keep")
    path, destination = arguments.path, arguments.output
    data = holders.open_named(path)
    if destination == "-" or (os.path.exists(destination) and os.path.samefile(path, destination)):
        raise WaveccError(f"the output must be a file other than the input, not '{destination}'")
    if data.starts_with(holders.WHEEL_MAGIC):
        raise data.error("a wheel must be unpacked first, and its libraries slimmed one by one")
    slimmer = Slimmer(wanted)
    pieces = slimmer.rewrite(data)
    if not slimmer.units:
        raise data.error("it has no HIP device code")
    for item in chain.from_iterable(map(target_id.split_items, arguments.keep)):
        group = inputs.targets([item], "--keep")  # a family stands for several
        if not any(slimmer.served[target] for target in group):
            present = ", ".join(sorted(slimmer.kept | slimmer.dropped))
            raise data.error(f"it has no code for {', '.join(map(str, group))}, only for {present}")
    for target in wanted:
        if 0 < (served := slimmer.served[target]) < slimmer.units:
            output.warn(f"only {served} of the {slimmer.units} bundles have code for {target}")
    files.publish(destination, chunks_of(pieces), os.stat(path).st_mode & 0o777)

    sizes = {"bytes_before": data.size, "bytes_after": size_of(pieces)}
    if arguments.json:
        output.print_json({"kept": slimmer.kept, "dropped": slimmer.dropped, **sizes})
        return output.YES
    for title, targets in (("Kept", slimmer.kept), ("Dropped", slimmer.dropped)):
        print(printable(f"{title}: {', '.join(targets) or 'nothing'}"))
    before, after = map(output.size, sizes.values())
    print(printable(f"{destination} has {after}, from {before}"))
    return output.YES
