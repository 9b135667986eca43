"""The objects of `-fgpu-rdc` among a link's inputs, and which code each gives to a target."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wavecc import errors
from wavecc.binary import Region, archive, compression, device_code, elf, offload_binary, printable
from wavecc.binary.device_code import ENTRY_SECTION, Image
from wavecc.binary.offload_binary import OffloadRecord
from wavecc.errors import WaveccError
from wavecc.targets.target_id import TargetId

FATBIN, HANDLE = "__hip_fatbin", "__hip_gpubin_handle"  # a CUID follows, if the file has one

_MOST_NAMED = 8
_MARKS = (*device_code.BUNDLE_MAGICS, FATBIN.encode())
_PRINTF_TABLE, _TRIPLE = b"llvm.printf.fmts", b"-amd-amdhsa"


class Object(NamedTuple):
    place: str  # its path, or `archive(member)`
    images: tuple[Image, ...]
    cuids: tuple[str, ...]  # under which its host code registers kernels and variables
    is_bundle: bool  # so no linker can read it
    has_host: bool = True  # or it is the device's half of a file that was compiled in two

    def image_for(self, target: TargetId) -> Image | None:
        fitting = [image for image in self.images if image.offer and image.offer.covers(target)]
        return max(fitting, key=lambda image: len(image.target), default=None)


def objects_in(paths: Iterable[str]) -> Iterator[Object]:
    for path in paths:
        data = Region.of_path(path)
        if data.starts_with(archive.MAGIC) and not any(map(data.holds, _MARKS)):
            continue  # as for the compiler's own libraries, with their hundreds of members
        members = archive.members(data, os.path.dirname(path), may_leave=True)
        yield from filter(
            None, map(_object, members if data.starts_with(archive.MAGICS) else [data])
        )


def check_targets(objects: Sequence[Object], targets: Sequence[TargetId]) -> None:
    """Refuses a target that an object lacks. clang would link, and its launches would fail."""
    has_halves = not all(item.has_host for item in objects)
    needy = [
        item
        for item in objects
        if not item.has_host or (item.cuids and (item.images or not has_halves))
    ]
    for target in targets:
        if lacking := [item for item in needy if not item.image_for(target)]:
            raise WaveccError(
                f"the link is for {target}, but there is no code for it in {listed(lacking)}",
                *compiled_for(lacking),
                "give the compiles and the link the same --offload-arch",
            )


def compiled_for(objects: Sequence[Object]) -> list[str]:
    alike: dict[str, list[Object]] = {}
    for item in objects:
        targets = ", ".join(image.target for image in item.images) or "the host alone"
        alike.setdefault(targets, []).append(item)
    return [f"compiled for {targets}: {listed(group)}" for targets, group in alike.items()]


def listed(objects: Sequence[Object]) -> str:
    return errors.listed([printable(item.place) for item in objects], _MOST_NAMED)


def _object(data: Region) -> Object | None:
    if data.starts_with(device_code.BUNDLE_MAGICS):  # as the host's part is bitcode
        unit = next(device_code.bundles(data))
        hosts = [entry.payload for entry in unit.entries if entry.id.startswith("host-")]
        has_host = any(host.size for host in hosts)
        return Object(data.place, unit.images, _cuids_in_bitcode(hosts), True, has_host)
    if not data.starts_with(elf.SUPPORTED) or (file := elf.Elf(data)).is_linked:
        return None
    images = tuple(
        device_code.image(section.name.removeprefix(ENTRY_SECTION), file.contents(section))
        for section in file.sections
        if section.name.startswith(f"{ENTRY_SECTION}hip")
    )
    tables = file.of_type("SHT_SYMTAB") if data.holds(FATBIN.encode()) else ()
    symbols = (named for table in tables for named in file.named_symbols(table, 0))
    undefined = (name for name, symbol in symbols if not symbol.section)
    cuids = tuple(name.removeprefix(FATBIN) for name in undefined if name.startswith(FATBIN))
    return Object(data.place, images, cuids, is_bundle=False) if images or cuids else None


def _cuids_in_bitcode(hosts: Sequence[Region]) -> tuple[str, ...]:
    """Returns the shortest CUID. Nothing in bitcode ends a name, so the next may add digits."""
    text = b"".join(host.head(host.size) for host in hosts)
    suffixes = re.findall(f"(?:{FATBIN}|{HANDLE})(?!_wrapper)(_[0-9a-f]{{1,16}}|)".encode(), text)
    return (min(suffixes, key=len).decode(),) if suffixes else ()


def packaged_in(paths: Iterable[str]) -> Iterator[Object]:
    """Does for the objects of the new offload driver what `objects_in` does for the old one's."""
    for path in paths:
        for data, records in _packages(path):
            # After `ld -r`, an object has the images of several sources.
            by_target: dict[str, list[Image]] = {}
            for record in records:
                image = device_code.image(record.entry_id, record.image)
                by_target.setdefault(image.target, []).append(image)
            for images in itertools.zip_longest(*by_target.values()):
                yield Object(data.place, tuple(filter(None, images)), (), is_bundle=False)


