"""Taking a checkout's own path out of keys and entries, where a prefix map says that we may."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from wavecc.cache.manifest import Manifest
from wavecc.frontend import Cc1, Flag
from wavecc.frontend.cc1_flags import BEYOND_THE_IR, Role

_MACRO_MAP, _DEBUG_MAP = "-fmacro-prefix-map=", "-fdebug-prefix-map="
_MAPS = (_MACRO_MAP, _DEBUG_MAP, "-fcoverage-prefix-map=")
_OWN_FOLDER = ("-fdebug-compilation-dir=", "-fcoverage-compilation-dir=")
_NAMING_FILES = ("-include", "-resource-dir", "-isysroot", "-mlink-builtin-bitcode")
_MARK = "\0"  # no path has it


class Roots:
    """The folders that a job's output does not name, as each is mapped to some other text."""

    def __init__(self, job: Cc1 | None) -> None:
        maps = job.values(_MACRO_MAP) if job and not job.first_with(*BEYOND_THE_IR) else []
        if job and job.first_with(Role.DEBUG_INFO, Role.REMARKS):
            maps = [mapping for mapping in maps if mapping in job.values(_DEBUG_MAP)]
        olds = dict.fromkeys(mapping.partition("=")[0] for mapping in maps)
        marks = {x: f"{_MARK}{n}{_MARK}" for n, x in enumerate(olds) if x[:1] == "/" and x != "/"}
        self._marks = dict(sorted(marks.items(), key=lambda pair: -len(pair[0])))

    def __bool__(self) -> bool:
        return bool(self._marks)

    @property
    def folders(self) -> list[str]:
        return [*self._marks]

    def flags(self, job: Cc1) -> list[str]:
        """Returns the flags for a key. The working folder counts only where it can show."""
        showing = (Role.DEBUG_INFO, Role.REMARKS, Role.HEADER_CONFLICT, *BEYOND_THE_IR)
        is_shown = job.first_with(*showing) or job.has("-fdiagnostics-absolute-paths")
        flags = map(self._flag, (job if is_shown else job.without(*_OWN_FOLDER)).flags)
        # Where one folder holds another, clang chooses between their maps.
        marks = self._marks.items()
        nested = (a + x[len(y) :] + b for x, b in marks for y, a in marks if x.startswith(y))
        return [*flags, *sorted(nested), f"-x {job.language} {self.hide_path(job.source)}"]

    def are_named_in(self, texts: Iterable[bytes]) -> bool:
        """A result that names one of the folders may hold for this checkout alone."""
        folders = [*map(os.fsencode, self._marks)]
        return any(folder in text for text in texts for folder in folders)

    def hide_path(self, path: str) -> str:
        hidden = (mark + path[len(x) :] for x, mark in self._marks.items() if path.startswith(x))
        return next(hidden, path)

    def hide(self, value: Any) -> Any:
        """Takes the folders out of all text in a value that JSON could hold."""
        return _replaced(value, [*self._marks.items()]) if self else value

    def show(self, value: Any) -> Any:
        return _replaced(value, [(b, a) for a, b in self._marks.items()]) if self else value

    def hide_in(self, manifest: Manifest) -> Manifest:
        return manifest.with_paths(self.hide_path) if self else manifest

    def show_in(self, manifest: Manifest) -> Manifest | None:
        """Returns None if our maps would treat one of its files in another way."""
        shown = manifest.with_paths(self.show) if self else manifest
        return shown if self.hide_in(shown) == manifest else None

    def _flag(self, flag: Flag) -> str:
        is_path = flag.role is Role.SEARCH_PATH or flag.name in _NAMING_FILES
        if is_path or flag.name in (*_MAPS, *_OWN_FOLDER):
            gap = " " if len(flag.words) > 1 else ""
            return flag.name + gap + self.hide_path(flag.value)
        return " ".join(flag.words)


def _replaced(value: Any, pairs: Sequence[tuple[str, str]]) -> Any:
    if isinstance(value, list | tuple):
        return [_replaced(item, pairs) for item in value]
    if isinstance(value, dict):
        return {name: _replaced(item, pairs) for name, item in value.items()}
    if isinstance(value, str):
        for old, new in pairs:
            value = value.replace(old, new)
    return value
