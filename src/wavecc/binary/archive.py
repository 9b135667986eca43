"""Static libraries: the members of an `ar` archive, and writing one with other contents."""

import os
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wavecc.binary import Pieces, Region, size_of

MAGIC, THIN_MAGIC = MAGICS = b"!<arch>\n", b"!<thin>\n"

_HEADER = struct.Struct("16s32s10s2s")  # name, owner and date, size, end mark
_LONG_NAMES = b"//"
_INDEXES = {b"/": "I", b"/SYM64/": "Q"}  # with the width of their big-endian offsets
_MAX_NAME = 4096


class _Row(NamedTuple):
    position: int
    name: bytes
    body: Region


def members(data: Region, folder: str | None, may_leave: bool = False) -> Iterator[Region]:
    """Yields the members, each named `archive(member)`. A thin archive's lie in `folder`, if that
    is known, or anywhere if they `may_leave` it, as a linker lets them.
    """
    thin = data.starts_with(THIN_MAGIC)
    for _, name, body in _named_rows(data, may_leave):
        if name is None:
            continue
        if thin and folder is None:
            raise data.error("it is a thin archive, whose members are elsewhere")
        member = Region.of_path(os.path.join(folder or "", name)) if thin else body
        yield member._replace(place=f"{data.place}({name})")


def rewrite(data: Region, change: Callable[[Region], Pieces]) -> Pieces:
    if data.starts_with(THIN_MAGIC):
        raise data.error("a thin archive holds no code; name its members instead")
    rows, moved, position = [], {}, len(MAGIC)
    for row, name, body in _named_rows(data):
        if row.name.startswith(b"#1/"):
            raise data.error("archives in BSD's format cannot be rewritten")
        pieces = change(body._replace(place=f"{data.place}({name})")) if name else None
        rows.append((row, pieces))
        moved[row.position] = position
        size = body.size if pieces is None else size_of(pieces)
        position += _HEADER.size + size + size % 2
    result: Pieces = [MAGIC]
    for row, pieces in rows:
        contents = pieces or [_index(row, moved) if row.name in _INDEXES else row.body]
        name_field, owner, _, mark = data.unpack(_HEADER, row.position, "a member's header")
        size = size_of(contents)
        header = _HEADER.pack(name_field, owner, b"%-10d" % size, mark)
        result += [header, *contents, b"\n" * (size % 2)]
    return result


def check_member_name(name: str, holder: Region) -> None:
    parts = name.replace("\\", "/").split("/")
    if ".." in parts or (name and not parts[0]) or "\0" in name:
        raise holder.error(f"the path of the member '{name}' leads out of the archive")


def _named_rows(data: Region, may_leave: bool = False) -> Iterator[tuple[_Row, str | None, Region]]:
    """The name is None for the archive's own tables."""
    long_names = data.span(0, 0)
    for row in _rows(data):
        name, body = row.name, row.body
        if name == _LONG_NAMES:
            long_names = body
        if name == _LONG_NAMES or name in _INDEXES:
            yield row, None, body
            continue
        if name.startswith(b"/") and name[1:].isdigit():
            name = long_names.text(int(name[1:]), _MAX_NAME).partition(b"\n")[0]
        elif name.startswith(b"#1/") and name[3:].isdigit():  # BSD puts it ahead of the contents
            length = int(name[3:])
            name, body = body.text(0, min(length, _MAX_NAME)), body.span(length, body.size)
        text = os.fsdecode(name.removesuffix(b"/"))
        if not may_leave or "\0" in text:
            check_member_name(text, data)
        yield row, text, body


def _rows(data: Region) -> Iterator[_Row]:
    thin = data.starts_with(THIN_MAGIC)
    position = len(MAGIC)
    while position < data.size:
        what = f"the member at byte {position}"
        name, _, size_text, mark = data.unpack(_HEADER, position, f"the header of {what}")
        if mark != b"`\n" or not size_text.strip().isdigit():
            raise data.error(f"the header of {what} is damaged")
        name = name.rstrip()
        size = int(size_text) if not thin or name in (_LONG_NAMES, *_INDEXES) else 0
        yield _Row(position, name, data.part(position + _HEADER.size, size, what))
        position += _HEADER.size + size + size % 2


def _index(row: _Row, moved: dict[int, int]) -> bytes:
    """Returns the table of symbols, which holds the position of each one's member."""
    word = struct.Struct(f">{_INDEXES[row.name]}")
    (count,) = row.body.unpack(word, 0, "the count of symbols")
    table = row.body.read(word.size, count * word.size, "the table of symbols")
    try:
        positions = b"".join(word.pack(moved[old]) for (old,) in word.iter_unpack(table))
    except KeyError:
        raise row.body.error("a symbol points to no member") from None
    rest = word.size + len(table)
    return word.pack(count) + positions + row.body.read(rest, row.body.size - rest, "the names")
