"""What device code a file holds, as plain data that does not keep the file open."""

from collections import Counter
from typing import NamedTuple

from wavecc.binary import bundle, device_code
from wavecc.binary.device_code import Unit
from wavecc.binary.region import Region
from wavecc.targets.target_id import TargetId


class Offer(NamedTuple):
    """An image, less its bytes."""

    target: str
    fits: TargetId | None  # None if the runtime passes it over
    built_for: str
    is_hip: bool
    format: str


class Choice(NamedTuple):
    """What the runtime chooses from. Most bundles of a library have the same one."""

    offers: tuple[Offer, ...]
    visible: int  # how many of them the runtime reads


class Holding(NamedTuple):
    target: str
    format: str
    version: int | None


class Inventory(NamedTuple):
    name: str
    choices: Counter[Choice]
    sizes: Counter[Holding]  # in bytes, inflated
    counts: Counter[Holding]
    storage: Counter[str]  # units by the way in which they are stored


def take(data: Region) -> Inventory:
    found = Inventory(data.place, Counter(), Counter(), Counter(), Counter())
    for unit in device_code.units(data):
        found.storage[storage_name(unit)] += 1
        for each in unit.images:
            holding = Holding(each.target, each.format, each.version)
            found.sizes[holding] += each.data.size
            found.counts[holding] += 1
        if any(each.is_hip for each in unit.images):
            offers = (
                Offer(e.target, e.offer, e.built_for, e.is_hip, e.format) for e in unit.images
            )
            found.choices[Choice(tuple(offers), _visible(unit))] += 1
    return found


def storage_name(unit: Unit) -> str:
    how = unit.compressed
    return f"compressed v{how.version} ({how.method})" if how else unit.storage


def _visible(unit: Unit) -> int:
    """The runtime hands only a plain bundle's first page to the reader of its table."""
    if unit.compressed or not unit.entries:
        return len(unit.images)
    size, visible = bundle.table_size([]), 0
    for entry in unit.entries:
        size += bundle.table_size([entry.id]) - bundle.table_size([])
        visible += size <= bundle.ALIGNMENT and not entry.id.startswith("host-")
    return visible
