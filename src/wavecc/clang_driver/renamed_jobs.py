"""One answer of clang's driver serves commands that differ only in the names of their two files.

A program that compiles kernels as it runs gives each a new name, and the driver takes a twentieth
of such a compile. So it is asked about stand-ins, which are then replaced.
"""

import os

from wavecc.clang_driver import clang_jobs
from wavecc.clang_driver.clang_jobs import Argv, JobListing
from wavecc.engine.core import Work
from wavecc.system import files

_SOURCE, _OUTPUT = "wavecc-source", "wavecc-output"
_SHAPES_OF_OUTPUT = ("-output={}", "{}-")  # for the bundler, and for -dumpdir


def recall(command: Argv, source: str, output: str, work: Work) -> JobListing | None:
    """Returns None if the driver makes anything of a name, but for those of temporary files."""
    if any(word.startswith("-fuse-cuid") for word in command):  # any other CUID is not its hash
        return None
    is_plain = not source.startswith("-") and os.path.isfile(source) and output != "-"
    if not is_plain or (command.count(source), command.count(output)) != (1, 1):
        return None
    scratch, name = work.engine.scratch, _SOURCE + os.path.splitext(source)[1]
    stand_ins = {source: f"{scratch}/{name}", output: f"{scratch}/{_OUTPUT}"}
    files.write(stand_ins[source], b"")
    asked = tuple(stand_ins.get(word, word) for word in command)
    listing = clang_jobs.recall(asked, [], work)
    real = {stand_in: path for path, stand_in in stand_ins.items()}
    real[name] = os.path.basename(source)
    for shape in _SHAPES_OF_OUTPUT:
        real[shape.format(stand_ins[output])] = shape.format(output)
    others = (word for job in listing.jobs for word in job if word not in real)
    rests = (word.replace(f"{scratch}/{_SOURCE}-", "") for word in others)
    if not listing.ok or listing.diagnostics or any(_SOURCE in x or _OUTPUT in x for x in rests):
        return None
    return listing._replace(jobs=tuple(tuple(real.get(x, x) for x in job) for job in listing.jobs))
