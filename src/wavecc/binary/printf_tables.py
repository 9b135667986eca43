"""The table of formats that `-mprintf-kind=buffered` puts into device code."""

import os

from wavecc.binary import Region, archive, compression, device_code, elf, metadata
from wavecc.binary.elf import Elf

_IN_BITCODE, _IN_NOTE = b"llvm.printf.fmts", b"amdhsa.printf"
_TRIPLE = b"amdgcn-amd-amdhsa"


def count_in_code_object(code: Region) -> int:
    """There is one for each part that the linker generated apart."""
    return sum(note.holds(_IN_NOTE) for note in metadata.unparsed_notes(Elf(code)))


def is_in_link_input(path: str) -> bool:
    """Either of clang's offload drivers may have made the objects."""
    data = Region.of_path(path)
    if data.starts_with(elf.SUPPORTED) and Elf(data).is_linked:
        return False
    is_thin = data.starts_with(archive.THIN_MAGIC)
    if is_thin or (data.starts_with(archive.MAGIC) and data.holds(compression.MAGIC)):
        members = archive.members(data, os.path.dirname(path), may_leave=True)
        return any(map(_is_in_object, members))
    return _is_in_object(data)


def _is_in_object(data: Region) -> bool:
    if data.starts_with(compression.MAGIC):
        images = next(device_code.bundles(data)).images
        return any(_is_in_bitcode(image.data) for image in images)
    return data.holds(_TRIPLE) and _is_in_bitcode(data)


def _is_in_bitcode(data: Region) -> bool:
    """Bitcode gives each character of the table's name eight bits, which may start at any bit."""
    name = int.from_bytes(_IN_BITCODE, "little")
    shifted = ((name << bits).to_bytes(len(_IN_BITCODE) + 1, "little") for bits in range(8))
    return any(data.holds(spelling[1:-1]) for spelling in shifted)
