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
from wavecc.report import names, short_names
from wavecc.request.options import Kind
from wavecc.tool import output
from wavecc.toolchain import llvm_install
from wavecc.toolchain.llvm_install import Llvm


class _Result(NamedTuple):
    source: str
    objects: Objects
    verdicts: list[SymbolVerdict]
    gaps: list[SymbolVerdict]  # what could not be compared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--against COMPILER [--all]] [--json] -- COMPILE_ARGUMENTS..."
    parser.add_argument(
        "--against",
        metavar="COMPILER",
        help="a compiler that takes clang's flags, with any of its own (default: plain clang)",
    )
    parser.add_argument(
        "--all",
        action="store_true",
        help="with --against, also compare the host's code and the debug information",
    )
    output.add_json_option(parser)
    parser.add_argument(
        "arguments", nargs="+", metavar="COMPILE_ARGUMENTS", help="what you would give to wavecc"
    )


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    other = _command(arguments.against) if arguments.against is not None else None
    command = side_builds.read(arguments.arguments, environ, "compare", needs_library=False)
    if command.asked.is_relocatable:
        raise WaveccError("with -fgpu-rdc there is no machine code to compare until the link")
    for warning in command.whole().warnings:
        output.warn(warning)
    pairing = twin_build.Pairing(command, other or (command.toolchain.llvm.clang,), output.say)
    # Another release of clang hardly ever gives the same host code, or names itself alike.
    is_thorough = other is None or arguments.all
    results, readers = [], command.toolchain.llvm
    if not readers.libllvm:  # it may lack the tools, or have older ones than we have tried
        others = llvm_install.candidates({**environ, llvm_install.NAMED: ""}, None)[0]
        readers = next(iter(others), readers)
    for source in command.sources:
        objects = pairing.build(source)
        verdicts = _verdicts(objects, readers, is_thorough)
        if all(verdict.not_compared for verdict in verdicts) and verdicts:
            raise WaveccError(f"cannot compare {source.path}: {verdicts[0].not_compared}")
        if is_thorough and command.asked.turns_on(Kind.HOST_LTO):
            why = "with -flto it is bitcode, so the code that it gives without was compared"
            verdicts.append(SymbolVerdict(comparison.HOST, comparison.HOST_OBJECT, "", (), why))
        compared = [verdict for verdict in verdicts if not verdict.not_compared]
        gaps = [verdict for verdict in verdicts if verdict.not_compared]
        results.append(_Result(source.path, objects, compared, gaps))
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


def _verdicts(objects: Objects, llvm: Llvm, is_thorough: bool) -> list[SymbolVerdict]:
    if objects.ours is None or objects.theirs is None:
        who = "wavecc" if objects.ours is None else "the other compiler"
        return [SymbolVerdict("", comparison.CODE_OBJECT, "", (f"{who} fails to compile it",))]
    if not is_thorough:
        return comparison.compare_device_code(objects.ours, objects.theirs)
    dwos = objects.our_dwos, objects.their_dwos
    return comparison.compare(objects.ours, objects.theirs, *dwos, llvm)


def _as_json(result: _Result, readable: Mapping[str, str]) -> dict[str, object]:
    rows = [
        {
            "name": readable[symbol],
            "target": target,
            "kind": kind,
            "symbol": symbol,
            "differences": differences,
            "same": not differences,
        }
        for target, kind, symbol, differences, _ in result.verdicts
    ]
    return {
        "source": result.source,
        "identical": result.objects.ours == result.objects.theirs,
        "plain_clang": result.objects.by_plain_clang,
        "precompiled_headers": result.objects.headers,
        "kernels": [row for row in rows if row["kind"] == comparison.KERNEL],
        "others": [row for row in rows if row["kind"] != comparison.KERNEL],
        "not_compared": [
            {"target": gap.target, "kind": gap.kind, "reason": gap.not_compared}
            for gap in result.gaps
        ],
    }


def _print(result: _Result, readable: Mapping[str, str], other: str) -> None:
    kernels = [verdict for verdict in result.verdicts if verdict.kind == comparison.KERNEL]
    others = [verdict for verdict in result.verdicts if verdict.kind != comparison.KERNEL]
    others = [verdict for verdict in others if verdict.differences]
    rows, short = [], short_names.of(readable[kernel.symbol] for kernel in kernels)
    for target, kind, symbol, differences, _ in (*kernels, *others):
        name = (
            short[readable[symbol]] if kind == comparison.KERNEL else f"{kind} {readable[symbol]}"
        )
        rows.append((target, "DIFFERS" if differences else "same", name, "; ".join(differences)))
    differing = sum(bool(kernel.differences) for kernel in kernels)
    if rows:
        detail = "wavecc's against the other's" if differing or others else ""
        output.print_table(("Target", "Verdict", "Kernel", detail), rows)
    for target, reason in result.objects.by_plain_clang.items():
        print(f"note: wavecc left {target} to plain clang: {reason}")
    for gap in result.gaps:
        print(f"note: not compared, {gap.target} {gap.kind}: {gap.not_compared}")
    summary = f"{len(kernels) - differing} of {len(kernels)} kernels are the same as from {other}"
    if others:
        summary += f", and {len(others)} other parts differ"
    elif result.objects.ours == result.objects.theirs:
        summary += "; the two objects are equal byte for byte"
    elif any(verdict.kind == comparison.HOST_OBJECT for verdict in result.verdicts):
        summary += ", and so is all else that was compared"
    print(f"{result.source}: {summary}")
