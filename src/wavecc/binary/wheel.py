"""The members of a wheel, or of any zip file."""

import io
import itertools
import zipfile
import zlib
from collections.abc import Iterator

from wavecc.binary import CHUNK, LONGEST_MAGIC, Region, archive, compression

MAX_MEMBER = 16 << 30

# zipfile reports a damaged file in all of these ways.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


def members(data: Region, magics: tuple[bytes, ...]) -> Iterator[Region]:
    """Yields the members that start with one of `magics`. The others are not inflated."""
    try:
        with zipfile.ZipFile(_MemberReader(data)) as wheel:
            listed = wheel.infolist()
            _check(listed, data)
            for member in listed:
                with wheel.open(member) as file:
                    if (start := file.read(LONGEST_MAGIC)).startswith(magics):
                        rest = iter(lambda: file.read(CHUNK), b"")
                        place = f"{data.place}({member.filename})"
                        yield compression.hold(itertools.chain([start], rest), place)
    except _DAMAGE as error:
        raise data.error(f"the zip file cannot be read: {error or 'it is cut short'}") from None


def _check(listed: list[zipfile.ZipInfo], data: Region) -> None:
    for member in listed:
        archive.check_member_name(member.filename, data)
        if member.file_size > MAX_MEMBER:
            limit = f"and the limit is {MAX_MEMBER >> 30} GiB"
            raise data.error(f"{member.filename} inflates to {member.file_size} bytes, {limit}")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile inflates the others with no bound on memory, and pip does not write them.
            raise data.error(f"{member.filename} is compressed by another method than deflate")
    if sum(member.compress_size for member in listed) > data.size:
        raise data.error("its members overlap, or end past the file")


class _MemberReader(io.RawIOBase):
    def __init__(self, data: Region) -> None:
        self._data = data
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._data.size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = min(self._position, self._data.size)
        self._position = self._data.size if size < 0 else min(start + size, self._data.size)
        return b"".join(self._data.span(start, self._position).chunks())
