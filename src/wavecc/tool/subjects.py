"""What `explain` and `tune` share: a compile command, and the choice among its kernels."""

import argparse
import contextlib
import os
from collections.abc import Iterator, Sequence

from wavecc.driver.side_builds import CompileCommand
from wavecc.errors import WaveccError
from wavecc.report.choice import Choice
from wavecc.report.resources import LaunchShape, Row
from wavecc.request.options import Kind
from wavecc.settings import settings_file
from wavecc.system import files, process
from wavecc.targets import target_id
from wavecc.targets.target_id import TargetId
from wavecc.tool import inputs, output, values
from wavecc.tuner.builds import BuildFailed, SideBuilder
from wavecc.tuner.session import Session


def add_arguments(parser: argparse.ArgumentParser, budget: str, block_size: str) -> None:
    add = parser.add_argument
    add("--kernel", action="append", metavar="GLOB", help="only these, by name or symbol")
    add("--target", action="append", metavar="IDS", help="only these of the command's targets")
    add("--block-size", type=values.threads, metavar="N", help=block_size)
    add(
        "--budget",
        type=values.seconds,
        default=values.seconds(budget),
        metavar="TIME",
        help=f"for trying settings (default: {budget})",
    )
    output.add_json_option(parser)
    add("arguments", nargs="+", metavar="COMPILE_ARGUMENTS", help="what you would give to wavecc")


def settings_path(command: CompileCommand) -> str | None:
    """Returns the file that `--gpu-settings` names."""
    named = [given for given in command.asked.arguments if given.kind is Kind.SETTINGS_FILE]
    if any(argument.scope.lower() not in ("", "device", "amdgcn") for argument in named):
        raise WaveccError("--gpu-settings must be for all targets here; use 'target' in the file")
    return named[-1].value if named else None


def extensible(path: str) -> bytes:
    """Returns the bytes of a settings file, which must be sound and able to take more entries."""
    loaded = settings_file.load(path)
    settings_file.parse(path, loaded)
    try:
        settings_file.parse(path, loaded + b'\n[[kernel]]\nmatch = "*"\n')
    except WaveccError:
        message = f"no entry can be added to {path}, as it lists its own in one array"
        raise WaveccError(message, "begin each with a line [[kernel]]") from None
    return loaded


@contextlib.contextmanager
def session(command: CompileCommand, settings: bytes, launch: LaunchShape) -> Iterator[Session]:
    with files.scratch_folder(command.environ) as scratch, showing_failure():
        builder = SideBuilder(command, launch, scratch)
        for warning in builder.asked.warnings:
            output.warn(warning)
        if os.isatty(2):
            process.show(f"Building {', '.join(source.path for source in builder.sources)}\n")
        yield Session(builder, settings)


@contextlib.contextmanager
def showing_failure() -> Iterator[None]:
    try:
        yield
    except BuildFailed as failure:
        for said in failure.said:
            output.say(said)
        raise


def chosen(rows: Sequence[Row], arguments: argparse.Namespace) -> list[Row]:
    wanted = inputs.targets(arguments.target, "--target")
    kept = for_targets(rows, wanted) if wanted else rows
    if rows and not kept:
        built = ", ".join(sorted({row.target for row in rows}))
        raise WaveccError(f"--target names none of the command's targets, which are {built}")
    choice = Choice(arguments.kernel, (row.name for row in rows))
    kept = [row for row in kept if choice.has(row.symbol, row.name)]
    if rows and not kept:
        raise WaveccError("--kernel matches no kernel; 'wavetool report' lists them")
    return kept


def for_targets(rows: Sequence[Row], wanted: Sequence[TargetId]) -> list[Row]:
    def is_wanted(name: str) -> bool:
        built = target_id.of_nvidia(name) or target_id.recognise(name)
        return built is not None and any(t.covers(built) or built.covers(t) for t in wanted)

    taken = set(filter(is_wanted, {row.target for row in rows}))
    return [row for row in rows if row.target in taken]
