"""`install_program.py SPEC... FOLDER` installs packages of conda-forge into a folder of its own."""

import os
import sys
import tempfile

from wavecc.toolchain.setup.conda import Channels, install, pin

if __name__ == "__main__":
    folder = os.path.abspath(sys.argv[-1])
    with tempfile.TemporaryDirectory() as downloads:
        records = Channels(["conda-forge"], downloads).solve(sys.argv[1:-1])
        install([pin("", each) for each in records], folder, folder, downloads)
