"""The objects of `-fgpu-rdc` among a link's inputs, and which code each gives to a target."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wavecc import errors
from wavecc.binary import Region, archive, bundle, compression, device_code, elf, printable
from wavecc.binary.device_code import Image
from wavecc.errors import WaveccError
from wavecc.targets.target_id import TargetId

FATBIN, HANDLE = "__hip_fatbin", "__hip_gpubin_handle"  # a unit's ID follows, if it has one

_MOST_NAMED = 8
_MARKS = (bundle.MAGIC, compression.MAGIC, FATBIN.encode())


class Object(NamedTuple):
    place: str  # its path, or `archive(member)`
    images: tuple[Image, ...]
    cuids: tuple[str, ...]  # under which its host code registers kernels and variables
    is_bundle: bool  # so no linker can read it
    has_host: bool = True  # or it is the device's half of a file that was compiled in two

    def image_for(self, target: TargetId) -> Image | None:
        fitting = [x for x in self.images if x.offer and x.offer.covers(target)]
        return max(fitting, key=lambda each: len(each.target), default=None)


def objects_in(paths: Iterable[str]) -> Iterator[Object]:
    for path in paths:
        data = Region.of_path(path)
        is_archive = data.head(len(archive.MAGIC)) in (archive.MAGIC, archive.THIN_MAGIC)
        if data.head(len(archive.MAGIC)) == archive.MAGIC and not any(map(data.holds, _MARKS)):
            continue  # as for the compiler's own libraries, with their hundreds of members
        members = archive.members(data, os.path.dirname(path), may_leave=True)
        yield from filter(None, map(_object, members if is_archive else [data]))


def check_targets(objects: Sequence[Object], targets: Sequence[TargetId]) -> None:
    """clang would link without a word, and the kernels would be missing when they are launched."""
    has_halves = not all(each.has_host for each in objects)
    needy = [x for x in objects if not x.has_host or (x.cuids and (x.images or not has_halves))]
    for target in targets:
        if lacking := [each for each in needy if not each.image_for(target)]:
            raise WaveccError(
                f"the link is for {target}, but there is no code for it in {listed(lacking)}",
                *compiled_for(lacking),
                "give the compiles and the link the same --offload-arch",
            )


def compiled_for(objects: Sequence[Object]) -> list[str]:
    alike: dict[str, list[Object]] = {}
    for each in objects:
        alike.setdefault(", ".join(x.target for x in each.images) or "the host alone", []).append(
            each
        )
    return [f"compiled for {targets}: {listed(each)}" for targets, each in alike.items()]


def listed(objects: Sequence[Object]) -> str:
    return errors.listed([printable(each.place) for each in objects], _MOST_NAMED)


def _object(data: Region) -> Object | None:
    start = data.head(len(bundle.MAGIC))
    if start.startswith((bundle.MAGIC, compression.MAGIC)):  # as the host's part is bitcode
        unit = next(device_code.bundles(data))
        hosts = [each.payload for each in unit.entries if each.id.startswith("host-")]
        return Object(
            data.place, unit.images, _ids_in_bitcode(hosts), True, any(x.size for x in hosts)
        )
    if not start.startswith(elf.SUPPORTED) or (file := elf.Elf(data)).is_linked:
        return None
    images = tuple(
        device_code.image(each.name.removeprefix(device_code.ENTRY_SECTION), file.contents(each))
        for each in file.sections
        if each.name.startswith(f"{device_code.ENTRY_SECTION}hip")
    )
    tables = file.of_type("SHT_SYMTAB") if data.holds(FATBIN.encode()) else ()
    undefined = (
        name for x in tables for name, symbol in file.named_symbols(x, 0) if not symbol.section
    )
    cuids = tuple(name.removeprefix(FATBIN) for name in undefined if name.startswith(FATBIN))
    return Object(data.place, images, cuids, is_bundle=False) if images or cuids else None


def _ids_in_bitcode(hosts: Sequence[Region]) -> tuple[str, ...]:
    """Nothing there ends a name, so the next name may seem to add digits to one of the two."""
    text = b"".join(each.head(each.size) for each in hosts)
    found = re.findall(f"(?:{FATBIN}|{HANDLE})(?!_wrapper)(_[0-9a-f]{{1,16}}|)".encode(), text)
    return (min(found, key=len).decode(),) if found else ()
