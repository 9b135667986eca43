"""Taking the paths of a checkout out of keys and entries, so that another checkout can use them."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from wavecc.cache.manifest import ANY_PATH, Manifest
from wavecc.frontend import Cc1, Flag
from wavecc.frontend.cc1_flags import BEYOND_THE_IR, Role

_MACRO_MAP, _DEBUG_MAP = "-fmacro-prefix-map=", "-fdebug-prefix-map="
_MAPS = (_MACRO_MAP, _DEBUG_MAP, "-fcoverage-prefix-map=")
_OWN_FOLDER = ("-fdebug-compilation-dir=", "-fcoverage-compilation-dir=")
_NAMING_FOLDERS = ("-resource-dir", "-isysroot")
_NAMING_FILES = ("-include", "-mlink-builtin-bitcode")
_SHOWING_FOLDERS = (Role.DEBUG_INFO, Role.REMARKS, Role.HEADER_CONFLICT, *BEYOND_THE_IR)
# With these, a path may be hashed into a symbol, be matched against patterns, or move a line break.
_USING_PATHS = (
    *("-fgpu-rdc", "-funique-internal-linkage-names"),
    *("--warning-suppression-mappings=", "-fmessage-length="),
)
_BITCODE = b"BC\xc0\xde"
_MARK = "\0"  # no path has it
_MARKS = re.compile(f"{_MARK}\\d+{_MARK}")
# A path begins where no other goes on, or else after an option's letter or a code for colour.
_START_OF_PATH = r"(?:(?<![\w./+-])|(?<=-[A-Z])|(?<=\[\dm))"


class Roots:
    """The folders that stand in a job's key as marks. A prefix map names each of them.

    With `has_unmapped`, so do the folders of its source and its headers. A result that names one
    of the roots is *bound* to it, and holds only where that mark stands for the same folder.
    """

    def __init__(self, job: Cc1 | None, has_unmapped: bool = False) -> None:
        maps = job.values(_MACRO_MAP) if job and not job.first_with(*BEYOND_THE_IR) else []
        if job and job.first_with(Role.DEBUG_INFO, Role.REMARKS):
            maps = [mapping for mapping in maps if mapping in job.values(_DEBUG_MAP)]
        olds = [*dict.fromkeys(mapping.partition("=")[0] for mapping in maps)]
        self._unmapped = _unmapped_folders(job, olds) if job and has_unmapped else []
        numbered = enumerate((*olds, *self._unmapped))
        marks = {x: f"{_MARK}{n}{_MARK}" for n, x in numbered if x[:1] == "/" and x != "/"}
        self._marks = dict(sorted(marks.items(), key=lambda pair: -len(pair[0])))
        self._folders = {mark: folder for folder, mark in marks.items()}

    def __bool__(self) -> bool:
        return bool(self._marks)

    def flags(self, job: Cc1) -> list[str]:
        """Returns the flags for a key. The working folder counts only where it can show."""
        is_shown = job.first_with(*_SHOWING_FOLDERS) or job.has("-fdiagnostics-absolute-paths")
        flags = map(self._flag, (job if is_shown else job.without(*_OWN_FOLDER)).flags)
        # Where one folder holds another, clang chooses between their maps.
        marks = self._marks.items()
        nested = (a + x[len(y) :] + b for x, b in marks for y, a in marks if x.startswith(y))
        return [*flags, *sorted(nested), f"-x {job.language} {self.hide_path(job.source)}"]

    def bindings(
        self, outputs: Iterable[bytes], texts: Iterable[bytes], manifest: Manifest
    ) -> dict[str, str]:
        """Returns the roots, by their marks, that a result or the text that it came from names."""
        if not self:
            return {}
        named = {x for x in self._unmapped if self._has_shown_a_path(x, manifest)}
        for output in outputs:
            named.update(folder for folder in self._marks if os.fsencode(folder) in output)
            if output.startswith(_BITCODE):  # it names its source, though not in whole bytes
                named.update(self._unmapped)
        for text in texts:
            named.update(x for x in self._marks if x not in named and _has_path_in(x, text))
        return {mark: folder for folder, mark in self._marks.items() if folder in named}

    def other_folder(self, bindings: Mapping[str, str]) -> str | None:
        """Returns a folder to which a result is bound, and which is not ours."""
        return next((x for mark, x in bindings.items() if self._folders.get(mark) != x), None)

    def hide_path(self, path: str) -> str:
        for folder, mark in self._marks.items():
            if path.startswith(folder):
                return mark + path[len(folder) :]
        return path

    def hide(self, value: Any) -> Any:
        """Takes the folders out of all text in a value that JSON could hold."""
        if not self:
            return value
        folders = re.compile(f"(?=/){_START_OF_PATH}(?:{'|'.join(map(re.escape, self._marks))})")
        return _with_texts(value, partial(folders.sub, lambda match: self._marks[match[0]]))

    def show(self, value: Any) -> Any:
        return _with_texts(value, self._show_text) if self else value

    def hide_in(self, manifest: Manifest) -> Manifest:
        return manifest.with_paths(self.hide_path) if self else manifest

    def show_in(self, manifest: Manifest) -> Manifest | None:
        """Returns None if our maps would treat one of its files in another way."""
        shown = manifest.with_paths(self._show_text) if self else manifest
        return shown if self.hide_in(shown) == manifest else None

    def _show_text(self, text: str) -> str:
        return _MARKS.sub(lambda mark: self._folders.get(mark[0], mark[0]), text)

    def _has_shown_a_path(self, folder: str, manifest: Manifest) -> bool:
        """The object need not have such a path, as the code may only have taken its length."""
        mark = self._marks[folder]
        return any(x == ANY_PATH or self.hide_path(x).startswith(mark) for x in manifest.named)

    def _flag(self, flag: Flag) -> str:
        is_path = flag.role is Role.SEARCH_PATH or flag.name in (*_NAMING_FOLDERS, *_NAMING_FILES)
        if is_path or flag.name in (*_MAPS, *_OWN_FOLDER):
            gap = " " if len(flag.words) > 1 else ""
            return flag.name + gap + self.hide_path(flag.value)
        return " ".join(flag.words)


def _unmapped_folders(job: Cc1, mapped: list[str]) -> list[str]:
    """Returns the outermost of those that the job reads from, unless its output may name any."""
    if job.first_with(*_SHOWING_FOLDERS) or any(map(job.has, _USING_PATHS)):
        return []
    files = (job.source, *(path for name in _NAMING_FILES for path in job.values(name)))
    given = (*job.search_path, *(path for name in _NAMING_FOLDERS for path in job.values(name)))
    folders = (path.rstrip("/") for path in (*map(os.path.dirname, files), *given))
    absolute = [x for x in dict.fromkeys(folders) if x[:1] == "/" and x not in mapped]
    outer = tuple(f"{folder.rstrip('/')}/" for folder in (*mapped, *absolute) if folder.strip("/"))
    return [folder for folder in absolute if not folder.startswith(outer)]


def _has_path_in(folder: str, text: bytes) -> bool:
    """A short folder such as /io is also a part of many other paths."""
    name = os.fsencode(folder)
    return name in text and bool(
        re.search(b"(?=/)" + _START_OF_PATH.encode() + re.escape(name), text)
    )


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list | tuple):
        return [_with_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {name: _with_texts(item, change) for name, item in value.items()}
    return change(value) if isinstance(value, str) else value
