#!python
"""This script starts one of our programs where the user's modules cannot pass for Python's or ours.

It is installed as `wavecc-python`, which `bin/wavecc` runs. It may import only `os` and `sys`,
which the interpreter has loaded already.
"""

import os
import sys


def _main() -> None:
    if not sys.flags.safe_path:
        del sys.path[0]  # it is this script's folder
    for name in ("PYTHONPATH", "PYTHONHOME"):
        if f"WAVECC_USER_{name}" in os.environ:
            os.environ[name] = os.environ.pop(f"WAVECC_USER_{name}")
    _admit_installations(os.environ.get("PYTHONPATH", ""))
    if len(sys.argv) < 2:
        sys.exit("wavecc-python: error: this is a part of wavecc, wavec++ and wavetool; run those")
    from wavecc import entry

    entry.run(sys.argv.pop(1))


def _admit_installations(search_path: str) -> None:
    """With `pip install --target` or Spack, only PYTHONPATH leads to us or to what we need."""
    for folder in filter(os.path.isdir, search_path.split(os.pathsep)):
        if os.path.isfile(f"{folder}/wavecc/launcher.py"):
            sys.path.insert(0, os.path.abspath(folder))
            __import__("wavecc")
            del sys.path[0]
        if _holds_distributions(folder):
            sys.path.append(os.path.abspath(folder))


def _holds_distributions(folder: str) -> bool:
    try:
        return any(name.endswith(".dist-info") for name in os.listdir(folder))
    except OSError:
        return False


if __name__ == "__main__":
    _main()
