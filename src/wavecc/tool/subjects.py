"""What `explain` and `tune` share: a compile command, and the choice among its kernels."""

import argparse
import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence

from wavecc.driver.side_builds import CompileCommand
from wavecc.errors import WaveccError
from wavecc.report import names
from wavecc.report.resources import Launch, Row
from wavecc.request.options import Kind
from wavecc.settings import settings_file
from wavecc.system import files, process
from wavecc.targets import target_id
from wavecc.targets.target_id import TargetId
from wavecc.tool import inputs, output, values
from wavecc.tuner.builds import Builder, BuildFailed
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
    """That of `--gpu-settings`."""
    named = [each for each in command.asked.arguments if each.kind is Kind.SETTINGS_FILE]
    if any(each.scope.lower() not in ("", "device", "amdgcn") for each in named):
        raise WaveccError("--gpu-settings must be for all targets here; use 'target' in the file")
    return named[-1].value if named else None


def extensible(path: str) -> bytes:
    """A settings file that is sound, and to which entries can be added."""
    loaded = settings_file.load(path)
    settings_file.parse(path, loaded)
    try:
        settings_file.parse(path, loaded + b'\n[[kernel]]\nmatch = "*"\n')
    except WaveccError:
        message = f"no entry can be added to {path}, as it lists its own in one array"
        raise WaveccError(message, "begin each with a line [[kernel]]") from None
    return loaded


@contextlib.contextmanager
def session(
    command: CompileCommand, settings: bytes, block_size: int | None, environ: Mapping[str, str]
) -> Iterator[Session]:
    with files.scratch_folder(environ) as scratch:
        try:
            builder = Builder(command, Launch(block_size), scratch)
            for each in builder.asked.warnings:
                output.warn(each)
            if os.isatty(2):
                process.show(f"Building {', '.join(each.path for each in builder.sources)}\n")
            yield Session(builder, settings)
        except BuildFailed as failure:
            for said in failure.said:
                output.say(said)
            raise


def chosen(rows: Sequence[Row], arguments: argparse.Namespace) -> list[Row]:
    wanted = inputs.targets(arguments.target, "--target")
    if wanted and rows and not (for_targets(rows, wanted)):
        built = ", ".join(sorted({row.target for row in rows}))
        raise WaveccError(f"--target names none of the command's targets, which are {built}")
    found = for_targets(rows, wanted) if wanted else rows
    found = [row for row in found if names.matches(row.symbol, row.name, arguments.kernel)]
    if rows and not found:
        raise WaveccError("--kernel matches no kernel; 'wavetool report' lists them")
    return found


def for_targets(rows: Sequence[Row], wanted: Sequence[TargetId]) -> list[Row]:
    built = {name: target_id.recognise(name) for name in {row.target for row in rows}}
    taken = {
        name
        for name, each in built.items()
        if each and any(x.covers(each) or each.covers(x) for x in wanted)
    }
    return [row for row in rows if row.target in taken]
