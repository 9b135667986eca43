"""How the result of a compile differs from plain clang's."""

import difflib
import re
from typing import NamedTuple

from differential import diagnostics, host_code
from wavecc.compare import comparison as device_code

VERDICT, DIAGNOSTICS, INSTRUCTIONS = "verdict", "diagnostics", "instructions"
DEPENDENCIES, OUTPUT = "dependencies", "simulated output"


class Result(NamedTuple):
    status: int
    stderr: str
    is_verbose: bool
    object: bytes | None
    depfile: str


def differences(work, program, clangs, ours):
    """Lines that show each, by what differs."""
    verdicts = [[f"status {x.status}, object: {x.object is not None}"] for x in (clangs, ours)]
    messages = [diagnostics.distinct(x.stderr, x.is_verbose) for x in (clangs, ours)]
    shown = {VERDICT: diff(*verdicts), DIAGNOSTICS: diff(*messages)}
    if clangs.object and ours.object:
        shown[INSTRUCTIONS] = _in_objects(work, clangs.object, ours.object)
        # clang lists only what the host's pass read.
        wanted = _listed(clangs.depfile) | program.read_by_device_only if clangs.depfile else ()
        shown[DEPENDENCIES] = diff(sorted(wanted), sorted(_listed(ours.depfile)))
    return {aspect: lines for aspect, lines in shown.items() if lines}


def diff(expected, actual):
    return [*difflib.unified_diff(expected, actual, "expected", "wavecc", n=1, lineterm="")]


def _in_objects(work, clangs, ours):
    if ours == clangs:
        return []
    (work / "clang.o").write_bytes(clangs)
    (work / "wavecc.o").write_bytes(ours)
    lines = [
        f"{verdict.target}, {verdict.symbol}: {', '.join(verdict.differences)}"
        for verdict in device_code.compare(ours, clangs)
        if verdict.differences and not _is_copy_of_callee(verdict)
    ]
    return lines + diff(host_code.describe(work, "clang.o"), host_code.describe(work, "wavecc.o"))


def _is_copy_of_callee(verdict):
    """Each unit may have its own."""
    return verdict.kind == device_code.FUNCTION and verdict.symbol.endswith("'")


def _listed(depfile):
    """With the targets, which end in a colon. Those of -MP are the files again."""
    first_rule = depfile.replace("\\\n", " ").partition("\n")[0]
    return set(re.findall(r"(?:\\.|\S)+", first_rule))
