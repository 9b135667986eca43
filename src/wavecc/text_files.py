"""Text files that users keep, as their editors and systems save them."""

import codecs
import re
from typing import NamedTuple

from wavecc.errors import WaveccError

_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class TextFile(NamedTuple):
    data: bytes = b""
    text: str = ""  # with plain line feeds, and no byte order mark

    def followed_by(self, more: str) -> bytes:
        """In the same encoding, and with the same ends of lines."""
        encoding = _MARKS.get(self.data[:2], "utf-8")
        ending = re.search(r"\r\n?|\n", self.data.decode(encoding))
        return self.data + more.replace("\n", ending[0] if ending else "\n").encode(encoding)


def read(path: str, kind: str, most_bytes: int) -> TextFile:
    try:
        with open(path, "rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise WaveccError(f"cannot read the {kind} '{path}': {error.strerror}") from None
    if len(data) > most_bytes:
        raise WaveccError(f"the {kind} '{path}' is over the limit of {most_bytes >> 20} MiB")
    try:
        text = data.decode("utf-16" if data[:2] in _MARKS else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WaveccError(f"{path}:{line}: this is not UTF-8; save the file as UTF-8") from None
    return TextFile(data, text.replace("\r\n", "\n").replace("\r", "\n"))
