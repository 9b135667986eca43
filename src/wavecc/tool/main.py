"""The executable `wavetool`."""

import io
import os
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from wavecc.errors import WaveccError
from wavecc.system import supervisor
from wavecc.tool import commands, output
from wavecc.tool.output import BAD_INPUT


def main() -> NoReturn:
    supervisor.supervise(lambda: run(sys.argv[1:], os.environ))


def run(argv: Sequence[str], environ: Mapping[str, str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names need not suit the locale
    try:
        arguments = commands.parsers(argv[:1])[0].parse_args(argv or ["--help"])
        return int(arguments.run(arguments, environ))
    except SystemExit as ended:  # how argparse ends
        return BAD_INPUT if ended.code or not argv else 0
    except BrokenPipeError:
        raise
    except (WaveccError, OSError) as error:
        output.say(error)
        return BAD_INPUT
