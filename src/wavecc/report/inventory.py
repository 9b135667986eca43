"""What device code a file holds, as plain data that does not keep the file open."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from wavecc.binary import Region, bundle, device_code, metadata
from wavecc.binary.device_code import Image, TranslationUnit
from wavecc.binary.elf import Elf
from wavecc.targets.target_id import TargetId


class Offer(NamedTuple):
    """An image, less its bytes."""

    target: str
    fits: TargetId | None  # None if the runtime passes it over
    built_for: str
    is_hip: bool
    format: str
    version: int | None
    printf_tables: int  # counted only for the processors that are asked about


class Choice(NamedTuple):
    """What the runtime chooses from. Most bundles of a library have the same one."""

    offers: tuple[Offer, ...]
    visible: int  # how many of them the runtime reads
    compression: int | None  # the version of its format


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
    is_bare: bool  # it has no host code, so a program loads it by its name


def take(data: Region, processors: Collection[str] = ()) -> Inventory:
    """Only the code objects for `processors` are looked into, as that takes time."""
    is_bare = device_code.is_bare(data)
    inventory = Inventory(data.place, Counter(), Counter(), Counter(), Counter(), is_bare)
    for unit in device_code.units(data):
        how = unit.compressed
        inventory.storage[f"compressed v{how.version} ({how.method})" if how else unit.storage] += 1
        for image in unit.images:
            holding = Holding(image.target, image.format, image.version)
            inventory.sizes[holding] += image.data.size
            inventory.counts[holding] += 1
        if any(image.is_hip for image in unit.images):
            offers = tuple(_offer(image, processors) for image in unit.images)
            inventory.choices[Choice(offers, _visible(unit), how.version if how else None)] += 1
    return inventory


def _offer(image: Image, processors: Collection[str]) -> Offer:
    tables = 0
    if image.format == device_code.CODE_OBJECT and image.target.partition(":")[0] in processors:
        # There is one for each part that the linker generated apart.
        notes = metadata.unparsed_notes(Elf(image.data))
        tables = sum(note.holds(b"amdhsa.printf") for note in notes)
    facts = (image.built_for, image.is_hip, image.format, image.version)
    return Offer(image.target, image.offer, *facts, tables)


def _visible(unit: TranslationUnit) -> int:
    """The runtime hands only a plain bundle's first page to the reader of its table."""
    if unit.compressed or not unit.entries:
        return len(unit.images)
    size, visible = bundle.table_size([]), 0
    for entry in unit.entries:
        size += bundle.table_size([entry.id]) - bundle.table_size([])
        visible += size <= bundle.ALIGNMENT and not entry.id.startswith("host-")
    return visible
