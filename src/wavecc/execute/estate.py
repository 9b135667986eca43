"""What a command must remove or give back, noted where its supervisor finds it after a kill."""

import contextlib
import json
import os
from typing import NamedTuple

from wavecc.execute import system_calls

_FOLDER, _FILE, _TOKENS = "folder", "file", "tokens"

_notes: list[int] = []  # a file in memory, if this process has a supervisor


class Estate(NamedTuple):
    folders: list[str]
    files: list[str]
    tokens: dict[str, bytes]  # by the path of their pipe


def begin() -> None:
    _notes.append(system_calls.memory_file("estate"))


def add_folder(path: str) -> None:
    _note(_FOLDER, path)


def add_file(path: str) -> None:
    _note(_FILE, path)


def hold_tokens(pipe: str, tokens: bytes) -> None:
    """In the place of those that were held."""
    _note(_TOKENS, pipe, tokens.hex())


def read() -> Estate:
    estate = Estate([], [], {})
    for file in _notes:
        *lines, _ = os.pread(file, os.fstat(file).st_size, 0).split(b"\n")
        for kind, path, tokens in map(json.loads, lines):
            if kind == _TOKENS:
                estate.tokens[path] = bytes.fromhex(tokens)
            else:
                (estate.folders if kind == _FOLDER else estate.files).append(path)
    return estate


def _note(kind: str, path: str, tokens: str = "") -> None:
    for file in _notes:
        with contextlib.suppress(OSError):
            os.write(file, json.dumps([kind, path, tokens]).encode() + b"\n")
