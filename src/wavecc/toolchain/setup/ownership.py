"""Telling what `setup` installed from what the user put there, which must outlast a new install."""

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
    """The result names the files that `setup` did not install, by their paths in the toolchain."""
    record = manifest.load(home)
    if not record:
        return []
    parts = tuple(f"{folder}/" for folder in (home.packages, home.sdk, home.cuda))
    names = []
    for path in _files_and_links(home.toolchain):
        name = os.path.relpath(path, home.toolchain)
        is_ours = path.startswith(parts) and (name in record.sizes or _is_alias(path, home))
        if not is_ours and name != manifest.NAME:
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
        path = os.path.join(destination, name)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            displaced.append(name)
            continue
        if os.path.lexists(path):
            displaced.append(name)
        else:
            _link_or_copy(os.path.join(source, name), path)
    return displaced


def _files_and_links(root: str) -> Iterator[str]:
    """A folder that cannot be read is an error, as it may hold the user's files."""
    for entry in list(os.scandir(root)):
        if entry.is_dir(follow_symlinks=False):
            yield from _files_and_links(entry.path)
        else:
            yield entry.path


def _is_alias(path: str, home: Home) -> bool:
    """The manifest lists no links from one of the toolchain's folders to another."""
    inside = f"{os.path.realpath(home.toolchain)}/"
    return os.path.isdir(path) and os.path.realpath(path).startswith(inside)


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, destination, follow_symlinks=False)
