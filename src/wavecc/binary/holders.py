"""The files under a path that can hold device code: in folders, wheels and archives."""

import os
from collections.abc import Iterator

from wavecc.binary import Region, archive, device_code

_ARCHIVES = (archive.MAGIC, archive.THIN_MAGIC)
_SNIFFED = 64


def files_under(folder: str) -> Iterator[str]:
    """Each once, in the order of their names. A link counts if it leads to a file elsewhere."""
    root, outside = os.path.join(os.path.realpath(folder), ""), set()

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders.sort()
        for path in filter(os.path.isfile, (os.path.join(parent, n) for n in sorted(names))):
            if not os.path.islink(path):
                yield path
            elif not (real := os.path.realpath(path)).startswith(root) and real not in outside:
                outside.add(real)
                yield path


def is_known(data: Region) -> bool:
    return is_wheel(data) or _is_binary(data.head(_SNIFFED))


def is_wheel(data: Region) -> bool:
    return data.head(4) == b"PK\x03\x04"


def within(data: Region, folder: str | None) -> Iterator[Region]:
    """The file itself, or its members. `folder` is where it lies, if it is on disk."""
    if not is_wheel(data):
        yield from _binaries(data, folder)
        return
    from wavecc.binary import wheel  # zipfile is slow to import

    for member in wheel.members(data, _is_binary):
        yield from _binaries(member, None)


def _binaries(data: Region, folder: str | None) -> Iterator[Region]:
    is_archive = data.head(len(archive.MAGIC)) in _ARCHIVES
    for each in archive.members(data, folder) if is_archive else (data,):
        if device_code.may_hold(each.head(_SNIFFED)):
            yield each
            each.release()


def _is_binary(start: bytes) -> bool:
    return start.startswith(_ARCHIVES) or device_code.may_hold(start)


def open_named(path: str) -> Region:
    """A file that the user named, which must be of a kind that we read."""
    data = Region.of_path(path)
    if not is_known(data):
        kinds = "an object, program, library, archive, wheel, bundle or code object"
        raise data.error(f"it is not {kinds}" if data.size else "it is empty")
    return data
