"""The MessagePack notes in which a code object describes its kernels."""

import itertools
from collections.abc import Iterator
from typing import Any

import msgpack

from wavecc.binary import Region
from wavecc.binary.elf import Elf

KERNELS = "amdhsa.kernels"

_NT_AMDGPU_METADATA = 32
_MAX_NOTE, _MAX_LIST = 256 << 20, 1 << 14

Metadata = dict[str, Any]


def unparsed_notes(code: Elf) -> Iterator[Region]:
    return code.notes(b"AMDGPU", _NT_AMDGPU_METADATA)


def notes(code: Elf, with_arguments: bool) -> Iterator[Metadata]:
    """A code object that was linked from several parts has one for each."""
    for note in unparsed_notes(code):
        if note.size > _MAX_NOTE:
            raise note.error(f"it has {note.size} bytes, and the limit is {_MAX_NOTE >> 20} MiB")
        try:
            yield _parse(note, with_arguments)
        except (ValueError, TypeError, msgpack.OutOfData) as error:
            cause = str(error) or type(error).__name__
            raise note.error(f"its metadata is damaged: {cause}") from None


def _parse(note: Region, with_arguments: bool) -> Metadata:
    stream = msgpack.Unpacker(max_buffer_size=note.size + 1, max_array_len=_MAX_LIST)
    stream.feed(note.head(note.size))
    fields = {}
    for _ in range(stream.read_map_header()):
        if (key := stream.unpack()) == KERNELS:
            count = stream.read_array_header()
            fields[key] = [_kernel(stream, with_arguments) for _ in range(count)]
        else:
            fields[key] = stream.unpack()
    return fields


def _kernel(stream: msgpack.Unpacker, with_arguments: bool) -> Metadata:
    """The arguments are most of the note, so skipping them makes reading three times faster."""
    fields, remaining = {}, stream.read_map_header()
    while remaining and not with_arguments:
        remaining -= 1
        if (key := stream.unpack()) == ".args":
            stream.skip()
            break
        fields[key] = stream.unpack()
    rest = list(itertools.islice(stream, 2 * remaining))
    fields.update(zip(rest[::2], rest[1::2], strict=True))
    if len(rest) < 2 * remaining or not isinstance(fields.get(".name"), str):
        raise ValueError("a kernel is cut short or has no name")
    return fields
