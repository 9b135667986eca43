"""The files under a path that can hold device code: in folders, wheels and archives."""

import os
from collections.abc import Iterator

from wavecc.binary import Region, archive, device_code

WHEEL_MAGIC = b"PK\x03\x04"
_BINARIES = (*archive.MAGICS, *device_code.MAGICS)  # no wheel is opened inside another


def files_under(folder: str) -> Iterator[str]:
    """Yields each file once, in the order of names. A link counts if it leads elsewhere."""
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


def open_named(path: str) -> Region:
    """Returns a file that the user named, which must be of a kind that we read."""
    data = Region.of_path(path)
    if not data.starts_with((WHEEL_MAGIC, *_BINARIES)):
        kinds = "an object, program, library, archive, wheel, bundle or code object"
        raise data.error(f"it is not {kinds}" if data.size else "it is empty")
    return data


def within(data: Region, folder: str | None) -> Iterator[Region]:
    """Yields the file itself, or its members. `folder` is where it lies, if it is on disk."""
    if data.starts_with(WHEEL_MAGIC):
        from wavecc.binary import wheel  # zipfile is slow to import

        for binary in wheel.members(data, _BINARIES):
            yield from within(binary, None)
        return
    for member in archive.members(data, folder) if data.starts_with(archive.MAGICS) else [data]:
        if member.starts_with(device_code.MAGICS):
            yield member
            member.release()
