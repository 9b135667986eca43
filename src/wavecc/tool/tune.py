"""`wavetool tune`"""

import argparse
import os
import re
import statistics
from collections.abc import Mapping, Sequence

from wavecc.binary import printable
from wavecc.driver import side_builds
from wavecc.driver.side_builds import CompileCommand
from wavecc.errors import WaveccError
from wavecc.report import short_names
from wavecc.report.resources import LaunchShape, Row
from wavecc.settings import knobs
from wavecc.system import files
from wavecc.targets import local_gpus, target_id
from wavecc.tool import output, subjects, values
from wavecc.tuner import findings, timing
from wavecc.tuner.benchmark import Benchmark
from wavecc.tuner.candidates import Scope
from wavecc.tuner.session import SearchResult

_RUNS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --write FILE [OPTIONS] -- COMPILE_ARGUMENTS..."
    add = parser.add_argument
    add("--write", required=True, metavar="FILE", help="the settings file to make or add to")
    add("--measure", metavar="COMMAND", help="rank by this benchmark of the command's output")
    add("--runs", type=values.count, metavar="N", help=f"of the benchmark (default: {_RUNS})")
    add("--figure", metavar="REGEX", help="finds its result in its output (default: wall time)")
    add("--higher-is-better", action="store_true", help="as that figure is a rate")
    subjects.add_arguments(parser, "10m", "your word that no launch of these kernels is larger")


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    command = side_builds.read(arguments.arguments, environ, "tune")
    if not command.asked.platform.uses_rocm:
        raise WaveccError("'wavetool tune' works for HIP, and not for CUDA")
    benchmark, settings = _benchmark(arguments, command), _settings(arguments.write, command)
    scope = Scope(LaunchShape(arguments.block_size), by_timing=benchmark is not None)
    with subjects.session(command, settings, scope.launch) as session:
        chosen = subjects.chosen([*session.rows.values()], arguments)
        chosen = _of_one_target(chosen) if benchmark else chosen
        result = session.search(chosen, scope, arguments.budget, benchmark)
    for warning in result.disqualified:
        output.warn(warning)
    _write(arguments.write, settings, result)
    if arguments.json:
        output.print_json(_as_json(arguments.write, result, len(chosen), benchmark))
    else:
        short = short_names.of(row.name for row in session.rows.values())
        _print_gains(result, short, benchmark)
        _print(arguments.write, result, len(chosen), benchmark, session.builder.is_resumable)
    return output.YES


def _benchmark(arguments: argparse.Namespace, command: CompileCommand) -> Benchmark | None:
    if arguments.measure is None:
        if arguments.runs or arguments.figure is not None or arguments.higher_is_better:
            raise WaveccError("--runs, --figure and --higher-is-better need --measure")
        return None
    if not arguments.measure.strip():
        raise WaveccError("the command of --measure is empty")
    if command.asked.output in (None, "-"):
        raise WaveccError("with --measure, the compile arguments must name their output with -o")
    if (runs := arguments.runs or _RUNS) < timing.LEAST_RUNS:
        raise WaveccError(f"with under {timing.LEAST_RUNS} runs, no gain can be told from noise")
    if arguments.higher_is_better and not arguments.figure:
        raise WaveccError("--higher-is-better needs --figure")
    try:
        pattern = re.compile(arguments.figure, re.MULTILINE) if arguments.figure else None
    except re.error as error:
        raise WaveccError(f"--figure is not a regular expression: {error}") from None
    return Benchmark(arguments.measure, runs, pattern, arguments.higher_is_better)


def _settings(path: str, command: CompileCommand) -> bytes:
    """All that could keep us from writing is found out now, and not after the search."""
    named, real = subjects.settings_path(command), os.path.realpath(path)
    if named is not None and os.path.realpath(named) != real:
        raise WaveccError(
            f"a build reads one settings file, and the compile arguments name {named}",
            "give that one to --write, or leave --gpu-settings out",
        )
    if path in ("", "-") or (os.path.exists(path) and not os.path.isfile(path)):
        raise WaveccError(f"--write needs the name of a regular file, not '{path}'")
    if real == os.path.realpath(command.asked.output or "-"):
        raise WaveccError(f"{path} is also the output of the compile")
    if not os.path.isdir(folder := os.path.dirname(real)) or not os.access(folder, os.W_OK):
        raise WaveccError(f"cannot write {path}, as its folder is missing or read-only")
    return subjects.extensible(path) if os.path.exists(path) else b""


def _of_one_target(rows: Sequence[Row]) -> list[Row]:
    """A benchmark runs the code of one, so any gain for another would be noise."""
    if len({row.target for row in rows}) > 1:
        present = map(target_id.recognise, local_gpus.processor_names())
        rows = subjects.for_targets(rows, [target for target in present if target]) or rows
    if len(targets := sorted({row.target for row in rows})) > 1:
        raise WaveccError(f"say with --target which of {', '.join(targets)} the benchmark runs")
    return list(rows)


def _write(path: str, settings: bytes, result: SearchResult) -> None:
    now = subjects.extensible(path) if os.path.exists(path) else None
    if now is not None and now != settings:
        output.warn(f"{path} changed during the search, so a build may give other figures")
    if result.found or now is None:  # a build that names the file needs it, even with no entry
        text = findings.appended(now or b"", result.found)
        files.rewrite(path, text or findings.HEAD.encode())


def _as_json(path: str, result: SearchResult, kernels: int, benchmark: Benchmark | None) -> object:
    return {
        "file": path,
        "ranked_by": "timings" if benchmark else "resources",
        "kernels": kernels,
        "unfinished": result.unfinished,
        "trials": len(result.costs),
        "trials_cached": result.recalled,
        "trial_seconds": [round(cost, 3) for cost in result.costs],
        "improved": [gain.as_json() for gain in result.found],
        "with_block_size": [gain.as_json() for gain in result.with_block_size],
    }


def _print_gains(
    result: SearchResult, short: Mapping[str, str], benchmark: Benchmark | None
) -> None:
    rows = [
        (
            gain.before.target,
            ", ".join(gain.lines),
            "; ".join((*(gain.evidence.values() if benchmark else ()), gain.difference)),
            short[gain.before.name],
        )
        for gain in result.found
    ]
    if rows:
        output.print_table(("Target", "Settings", "Before -> after", "Kernel"), rows)
    for hint in result.with_block_size:
        threads, row = hint.settings[knobs.BOUND], hint.before
        print(
            f"If no launch of {printable(short[row.name])} has over {threads} threads, "
            f"--block-size={threads} does better on {row.target}: {hint.difference}."
        )


def _print(
    path: str, result: SearchResult, kernels: int, benchmark: Benchmark | None, is_resumable: bool
) -> None:
    rows = result.found
    mean = f", at {statistics.mean(result.costs):.2f} s of CPU each" if result.costs else ""
    print(
        f"{len(rows)} of {kernels} kernels improved. {len(result.costs)} trials were "
        f"compiled{mean}, and {result.recalled} were in the cache."
    )
    if not benchmark:
        print("They are ranked by spills, scratch and occupancy. These are not timings: a kernel")
        print("that spills can be the faster one. --measure ranks by your own benchmark.")
    if result.unfinished:
        cure = "Run it again to go on" if is_resumable else "With the cache off, raise --budget"
        print(f"The time ran out with {result.unfinished} kernels to go. {cure}.")
    print(f"Build with --gpu-settings={path}." if rows else f"Nothing was added to {path}.")