def descriptions_in(path: str) -> Iterator[dict[str, str]]:
    """Yields what such an input says of each of its images."""
    return (record.description for _, records in _packages(path) for record in records)


def _packages(path: str) -> Iterator[tuple[Region, list[OffloadRecord]]]:
    if not has_package(path):
        return
    whole = Region.of_path(path)
    members = archive.members(whole, os.path.dirname(path), may_leave=True)
    for data in members if whole.starts_with(archive.MAGICS) else [whole]:
        if data.starts_with(elf.SUPPORTED):
            file = elf.Elf(data)
            parts = map(file.contents, file.named(device_code.RECORD_SECTION))
            if records := [record for part in parts for record in offload_binary.read(part)]:
                yield data, records


def is_archive(path: str) -> bool:
    return Region.of_path(path).starts_with(archive.MAGICS)


def has_package(path: str) -> bool:
    """Returns whether an input has the section in which the new offload driver keeps bitcode."""
    return may_have(path, f"{device_code.RECORD_SECTION}\0".encode())


def may_have(path: str, name: bytes) -> bool:
    """Returns whether an object or an archive has this name anywhere."""
    data = Region.of_path(path)
    if data.starts_with(archive.THIN_MAGIC):
        members = archive.members(data, os.path.dirname(path), may_leave=True)
        return any(member.holds(name) for member in members)
    is_linked = data.starts_with(elf.SUPPORTED) and elf.Elf(data).is_linked
    return not is_linked and data.holds(name)


def has_printf_table(path: str) -> bool:
    """Returns whether an input, from either offload driver, has buffered printf's formats."""
    data = Region.of_path(path)
    if data.starts_with(elf.SUPPORTED) and elf.Elf(data).is_linked:
        return False
    is_thin = data.starts_with(archive.THIN_MAGIC)
    if is_thin or (data.starts_with(archive.MAGIC) and data.holds(compression.MAGIC)):
        members = archive.members(data, os.path.dirname(path), may_leave=True)
        return any(map(_table_is_in_object, members))
    return _table_is_in_object(data)


def _table_is_in_object(data: Region) -> bool:
    if data.starts_with(compression.MAGIC):
        images = next(device_code.bundles(data)).images
        return any(_table_is_in_bitcode(image.data) for image in images)
    return data.holds(_TRIPLE) and _table_is_in_bitcode(data)


def _table_is_in_bitcode(data: Region) -> bool:
    """Bitcode gives each character of the table's name eight bits, which may start at any bit."""
    name = int.from_bytes(_PRINTF_TABLE, "little")
    shifted = ((name << bits).to_bytes(len(_PRINTF_TABLE) + 1, "little") for bits in range(8))
    return any(data.holds(spelling[1:-1]) for spelling in shifted)
