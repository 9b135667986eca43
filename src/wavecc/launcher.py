#!python
"""This script starts one of our programs where the user's modules cannot pass for Python's or ours.

It is installed as `wavecc-python`, which `bin/wavecc` runs. It may import only `os` and `sys`,
which the interpreter has loaded already.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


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
        path = os.path.abspath(folder)
        if path not in sys.path and (records := _records_in(path)):
            sys.path_importer_cache[path] = _InstalledModules(path, records)
            sys.path.append(path)


def _records_in(folder: str) -> list[str]:
    """Each distribution that is installed there lists its files in one of these."""
    try:
        return [f"{folder}/{x}/RECORD" for x in os.listdir(folder) if x.endswith(".dist-info")]
    except OSError:
        return []


class _InstalledModules:
    """It finds only the modules that an installer put into a folder, and none of Python's names.

    Libraries probe for modules that may be absent, and a project may have a file of such a name.
    """

    def __init__(self, folder: str, records: list[str]) -> None:
        self._finder = sys.path_hooks[-1](folder)
        self._records = records

    def find_spec(self, name: str, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        if name in sys.stdlib_module_names:
            return None
        spec = self._finder.find_spec(name, target)
        if spec and any(_lists_module(record, name) for record in self._records):
            return spec
        return None


def _lists_module(record: str, name: str) -> bool:
    try:
        with open(record, errors="replace") as file:
            return any(line.startswith((f"{name}/", f"{name}.")) for line in file)
    except OSError:
        return False


if __name__ == "__main__":
    _main()
