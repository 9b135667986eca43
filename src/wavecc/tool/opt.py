"""`wavetool opt`"""

import argparse
import sys
from collections.abc import Mapping
from functools import partial

from wavecc.backend import pass_table, single_pass
from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.passes import Decision
from wavecc.system import files, process
from wavecc.system.pool import Pool
from wavecc.targets import target_id
from wavecc.tool import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    ours = (f"{name}{{{';'.join(options)}}}" for name, options in pass_table.OFFERED.items())
    parser.epilog = f"Our passes, with their options: {', '.join(ours)}. Any other is LLVM's."
    parser.add_argument(
        "file", metavar="FILE", help="LLVM IR as text or bitcode, or - for standard input"
    )
    parser.add_argument(
        "-p",
        "--passes",
        required=True,
        metavar="PIPELINE",
        help="such as 'launch-bounds{max=256},inline{threshold=400;multiplier=7}'",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="bitcode if it ends in .bc (default: print the text)"
    )
    parser.add_argument("--target", metavar="ID", help="the processor (default: the IR's own)")
    output.add_json_option(parser, "the decisions as JSON, and not the IR")


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    steps = single_pass.parse(arguments.passes)
    cpu = arguments.target and target_id.parse_name(arguments.target, "--target").processor.name
    libllvm = toolchain_choice.for_tool(environ, "'wavetool opt'").llvm.libllvm
    data = sys.stdin.buffer.read() if arguments.file == "-" else files.read(arguments.file)
    data = data.removeprefix(b"\xef\xbb\xbf")
    wants_text = not (arguments.output or "").lower().endswith(".bc")
    decisions: list[Decision] = []
    with Pool(1) as pool:  # LLVM's options outlive a step, so each has its own worker
        for number, step in enumerate(steps, 1):
            as_text = wants_text and number == len(steps)
            work = partial(single_pass.run, libllvm, arguments.file, data, step, cpu, as_text)
            done, result = pool.complete(pool.call(work))
            process.show(done.stderr)
            if not isinstance(result, single_pass.PassOutput):
                raise result or WaveccError(f"LLVM crashed in '{step.name}' ({done.describe()})")
            data, decisions = result.data, decisions + result.decisions
    if arguments.output or not arguments.json:
        files.publish(arguments.output or "-", data)
    if arguments.json:
        output.print_json_rows("decisions", map(_row, decisions), {})
    else:
        process.show("".join(f"{decision.step}: {decision}\n" for decision in decisions))
    return output.YES


def _row(decision: Decision) -> dict[str, object]:
    step, subject, applied, reason, _ = decision
    return {"pass": step, "subject": subject, "applied": applied, "reason": reason}
