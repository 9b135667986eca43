"""Telling what `setup` installed from what the user put there, which must outlast a new install."""

import glob
import json
import os
import shutil
from collections.abc import Iterator, Sequence

from wavecc.errors import WaveccError
from wavecc.toolchain import manifest
from wavecc.toolchain.folders import Home


def require_replaceable(home: Home) -> None:
    """WAVECC_HOME may name a folder in which `toolchain` is something else of the user's."""
    if not os.path.lexists(home.toolchain):
        return
    if os.path.islink(home.toolchain):
        raise WaveccError(
            f"{home.toolchain} is a link, which 'wavetool setup' does not replace",
            "remove the link, or set WAVECC_HOME to another folder",
        )
    if os.path.isdir(home.toolchain) and not os.listdir(home.toolchain):
        return
    if not manifest.load(home) and not has_lost_its_manifest(home):
        raise WaveccError(
            f"{home.toolchain} is there already, and 'wavetool setup' did not make it",
            "move it away, or set WAVECC_HOME to another folder",
        )


def has_lost_its_manifest(home: Home) -> bool:
    """Such a toolchain is ours, but nothing says which of its files are."""
    parts = (f"{home.packages}/conda-meta", f"{home.sdk}/amdgcn/bitcode")
    return all(map(os.path.isdir, parts)) and not manifest.load(home)


def foreign_files(home: Home) -> list[str]:
    """The result names the files, links and empty folders that `setup` did not install.

    The names are paths in the toolchain.
    """
    record = manifest.load(home)
    if not record:
        return []
    roots = (home.packages, home.newer_llvm, home.sdk, home.cuda)
    parts = tuple(f"{folder}/" for folder in roots)
    installed_links = _installed_links(home)
    names = []
    for path in _leaves(home.toolchain):
        name = os.path.relpath(path, home.toolchain)
        is_recorded = name in record.sizes or path in installed_links
        is_ours = path.startswith(parts) and is_recorded
        if not is_ours and path != home.manifest:
            names.append(name)
    return names


def copy_ours(home: Home, staged: Home) -> None:
    foreign = {os.path.join(home.toolchain, name) for name in foreign_files(home)}
    shutil.copytree(
        home.toolchain,
        staged.toolchain,
        symlinks=True,
        ignore=lambda folder, names: {name for name in names if f"{folder}/{name}" in foreign},
        copy_function=_link_or_copy,
        dirs_exist_ok=True,
    )


def carry_over(names: Sequence[str], source: str, destination: str) -> list[str]:
    """Give `destination` these files too. Returns those whose places are taken there."""
    displaced = []
    for name in names:
        original, path = os.path.join(source, name), os.path.join(destination, name)
        is_folder = os.path.isdir(original) and not os.path.islink(original)
        try:
            os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            displaced.append(name)
            continue
        if is_folder:
            continue
        if os.path.lexists(path):
            displaced.append(name)
        else:
            _link_or_copy(original, path)
    return displaced


def _leaves(root: str) -> Iterator[str]:
    """Yields the files, links and empty folders below `root`.

    A folder that cannot be read is an error, as it may hold the user's files.
    """
    for entry in list(os.scandir(root)):
        if entry.is_dir(follow_symlinks=False) and os.listdir(entry.path):
            yield from _leaves(entry.path)
        else:
            yield entry.path


def _installed_links(home: Home) -> set[str]:
    """The manifest lists no links to folders. Each came with a conda package, or is CUDA's."""
    paths = [f"{home.cuda}/lib64"]
    for root in (home.packages, home.newer_llvm):
        for record in glob.glob(f"{glob.escape(root)}/conda-meta/*.json"):
            try:
                with open(record, "rb") as file:
                    paths += [f"{root}/{name}" for name in json.load(file)["files"]]
            except (OSError, ValueError, TypeError, KeyError, RecursionError):
                continue  # its links then count as the user's, and are kept
    return set(filter(os.path.islink, paths))


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, destination, follow_symlinks=False)
