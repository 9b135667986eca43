"""The shared libraries that a program needs, found as the loader would, without running it."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.binary import Region, elf
from wavecc.binary.elf import Elf

DT_NEEDED, DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 14, 15, 29
_LOADER_SETTINGS = "/etc/ld.so.conf"
_MULTIARCH = "lib/x86_64-linux-gnu"
_DEFAULT_FOLDERS = [root + lib for lib in (_MULTIARCH, "lib64", "lib") for root in ("/", "/usr/")]


class Need(NamedTuple):
    name: str
    needed_by: str
    path: str | None  # None if it was not found


def needed(path: str, environ: Mapping[str, str]) -> Iterator[Need]:
    """Yields what a file needs, directly or not, each once and in the loader's order."""
    if not Region.of_path(path).starts_with(elf.SUPPORTED):
        return
    from_variable = [folder or "." for folder in _split(environ.get("LD_LIBRARY_PATH", ""))]
    system = [*_configured(_LOADER_SETTINGS, set()), *_DEFAULT_FOLDERS]
    seen: set[str] = set()
    # $ORIGIN follows the links to a program, but not those to a library.
    as_loaded = os.path.realpath(path) if is_program(path) else os.path.abspath(path)
    loaded: list[tuple[str, list[str]]] = [(as_loaded, [])]
    for current, inherited in loaded:  # which grows
        file = Elf(Region.of_path(current))
        # RPATH serves the libraries below too, but RUNPATH replaces it and serves only this file.
        run_path = _folders(file, _DT_RUNPATH, current)
        passed_on = inherited if run_path else _folders(file, _DT_RPATH, current) + inherited
        search = [*([] if run_path else passed_on), *from_variable, *run_path, *system]
        for name in file.dynamic_names(DT_NEEDED):
            if name not in seen:
                seen.add(name)
                if library := _search(_expand(name, current), search, file):
                    loaded.append((library, passed_on))
                yield Need(name, current, library)


def is_program(path: str) -> bool:
    data = Region.of_path(path)
    if not data.starts_with(elf.SUPPORTED):
        return False
    return any(segment.p_type == "PT_INTERP" for segment in Elf(data).segments())


def _search(name: str, folders: list[str], user: Elf) -> str | None:
    machine = slice(18, 20)
    for path in [name] if "/" in name else (os.path.join(folder, name) for folder in folders):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            start = Region.of_path(path).head(machine.stop)
            if start.startswith(elf.SUPPORTED) and start[machine] == user.data.head(20)[machine]:
                return path
    return None


def _folders(file: Elf, tag: int, path: str) -> list[str]:
    return [_expand(part, path) or "." for text in file.dynamic_names(tag) for part in _split(text)]


def _split(text: str) -> list[str]:
    return re.split("[:;]", text) if text else []


def _expand(text: str, path: str) -> str:
    values = {"ORIGIN": os.path.dirname(path), "LIB": _MULTIARCH, "PLATFORM": "x86_64"}
    return re.sub(r"\$\{?(ORIGIN|LIB|PLATFORM)\b\}?", lambda token: values[token[1]], text)


def _configured(path: str, seen: set[str]) -> Iterator[str]:
    if path in seen or not os.path.isfile(path):
        return
    seen.add(path)
    with open(path, errors="replace") as file:
        lines = [line.partition("#")[0].strip() for line in file]
    for line in lines:
        if line.startswith("/"):
            yield line
        elif line.startswith("include"):
            for pattern in line.split()[1:]:
                for other in sorted(glob.glob(os.path.join(os.path.dirname(path), pattern))):
                    yield from _configured(other, seen)
