"""wavecc keeps its toolchain and its cache in these folders."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Home(NamedTuple):
    """`wavetool setup` fills this folder."""

    root: str

    @property
    def toolchain(self) -> str:
        """It appears by one rename, so it is complete or absent."""
        return os.path.join(self.root, "toolchain")

    @property
    def manifest(self) -> str:
        return os.path.join(self.toolchain, "manifest.json")

    @property
    def packages(self) -> str:
        return os.path.join(self.toolchain, "packages")

    @property
    def newer_llvm(self) -> str:
        """It is there only if an SDK of the user's needs it."""
        return os.path.join(self.toolchain, "newer-llvm")

    @property
    def sdk(self) -> str:
        return os.path.join(self.toolchain, "sdk")

    @property
    def cuda(self) -> str:
        return os.path.join(self.toolchain, "cuda")


def home(environ: Mapping[str, str]) -> Home:
    return Home(_folder(environ, "WAVECC_HOME", "XDG_DATA_HOME", ".local/share"))


def cache(environ: Mapping[str, str]) -> str:
    return _folder(environ, "WAVECC_CACHE_DIR", "XDG_CACHE_HOME", ".cache")


def typed_path(text: str) -> str:
    """Returns a path from a variable or a `--flag=`, where the shell may have left a `~`."""
    return os.path.abspath(os.path.expanduser(text))


def newest_first(root: str, layout: str) -> list[str]:
    paths = glob.glob(os.path.join(glob.escape(root), layout))
    return sorted(paths, key=lambda path: [int(n) for n in re.findall(r"\d+", path)], reverse=True)


def of_pip(environ: Mapping[str, str], *layouts: str) -> Iterator[str]:
    """Returns folders of packages in the Python environments that are in use."""
    prefixes = (environ.get("VIRTUAL_ENV"), environ.get("CONDA_PREFIX"), sys.prefix)
    for environment in dict.fromkeys(filter(None, prefixes)):
        for layout in layouts:
            yield from newest_first(environment, f"lib/python3*/site-packages/{layout}")


def _folder(environ: Mapping[str, str], ours: str, xdg: str, usual: str) -> str:
    if environ.get(ours):
        return typed_path(environ[ours])
    base = environ.get(xdg) or os.path.join(environ.get("HOME") or "~", usual)
    return typed_path(os.path.join(base, "wavecc"))
