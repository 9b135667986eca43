"""`wavetool compare`"""

import argparse
import os
import shlex
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.compare import comparison, twin_build
from wavecc.compare.comparison import SymbolVerdict
from wavecc.compare.twin_build import Objects
from wavecc.driver import side_builds
from wavecc.errors import WaveccError
from wavecc.report import names
from wavecc.tool import output


class _Result(NamedTuple):
    source: str
    objects: Objects
    verdicts: list[SymbolVerdict]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--against COMPILER] [--json] -- COMPILE_ARGUMENTS..."
    parser.add_argument(
        "--against",
        metavar="COMPILER",
        help="a compiler that takes clang's flags, with any of its own (default: plain clang)",
    )
    output.add_json_option(parser)
    parser.add_argument(
        "arguments", nargs="+", metavar="COMPILE_ARGUMENTS", help="what you would give to wavecc"
    )


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    other = _command(arguments.against) if arguments.against is not None else None
    command = side_builds.read(arguments.arguments, environ, "compare")
    for warning in command.whole().warnings:
        output.warn(warning)
    pairing = twin_build.Pairing(command, other or (command.toolchain.llvm.clang,), output.say)
    results = []
    for source in command.sources:
        objects = pairing.build(source)
        results.append(_Result(source.path, objects, _verdicts(objects)))
    symbols = (verdict.symbol for result in results for verdict in result.verdicts)
    readable = names.readable(symbols, environ)
    same = not any(verdict.differences for result in results for verdict in result.verdicts)
    if arguments.json:
        files = [_as_json(result, readable) for result in results]
        output.print_json({"same": same, "against": list(pairing.other), "files": files})
    else:
        for result in results:
            _print(result, readable, shlex.join(pairing.other))
    return output.YES if same else output.NO


def _command(text: str) -> tuple[str, ...]:
    try:
        words = [text] if os.path.isfile(text) else shlex.split(text)
    except ValueError as error:
        raise WaveccError(f"cannot read the command '{text}' of --against: {error}") from None
    if not words or not shutil.which(program := os.path.expanduser(words[0])):
        raise WaveccError(f"--against names '{text}', which is no program that can be run")
    return (program, *words[1:])


def _verdicts(objects: Objects) -> list[SymbolVerdict]:
    if objects.ours is None or objects.theirs is None:
        who = "wavecc" if objects.ours is None else "the other compiler"
        return [SymbolVerdict("", comparison.CODE_OBJECT, "", (f"{who} fails to compile it",))]
    return comparison.compare(objects.ours, objects.theirs)


def _as_json(result: _Result, readable: Mapping[str, str]) -> dict[str, object]:
    rows = [
        {"name": readable[verdict.symbol], **verdict._asdict(), "same": not verdict.differences}
        for verdict in result.verdicts
    ]
    return {
        "source": result.source,
        "identical": result.objects.ours == result.objects.theirs,
        "plain_clang": result.objects.by_plain_clang,
        "precompiled_headers": result.objects.headers,
        "kernels": [row for row in rows if row["kind"] == comparison.KERNEL],
        "others": [row for row in rows if row["kind"] != comparison.KERNEL],
    }


def _print(result: _Result, readable: Mapping[str, str], other: str) -> None:
    kernels = [verdict for verdict in result.verdicts if verdict.kind == comparison.KERNEL]
    others = [verdict for verdict in result.verdicts if verdict.kind != comparison.KERNEL]
    others = [verdict for verdict in others if verdict.differences]
    rows = []
    for target, kind, symbol, differences in (*kernels, *others):
        name = readable[symbol] if kind == comparison.KERNEL else f"{kind} {readable[symbol]}"
        rows.append((target, "DIFFERS" if differences else "same", name, "; ".join(differences)))
    differing = sum(bool(kernel.differences) for kernel in kernels)
    if rows:
        detail = "wavecc's against the other's" if differing or others else ""
        output.print_table(("Target", "Verdict", "Kernel", detail), rows)
    for target, reason in result.objects.by_plain_clang.items():
        print(f"note: wavecc left {target} to plain clang: {reason}")
    summary = f"{len(kernels) - differing} of {len(kernels)} kernels are the same as from {other}"
    if others:
        summary += f", and {len(others)} other parts differ"
    elif result.objects.ours == result.objects.theirs:
        summary += "; the two objects are equal byte for byte"
    print(f"{result.source}: {summary}")
