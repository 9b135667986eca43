"""Install clang-format into a folder. Its output changes with its version, so that is fixed."""

import os
import sys
import tempfile

from wavecc.toolchain.setup.conda import Channels

if __name__ == "__main__":
    folder = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as downloads:
        channels = Channels(["conda-forge"], downloads)
        channels.install(channels.solve(["clang-format 22.*"]), folder, folder)
