"""`wavetool shims`"""

import argparse
import os
import shlex
import sys
from collections.abc import Mapping

from wavecc.driver.sdk_compiler import SHIM
from wavecc.errors import WaveccError
from wavecc.execute import files
from wavecc.tool import output
from wavecc.tool.output import YES
from wavecc.toolchain import folders

_CALLS = {
    "hipcc": "from wavecc.entry import wavecc; wavecc()",
    "hipconfig": "from wavecc.tool.hipconfig import main; main()",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="it is made if it is not there")
    parser.add_argument("--force", action="store_true", help="replace other programs so named")
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, _: Mapping[str, str]) -> int:
    if not arguments.folder:
        raise WaveccError("the name of the folder is empty")
    folder = folders.typed_path(arguments.folder)
    paths = {name: os.path.join(folder, name) for name in _CALLS}
    for path in filter(os.path.lexists, paths.values()):
        is_shim = os.path.isfile(path) and files.read(path).startswith(SHIM)
        if not is_shim and not arguments.force:
            raise WaveccError(f"{path} is there already, and is no shim", "--force replaces it")
    os.makedirs(folder, exist_ok=True)
    for name, path in paths.items():
        # Under -P, no file in the build's folder can pass for a module.
        command = shlex.join((sys.executable, "-P", "-c", _CALLS[name]))
        files.publish(path, SHIM + os.fsencode(f'exec {command} "$@"\n'), 0o777)
    if arguments.json:
        output.print_json({"files": [*paths.values()]})
        return YES
    print(f"Wrote {' and '.join(paths)} in {folder}.")
    print("PyTorch looks for the SDK above hipcc, so set ROCM_HOME if you put this folder on PATH.")
    return YES
