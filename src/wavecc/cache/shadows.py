"""The files in a project's include folders that would take the place of precompiled ones.

HIP's headers are precompiled without those folders, so that all projects can share them.
"""

import os
from collections.abc import Iterable, Sequence

from wavecc.cache.manifest import Inspector, Manifest, is_folder
from wavecc.errors import Declined, Why


def ruled_out(
    header: Manifest, searched: Sequence[str], project: Sequence[str], inspector: Inspector
) -> Manifest | Declined:
    """Returns the header's manifest as if it had also looked in `project`, and found nothing."""
    if not project:
        return header
    # clang stops at a folder that is missing, so an absent name may stand for any file below it.
    of_files = _names(header.digests, searched)
    doubtful = _names(header.absent, searched) - _names(header.folders, searched)
    folders, absent = set(header.folders), set(header.absent)
    for root in project:
        for name in sorted(of_files | doubtful):
            path, *parts = root, *name.split("/")
            while parts and is_folder(inspector.status(path)):
                folders.add(path)
                path = os.path.join(path, parts.pop(0))
            if not (status := inspector.status(path)):
                absent.add(path)
            elif is_folder(status) and name in of_files:  # as include/utility/ is, for <utility>
                folders.add(path)
            else:
                return Declined(Why.SHADOWED_HEADER, path)
    return header._replace(folders=sorted(folders), absent=sorted(absent))


def _names(paths: Iterable[str], searched: Sequence[str]) -> set[str]:
    """Returns each name by which an include could have led to one of these paths."""
    prefixes = [os.path.join(folder, "") for folder in searched]
    return {x.removeprefix(prefix) for x in paths for prefix in prefixes if x.startswith(prefix)}
