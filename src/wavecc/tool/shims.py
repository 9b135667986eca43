"""`wavetool shims`"""

import argparse
import os
import shlex
from collections.abc import Mapping

from wavecc import own_programs
from wavecc.errors import WaveccError
from wavecc.planner.sdk_compiler import SHIM
from wavecc.system import files
from wavecc.tool import output
from wavecc.toolchain import folders

_PROGRAMS = {"hipcc": "wavecc", "hipconfig": "hipconfig"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="it is made if it is not there")
    parser.add_argument("--force", action="store_true", help="replace other programs so named")
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, _: Mapping[str, str]) -> int:
    if not arguments.folder:
        raise WaveccError("the name of the folder is empty")
    folder = folders.typed_path(arguments.folder)
    paths = {name: os.path.join(folder, name) for name in _PROGRAMS}
    for path in filter(os.path.lexists, paths.values()):
        is_shim = os.path.isfile(path) and files.read(path).startswith(SHIM)
        if not is_shim and not arguments.force:
            raise WaveccError(f"{path} is there already, and is no shim", "--force replaces it")
    os.makedirs(folder, exist_ok=True)
    for name, path in paths.items():
        command = shlex.join(own_programs.command(_PROGRAMS[name]))
        files.publish(path, SHIM + os.fsencode(f'exec {command} "$@"\n'), 0o777)
    if arguments.json:
        output.print_json({"files": [*paths.values()]})
        return output.YES
    print(f"Wrote {' and '.join(paths)} in {folder}.")
    print("PyTorch looks for the SDK above hipcc, so set ROCM_HOME if you put this folder on PATH.")
    return output.YES
