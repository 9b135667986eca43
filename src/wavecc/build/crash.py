"""Saving what it takes to repeat a crash inside LLVM, on any machine, and repeating it."""

import json
import os
import shlex
import sys

from wavecc import own_programs
from wavecc.backend import BackEndJob, pipeline
from wavecc.cache import results
from wavecc.engine.core import Work
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BUNDLE, Role
from wavecc.system import files
from wavecc.system.process import Exit


def save_back_end(parent: str, job: BackEndJob, done: Exit) -> str:
    """Saves a crash of our worker. Returns the script that replays it."""
    folder = _new_reproducer(parent, done)
    portable = job._replace(bitcode="input.bc", output="output.o")
    files.write(f"{folder}/input.bc", files.read(job.bitcode))
    files.write(f"{folder}/job.json", json.dumps(results.encode(portable), indent=2).encode())
    return _write_script(folder, own_programs.command("-m", __name__, "job.json"))


async def save_clang(parent: str, job: Cc1, done: Exit, work: Work) -> str:
    """Saves a crash of cc1, with all headers folded into the source. Returns the script."""
    folder = _new_reproducer(parent, done)
    job = job.without(Role.DEPFILE, BUNDLE)
    folding = ("-E", "-frewrite-includes", "-disable-pragma-debug-crash")
    folded = await work.run("reproducer", job.doing(*folding, output=f"{folder}/input.hip").argv)
    if folded.ok:
        job = job.without("-include", Role.SEARCH_PATH)._replace(source="input.hip")
        return _write_script(folder, job._replace(output="output.o").argv)
    return _write_script(folder, job._replace(output=f"{folder}/output.o").argv, os.getcwd())


def _new_reproducer(parent: str, done: Exit) -> str:
    os.makedirs(parent, exist_ok=True)
    folder = files.new_folder(parent, "wavecc-crash-", outlives_a_kill=True)
    files.write(f"{folder}/crash.log", os.fsencode(f"{done.stderr}{done.describe()}\n"))
    return folder


def _write_script(folder: str, argv: tuple[str, ...], run_in: str | None = None) -> str:
    place = shlex.quote(run_in) if run_in else '"$(dirname "$0")"'
    script = f"#!/bin/sh\ncd {place} && exec {shlex.join(argv)}\n"
    files.publish(f"{folder}/replay.sh", os.fsencode(script), mode=0o777)
    return f"{folder}/replay.sh"


if __name__ == "__main__":  # as a reproducer's script runs it
    print(pipeline.run(results.decode(json.loads(files.read(sys.argv[1])))))
