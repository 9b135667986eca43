"""Kernel files among which a library picks by the device, as rocBLAS does."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from wavecc.report.inventory import Inventory


def groups(files: Sequence[Inventory], named: Collection[str]) -> list[list[Inventory]]:
    """The side files of each folder. A file that the user named must load by itself."""
    by_folder: defaultdict[tuple[str, ...], list[Inventory]] = defaultdict(list)
    for file in files:
        if file.is_bare and file.name not in named and len(_processors(file)) == 1:
            by_folder[_folder(file.name)].append(file)
    return list(by_folder.values())


def _processors(file: Inventory) -> set[str]:
    return {offer.target.partition(":")[0] for choice in file.choices for offer in choice.offers}


def _folder(path: str) -> tuple[str, ...]:
    """Some libraries have a subfolder for each processor, and those count as one folder."""
    parts = os.path.dirname(path).split("/")
    return tuple(part for part in parts if not re.search(r"gfx\d", part))
