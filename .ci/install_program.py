"""`install_program.py SPEC FOLDER` installs a package of conda-forge into a folder of its own."""

import os
import sys
import tempfile

from wavecc.toolchain.setup.conda import Channels

if __name__ == "__main__":
    folder = os.path.abspath(sys.argv[2])
    with tempfile.TemporaryDirectory() as downloads:
        channels = Channels(["conda-forge"], downloads)
        channels.install(channels.solve([sys.argv[1]]), folder, folder)
