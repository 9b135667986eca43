"""`wavetool explain`"""

import argparse
import shutil
import sys
import textwrap
from collections.abc import Mapping

from wavecc.binary import printable
from wavecc.driver import side_builds
from wavecc.explain import account, sentences
from wavecc.explain.account import Account
from wavecc.report import short_names
from wavecc.report.resources import LaunchShape
from wavecc.tool import output, subjects
from wavecc.tuner.candidates import Scope

_INDENT, _WIDEST = 14, 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--kernel GLOB] [OPTIONS] -- COMPILE_ARGUMENTS..."
    subjects.add_arguments(parser, "1m", "the size with which these kernels are launched")


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    command = side_builds.read(arguments.arguments, environ, "explain")
    path = subjects.settings_path(command)
    settings = b"" if path is None else subjects.extensible(path)
    scope = Scope(LaunchShape(arguments.block_size), assumes_bounds=True)
    with subjects.session(command, settings, scope.launch) as session:
        chosen = subjects.chosen([*session.rows.values()], arguments)
        result = session.search(chosen, scope, arguments.budget)
        accounts = [*account.of_rows(session, chosen, result.found)]
    accounts.sort(key=lambda known: (known.row.file, known.row.name, known.row.target))
    if arguments.json:
        output.print_json({"kernels": [*map(_as_json, accounts)], "unfinished": result.unfinished})
        return output.YES
    short = short_names.of(row.name for row in session.rows.values())
    for known in accounts:
        _print(known, short[known.row.name])
    if not accounts:
        print("There are no kernels.")
    elif result.found:
        print("Suggestions are ranked by spills, scratch and occupancy, and were not timed.")
        print("They go into a settings file, which 'wavetool tune' can write.")
    elif result.searched > result.unfinished:
        print("No setting that we tried lowers spills or scratch, or raises occupancy.")
    if result.unfinished:
        print(f"The time ran out with {result.unfinished} kernels to try. Run it again to go on.")
    return output.YES


def _print(known: Account, name: str) -> None:
    place = known.anatomy.place if known.anatomy else ""
    print(printable(f"{place or known.row.file}: {name} on {known.row.target}"))
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else 0
    for topic, lines in sentences.of(known).items():
        for number, line in enumerate(map(printable, lines)):
            label = f"  {'' if number else topic}".ljust(_INDENT)
            if width > 2 * _INDENT:
                print(textwrap.fill(label + line, width, subsequent_indent=" " * _INDENT))
            else:
                print(label + line)
    print()


def _as_json(known: Account) -> dict[str, object]:
    parts, model, budget = known.anatomy, known.model, known.budget
    step = model.next_step() if model else None
    return {
        **known.row.as_json(),
        "place": parts.place if parts else None,
        "next_step": {"occupancy": step.waves, **step.amounts} if step else None,
        "budget": budget._asdict() if budget else None,
        "scratch_slots": [slot._asdict() for slot in parts.slots] if parts else None,
        "calls": [call._asdict() for call in parts.calls] if parts else None,
        "lds_variables": [variable._asdict() for variable in parts.lds] if parts else None,
        "suggestion": known.advice.as_json() if known.advice else None,
        "sentences": {topic.lower(): lines for topic, lines in sentences.of(known).items()},
    }
