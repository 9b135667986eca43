"""An entry as the store has it: a mark, a checksum of its name and contents, and a zstd frame."""

import hashlib
import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LARGEST = 256 << 20  # bytes of an entry, before compression and after it

_MARK = b"wavecc\0\1"
_HEAD_BYTES = len(_MARK) + hashlib.sha256().digest_size
_LEVEL = 6


def sealed(name: str, contents: bytes) -> bytes:
    frame = zstd.compress(contents, _LEVEL)
    return _head(name, frame) + frame


def unsealed(name: str, data: bytes) -> bytes | None:
    """Returns None if it is damaged, cut short, too large or meant for another name."""
    frame, unpacker = data[_HEAD_BYTES:], zstd.ZstdDecompressor()
    if data[:_HEAD_BYTES] != _head(name, frame):
        return None
    try:
        contents = unpacker.decompress(frame, LARGEST)
    except zstd.ZstdError:
        return None
    return contents if unpacker.eof else None


def _head(name: str, frame: bytes) -> bytes:
    checksum = hashlib.sha256(f"{name}\0".encode())
    checksum.update(frame)
    return _MARK + checksum.digest()
