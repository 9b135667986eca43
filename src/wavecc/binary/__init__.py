"""File formats: offload bundles, host objects and code objects. All are read through `Region`."""

import mmap
import os
import stat
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from wavecc.errors import WaveccError

CHUNK = 1 << 20
LONGEST_MAGIC = 64


class Region(NamedTuple):
    """A part of a file, which is read on demand and never past its end."""

    buffer: bytes | mmap.mmap
    start: int
    size: int
    place: str  # such as "lib.a(b.o): .hip_fatbin", for errors

    @staticmethod
    def of_bytes(data: bytes, place: str) -> "Region":
        return Region(data, 0, len(data), place)

    @staticmethod
    def of_path(path: str) -> "Region":
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe would wait for ever
            raise WaveccError(printable(f"{path}: it is not a regular file"))
        with open(path, "rb") as file:
            return Region.of_file(file, path)

    @staticmethod
    def of_file(file: BinaryIO, place: str) -> "Region":
        size = os.fstat(file.fileno()).st_size
        buffer = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if size else b""
        return Region(buffer, 0, size, place)

    def error(self, what: str) -> WaveccError:
        return WaveccError(printable(f"{self.place}: {what}"))

    def part(self, offset: int, size: int, name: str) -> "Region":
        self._check(offset, size, name)
        return Region(self.buffer, self.start + offset, size, f"{self.place}: {name}")

    def span(self, start: int, end: int) -> "Region":
        """Returns a part under the same name."""
        self._check(start, end - start, "a part")
        return Region(self.buffer, self.start + start, end - start, self.place)

    def read(self, offset: int, size: int, what: str) -> bytes:
        self._check(offset, size, what)
        return self.buffer[self.start + offset : self.start + offset + size]

    def head(self, size: int) -> bytes:
        return self.buffer[self.start : self.start + min(size, self.size)]

    def starts_with(self, magic: bytes | tuple[bytes, ...]) -> bool:
        return self.head(LONGEST_MAGIC).startswith(magic)

    def unpack(self, layout: struct.Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))

    def text(self, offset: int, limit: int) -> bytes:
        """Returns the bytes up to a NUL, the region's end or the limit."""
        self._check(offset, 0, "a name")
        start, end = self.start + offset, self.start + min(offset + limit, self.size)
        nul = self.buffer.find(b"\0", start, end)
        return self.buffer[start : nul if nul >= 0 else end]

    def holds(self, needle: bytes) -> bool:
        return self.buffer.find(needle, self.start, self.start + self.size) >= 0

    def chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        for offset in range(0, self.size, size):
            yield self.read(offset, min(size, self.size - offset), "a part")
            self.span(max(offset - size, 0), min(offset + size, self.size)).release()

    def release(self) -> None:
        """Stops holding its pages, so that memory does not grow with the file. It stays valid."""
        if isinstance(self.buffer, mmap.mmap) and self.size:
            start = self.start - self.start % mmap.PAGESIZE
            self.buffer.madvise(mmap.MADV_DONTNEED, start, self.start + self.size - start)

    def _check(self, offset: int, size: int, what: str) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise self.error(f"{what} ends at byte {offset + size}, but there are only {self.size}")


Pieces = list[bytes | Region]  # the contents of a file that is yet to be written


def size_of(pieces: Pieces) -> int:
    return sum(piece.size if isinstance(piece, Region) else len(piece) for piece in pieces)


def chunks_of(pieces: Pieces) -> Iterator[bytes]:
    for piece in pieces:
        if isinstance(piece, Region):
            yield from piece.chunks()
        else:
            yield piece


def printable(text: str) -> str:
    """Returns it escaped, as names from a file must not break a line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
