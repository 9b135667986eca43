"""What a command must remove or give back, noted where its supervisor finds it after a kill."""

import contextlib
import json
import os
from typing import NamedTuple

from wavecc import system

_FOLDER, _FILE, _OUTPUT, _TOKENS = "folder", "file", "output", "tokens"

_notes: list[int] = []  # a file in memory, if this process has a supervisor


class PendingOutput(NamedTuple):
    """A file that another program is to write in place, and its state before that."""

    path: str
    stamp: str

    @staticmethod
    def of(path: str) -> "PendingOutput":
        try:
            status = os.stat(path)
        except OSError:
            return PendingOutput(path, "")
        return PendingOutput(path, f"{status.st_ino} {status.st_size} {status.st_mtime_ns}")


class CleanupList(NamedTuple):
    folders: list[str]
    files: list[str]
    outputs: list[PendingOutput]
    tokens: dict[str, bytes]  # by the path of their pipe


def begin() -> None:
    _notes.append(system.memory_file("cleanup"))


def add_folder(path: str) -> None:
    _note(_FOLDER, path)


def add_file(path: str) -> None:
    _note(_FILE, path)


def add_output(path: str) -> PendingOutput:
    output = PendingOutput.of(path)
    _note(_OUTPUT, *output)
    return output


def hold_tokens(pipe: str, tokens: bytes) -> None:
    """These tokens take the place of those that were held."""
    _note(_TOKENS, pipe, tokens.hex())


def read() -> CleanupList:
    left = CleanupList([], [], [], {})
    for file in _notes:
        *lines, _ = os.pread(file, os.fstat(file).st_size, 0).split(b"\n")
        for kind, path, detail in map(json.loads, lines):
            if kind == _TOKENS:
                left.tokens[path] = bytes.fromhex(detail)
            elif kind == _OUTPUT:
                left.outputs.append(PendingOutput(path, detail))
            elif kind == _FOLDER:
                left.folders.append(path)
            else:
                left.files.append(path)
    return left


def _note(kind: str, path: str, detail: str = "") -> None:
    for file in _notes:
        with contextlib.suppress(OSError):
            os.write(file, json.dumps([kind, path, detail]).encode() + b"\n")
