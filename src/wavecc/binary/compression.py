"""The compressed bundle: a header, then one whole plain bundle as a zlib or zstd stream."""

import hashlib
import itertools
import os
import struct
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wavecc.binary import CHUNK, Pieces, Region, bundle, chunks_of, size_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAGIC = b"CCOB"
MAX_INFLATED = 4 << 30

_START = struct.Struct("<4sHH")
# By version: the total size, which the first lacks, the inflated size, and part of its MD5.
_SIZES = {1: struct.Struct("<0sI8s"), 2: struct.Struct("<II8s"), 3: struct.Struct("<QQ8s")}
_METHODS = ("zlib", "zstd")
_FEED, _IN_MEMORY = 1 << 16, 16 << 20


class Format(NamedTuple):
    version: int
    method: str


def inflate(data: Region) -> tuple[Format, Region, int]:
    """Returns the first bundle, with its stored size. As in LLVM, the hash is not checked."""
    _, version, method = data.unpack(_START, 0, "the header")
    if version not in _SIZES:
        raise data.error(f"compressed bundles of version {version} are unknown")
    if method >= len(_METHODS):
        raise data.error(f"compression method {method} is unknown")
    total, size, _ = data.unpack(_SIZES[version], _START.size, "the header")
    if size > MAX_INFLATED:
        raise data.error(f"it inflates to {size} bytes, and the limit is {MAX_INFLATED >> 30} GiB")
    start = _START.size + _SIZES[version].size
    end = data.size if version == 1 else max(total, start)
    stream = _Stream(data.part(start, end - start, "the compressed stream"), _METHODS[method])
    inflated = hold(stream.checked_chunks(size), f"{data.place}, inflated")
    stored_size = start + stream.consumed if version == 1 else end
    return Format(version, _METHODS[method]), inflated, stored_size


def inflate_zstd(data: Region, size: int) -> Region:
    """Inflates a bare stream, of any contents."""
    if size > MAX_INFLATED:
        raise data.error(f"it inflates to {size} bytes, and the limit is {MAX_INFLATED >> 30} GiB")
    return hold(_Stream(data, "zstd").checked_chunks(size, b""), f"{data.place}, inflated")


def deflate(plain: Pieces, like: Format, thorough: bool) -> Pieces:
    digest = hashlib.md5(usedforsecurity=False)
    size = size_of(plain)
    packer: zstd.ZstdCompressor | zlib._Compress
    if like.method == "zlib":
        packer = zlib.compressobj(9 if thorough else 6)
    else:
        setting = zstd.CompressionParameter
        packer = zstd.ZstdCompressor(
            options={
                setting.compression_level: 19 if thorough else 3,
                setting.enable_long_distance_matching: 1,
            }
        )
        packer.set_pledged_input_size(size)

    def packed() -> Iterator[bytes]:
        for chunk in chunks_of(plain):
            digest.update(chunk)
            yield packer.compress(chunk)
        yield packer.flush()

    stream, layout = hold(packed(), "the new bundle"), _SIZES[like.version]
    total = b"" if like.version == 1 else _START.size + layout.size + stream.size
    start = _START.pack(MAGIC, like.version, _METHODS.index(like.method))
    return [start + layout.pack(total, size, digest.digest()), stream]


class _Stream:
    def __init__(self, data: Region, method: str) -> None:
        self._data = data
        self._method = method
        self.consumed = 0

    def checked_chunks(self, size: int, magic: bytes = bundle.MAGIC) -> Iterator[bytes]:
        """Stops as soon as the contents show that the header lied."""
        produced, start = 0, b""
        try:
            for chunk in self._chunks():
                produced += len(chunk)
                start += chunk[: len(magic) - len(start)]
                if produced > size:
                    raise self._data.error(f"it inflates past the {size} bytes that it states")
                if not magic.startswith(start):
                    raise self._data.error("it does not hold an offload bundle")
                yield chunk
        except (zlib.error, zstd.ZstdError) as error:
            raise self._data.error(f"it is damaged: {error}") from None
        if produced < size:
            raise self._data.error(
                f"it inflates to {produced} bytes, not the {size} that it states"
            )

    def _chunks(self) -> Iterator[bytes]:
        unpacker = zlib.decompressobj() if self._method == "zlib" else zstd.ZstdDecompressor()
        for fed in self._data.chunks(_FEED):
            chunk = unpacker.decompress(fed, CHUNK)
            while chunk:
                yield chunk
                waiting = getattr(unpacker, "unconsumed_tail", b"")  # zstd keeps it inside
                chunk = b"" if unpacker.eof else unpacker.decompress(waiting, CHUNK)
            self.consumed += len(fed) - len(unpacker.unused_data)
            if unpacker.eof:
                return
        raise self._data.error(f"it is cut short after {self.consumed} bytes")


def hold(chunks: Iterable[bytes], place: str) -> Region:
    """Returns what was inflated: in memory while it is small, else in a nameless file."""
    kept, size = [], 0
    remaining = iter(chunks)
    for chunk in remaining:
        kept.append(chunk)
        size += len(chunk)
        if size > _IN_MEMORY:
            return _in_file(itertools.chain(kept, remaining), place)
    return Region.of_bytes(b"".join(kept), place)


def _in_file(chunks: Iterable[bytes], place: str) -> Region:
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            if chunk == bytes(len(chunk)):
                file.seek(len(chunk), os.SEEK_CUR)  # a hole takes no space
            else:
                file.write(chunk)
        file.truncate()
        return Region.of_file(file, place)
