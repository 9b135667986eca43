"""Which precompiled header a cc1 job may use. docs/precompiled-headers.md gives the rules."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wavecc.errors import Declined
from wavecc.frontend import preamble
from wavecc.frontend.cc1 import Cc1, Flag
from wavecc.frontend.cc1_flags import Role

WRAPPER = "__clang_hip_runtime_wrapper.h"  # clang includes it ahead of every HIP file

# <cstring> puts into std the overloads that are declared so far. So if it is moved behind HIP's
# headers, std::memcpy and std::memset gain these __device__ overloads.
_ORDER_SENSITIVE = (b"_ZL6memcpy", b"_ZL6memset")


class BaseHeader(NamedTuple):
    """A precompiled header that every job with the same flags can share."""

    text: str  # what is precompiled after clang's wrapper
    job: Cc1  # the user's job, less all that belongs to one file or one project
    project_folders: tuple[str, ...]  # the search path that `job` leaves out
    reorders: bool  # it moves HIP's headers ahead of C++ headers that the file lists first

    def may_have_changed(self, bitcode: bytes) -> bool:
        return self.reorders and any(symbol in bitcode for symbol in _ORDER_SENSITIVE)

    @property
    def description(self) -> str:
        return preamble.RUNTIME_HEADER if self.text else "clang's HIP wrapper"

    @property
    def system_folders(self) -> list[str]:
        return list(dict.fromkeys(f.value for f in self.job.flags if f.role is Role.SEARCH_PATH))

    @property
    def key(self) -> str:
        return hashlib.sha256(repr((self.text, self.job.argv)).encode()).hexdigest()[:32]

    def build_job(self, stub: str, output: str, depfile: str) -> Cc1:
        job = self.job.doing("-emit-pch", "-fpch-instantiate-templates", output=output)
        inputs = ("-dependency-file", depfile, "-MT", "header", "-sys-header-deps")
        return job.adding("-fno-temp-file", *inputs)._replace(source=stub)


def choose(job: Cc1, hip_include: str | None, may_reorder: bool) -> BaseHeader | Declined:
    """Pass `may_reorder` for a device job only if its bitcode will go to `may_have_changed`."""
    if flag := job.first_with(Role.UNKNOWN):
        return Declined(f"the effect of {flag.name} on one is not known")
    if job.first_with(Role.DEBUG_INFO):
        return Declined("one would change the debug information")
    if job.last("-O", "0") == "0":
        return Declined("at -O0 one would change the order of the functions")
    forced = job.values("-include")
    if hip_include is None or forced[:1] != [WRAPPER] or os.path.exists(WRAPPER):
        return Declined("the file does not start with clang's HIP wrapper")

    search = [flag for flag in job.flags if flag.role is Role.SEARCH_PATH]
    project = _project_flags(search, hip_include)
    if not all(os.path.isabs(flag.value) for flag in search if flag not in project):
        return Declined("a system include folder has a relative path")
    shared = job.without(Role.PER_FILE, Role.DEPFILE, Role.REMARKS, "-mllvm", "-include")
    shared = shared.adding("-include", WRAPPER)
    flags = tuple(flag for flag in shared.flags if flag not in project)
    folders = tuple(dict.fromkeys(flag.value for flag in project))
    bare = shared._replace(flags=flags, output="", source="")
    earlier = _headers_before_runtime(job.source, folders) if len(forced) == 1 else None
    reorders = any(not name.endswith(".h") for name in earlier or ())
    if earlier is None or (reorders and not may_reorder):
        return BaseHeader("", bare, folders, reorders=False)
    return BaseHeader(f"#include <{preamble.RUNTIME_HEADER}>\n", bare, folders, reorders)


def find_shadow(folders: Sequence[str], names: Iterable[str]) -> str | None:
    """A file in one of `folders` that an include of one of `names` would find."""
    if not folders:
        return None
    by_first_part: dict[str, list[str]] = {}
    for name in names:
        by_first_part.setdefault(name.partition("/")[0].lower(), []).append(name)
    for folder in folders:
        try:
            present = by_first_part.keys() & map(str.lower, os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            present = set(by_first_part)  # a folder may be searchable but not listable
        for part in sorted(present):
            for name in by_first_part[part]:
                if os.path.isfile(path := os.path.join(folder, name)):
                    return path
    return None


def _project_flags(search: list[Flag], hip_include: str) -> set[Flag]:
    """The user's search folders, except where they only name a system folder again."""
    internal = {flag for flag in search if flag.name.startswith("-internal-")}
    system = {_identity(path) for path in (hip_include, *(f.value for f in internal))}
    return {flag for flag in set(search) - internal if _identity(flag.value) not in system}


def _identity(folder: str) -> tuple[int, int] | str:
    try:
        found = os.stat(folder)
    except OSError:
        return folder
    return found.st_dev, found.st_ino


def _headers_before_runtime(source: str, project_folders: tuple[str, ...]) -> list[str] | None:
    """None unless the file reaches hip_runtime.h after the system's standard headers alone."""
    found = preamble.read(source)
    if found is None or find_shadow([os.path.dirname(source) or "."], found.quoted):
        return None
    return None if find_shadow(project_folders, preamble.STANDARD_HEADERS) else found.earlier
