"""`install_browser.py FOLDER` makes FOLDER/run start a Chromium: one on PATH, or else Debian's."""

import os
import platform
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from wavecc.toolchain.setup import debian, supply

NAMES = ("chromium-headless-shell", "chromium", "google-chrome")
# This command of apt's lists the package, and those that it needs and this machine lacks.
WITH_NEEDS = ("install", "--print-uris", "--no-install-recommends", "--yes", NAMES[0])
WITH_NEEDS += ("--option=Dir::State::Status=/var/lib/dpkg/status",)
UNPACKED = """here=$(dirname "$0")
export LD_LIBRARY_PATH="$here/lib/x86_64-linux-gnu:$here/lib/x86_64-linux-gnu/pulseaudio"
exec "$here/lib/chromium/chromium-headless-shell" "$@"
"""

if __name__ == "__main__":
    folder, system = Path(sys.argv[1]).absolute(), platform.freedesktop_os_release()
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        tree = Path(work, "tree/usr")
        tree.mkdir(parents=True)
        if found := next(filter(None, map(shutil.which, NAMES)), None):
            script = f'exec {shlex.quote(found)} "$@"\n'
        elif system["ID"] == "debian":
            script, suite = UNPACKED, system.get("VERSION_CODENAME", debian.SUITE)
            for package in debian.listed_by_apt("", WITH_NEEDS, None, f"{work}/apt", suite):
                debian.extract(supply.download(package, work), f"{work}/tree")
        else:
            sys.exit(f"error: the tests need one of {', '.join(NAMES)} on PATH")
        (tree / "run").write_text(f"#!/bin/sh\n{script}")
        (tree / "run").chmod(0o755)
        os.rename(tree, folder)
