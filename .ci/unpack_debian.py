"""`unpack_debian.py FOLDER SUITE PACKAGE...` unpacks Debian's packages, without root."""

import os
import sys
import tempfile

from wavecc.toolchain.setup import debian, supply

if __name__ == "__main__":
    folder, suite, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory(dir=os.path.dirname(os.path.abspath(folder))) as work:
        for each in debian.select("", names, None, f"{work}/apt", suite):
            debian.extract(supply.download(each, work), f"{work}/tree")
        os.rename(f"{work}/tree/usr", folder)
