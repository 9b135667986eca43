"""Exact packages, and the lock file that lists them."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wavecc.errors import WaveccError

PARTS = ("hip", "compiler", "newer-llvm", "libraries", "rocm-cmake", "cuda")
HIP, COMPILER, NEWER_LLVM, LIBRARIES, ROCM_CMAKE, CUDA = PARTS

_FORMAT = 1
_LARGEST = 1 << 20
_WORD = r"\w[\w.+~%:!-]*"
_SHAPES = {
    "part": "|".join(PARTS),
    "name": _WORD,
    "version": _WORD,
    "file": rf"{_WORD}\.(?:conda|tar\.bz2|deb|whl)",
    "url": r"[a-z][a-z+]*:/.+",
    "sha256": "[0-9a-f]{64}",
}
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|(?<=[^/])/t/[^/]+(?=/)")


class Pin(NamedTuple):
    part: str
    name: str
    version: str
    file: str
    url: str
    sha256: str
    size: int

    @property
    def is_debian(self) -> bool:
        return self.file.endswith(".deb")

    def is_at(self, path: str) -> bool:
        if not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def as_json(pins: Iterable[Pin]) -> list[dict[str, Any]]:
    """It is meant to be committed, so the addresses lose their passwords and tokens."""
    return [pin._replace(url=_CREDENTIALS.sub("", pin.url))._asdict() for pin in sorted(pins)]


def text_of(pins: Iterable[Pin]) -> bytes:
    return json.dumps({"format": _FORMAT, "packages": as_json(pins)}, indent=1).encode() + b"\n"


def read(path: str) -> list[Pin]:
    with open(path, "rb") as file:
        data = file.read(_LARGEST + 1)
    try:
        if len(data) > _LARGEST or not data.strip():
            raise ValueError("it is over 1 MiB" if data.strip() else "it is empty")
        fields = json.loads(data)  # it takes a BOM, and UTF-16
        if not isinstance(fields, dict) or not isinstance(fields.get("packages"), list):
            raise ValueError("it has no list of 'packages'")
        if fields.get("format") != _FORMAT:
            raise ValueError(
                f"its format is {fields.get('format')}, and this wavecc reads {_FORMAT}"
            )
        pins = from_json(fields["packages"])
        if lacking := {HIP, COMPILER} - {pin.part for pin in pins}:
            raise ValueError(f"it has no package of the part '{min(lacking)}'")
    except (ValueError, RecursionError) as error:
        raise WaveccError(f"cannot use the lock file {path}: {error}") from None
    return pins


def from_json(rows: Sequence[Any]) -> list[Pin]:
    for number, row in enumerate(rows, 1):
        size = row.get("size") if isinstance(row, dict) else None
        if not isinstance(size, int) or not 0 <= size < 1 << 63:
            raise ValueError(f"package {number} has no valid 'size'")
        for key, shape in _SHAPES.items():
            if not isinstance(row.get(key), str) or not re.fullmatch(shape, row[key]):
                raise ValueError(f"package {number} has no valid '{key}'")
        if row["file"].endswith(".whl") != (row["part"] == CUDA):
            raise ValueError(f"package {number} has a 'file' that does not suit its 'part'")
    return [Pin._make(map(row.get, Pin._fields)) for row in rows]


def newest_clang(names: Iterable[str]) -> int:
    """Returns the major version of the newest clang among the names of packages, or 0."""
    matches = (re.fullmatch("clang-([0-9]{1,4})", name) for name in names)
    return max((int(match[1]) for match in matches if match), default=0)
