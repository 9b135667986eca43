"""`wavetool timings`"""

import argparse
import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence

from wavecc.binary import printable
from wavecc.cache import places
from wavecc.errors import WaveccError
from wavecc.report import names
from wavecc.system import files
from wavecc.timings import builds, summary, trace
from wavecc.timings.summary import Summary
from wavecc.tool import output, values

_NUMBERS = ("CPU s", "Share", "Files", "Passes")
_LONGEST_NAME = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", metavar="DIR", help="the build's, or its sources'"
    )
    parser.add_argument(
        "--all", action="store_true", help="take the latest compile of every file, of any build"
    )
    parser.add_argument(
        "--top", type=values.count, default=10, metavar="N", help="the length of each list (10)"
    )
    parser.add_argument("--trace", metavar="FILE", help="write a time line for Perfetto")
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    store, folder = places.named_by(environ), arguments.folder
    if not os.path.isdir(folder):
        raise WaveccError(f"no such folder: '{folder}'")
    if not (records := builds.under(folder, store)):
        raise WaveccError(
            f"the cache in {store.root} knows of no compile under {os.path.abspath(folder)}",
            "a compile leaves its record only in a cache that is on, and that it can write",
        )
    records = records if arguments.all else builds.last(records)
    if arguments.trace:
        files.publish(arguments.trace, json.dumps(trace.of(records)).encode())
    whole, top = summary.of(records), arguments.top
    slowest = {
        name: getattr(whole, name)[:top] for name in ("files", "headers", "kernels", "misses")
    }
    shown = whole._replace(**slowest)
    readable = names.readable((kernel.symbol for kernel in shown.kernels), environ)
    if arguments.json:
        output.print_json(_as_json(shown, readable))
    else:
        _print(shown, readable)
    return output.YES


def _as_json(shown: Summary, readable: Mapping[str, str]) -> dict[str, object]:
    fields = {
        name: [row._asdict() for row in value] if isinstance(value, list) else value
        for name, value in shown._asdict().items()
    }
    kernels = [{"name": readable[kernel.symbol], **kernel._asdict()} for kernel in shown.kernels]
    return {**fields, "kernels": kernels}


def _print(shown: Summary, readable: Mapping[str, str]) -> None:
    def cpu(seconds: float) -> tuple[str, str]:
        return f"{seconds:.2f}", f"{seconds / (shown.cpu_seconds or 1):.0%}"

    began = time.strftime("%F %T", time.localtime(shown.start))
    commands = f"{shown.commands} command{'' if shown.commands == 1 else 's'}"
    print(f"{commands} from {began}: {shown.cpu_seconds:.1f} s of CPU in {shown.seconds:.1f} s")
    for name, tally in (("Passes", shown.passes), ("Units", shown.units)):
        print(f"{name}: {', '.join(f'{count} {verdict}' for verdict, count in tally.items())}")
    output.print_transfers(shown.remote)
    stages = ((*cpu(seconds), stage, target) for stage, target, seconds in shown.stages)
    _table(("CPU s", "Share", "Stage", "Target"), stages)
    _table(("CPU s", "Share", "File"), ((*cpu(x.cpu_seconds), _short(x.file)) for x in shown.files))
    headers = ((*cpu(x.cpu_seconds), str(x.files), _short(x.header)) for x in shown.headers)
    _table(("CPU s", "Share", "Files", "Header, with all that it includes"), headers)
    kernels = (
        (*cpu(seconds), target, _short(file), _unit(readable[symbol], others))
        for symbol, target, file, others, seconds in shown.kernels
    )
    _table(("CPU s", "Share", "Target", "File", "Kernel"), kernels)
    misses = ((str(miss.passes), str(miss.files), miss.cause) for miss in shown.misses)
    _table(("Passes", "Files", "Missed the cache, as"), misses)
    print("\nWhat cost speed:" if shown.costs else "\nNo flag or header cost speed.")
    for cause, count, lost, cure in shown.costs:
        print(printable(f"  {cause}"))
        print(f"    {count} file{'' if count == 1 else 's'} lost: {', '.join(lost)}. {cure}.")


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    if cells := list(rows):
        print()
        output.print_table(headings, cells, _NUMBERS)


def _short(path: str) -> str:
    return min(os.path.relpath(path), path, key=len)


def _unit(name: str, others: int) -> str:
    name = name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
    return f"{name}, with {others} more" if others else name
