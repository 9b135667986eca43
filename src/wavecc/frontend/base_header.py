"""Which precompiled header a cc1 job may use. docs/precompiled-headers.md gives the rules."""

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.errors import Declined
from wavecc.frontend import lookups, preamble
from wavecc.frontend.cc1 import Cc1, Flag
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.lookups import find_shadow
from wavecc.frontend.preamble import Include
from wavecc.toolchain.sdk import DROPPED_DECLARATIONS

# <cstring> puts into std the overloads that are declared so far. So if it is moved behind HIP's
# headers, std::memcpy and std::memset gain these __device__ overloads.
_ORDER_SENSITIVE = (b"_ZL6memcpy", b"_ZL6memset")


class BaseHeader(NamedTuple):
    """A precompiled header that every job with the same flags can share."""

    text: str  # what is precompiled after clang's wrapper
    job: Cc1  # the user's job, less all that belongs to one file or one project
    project_folders: tuple[str, ...]  # the search path that `job` leaves out
    reorders: bool  # it moves HIP's headers ahead of C++ headers that the file lists first
    libraries: tuple[str, ...] = ()  # what it includes beyond the standard headers, if any library
    is_stopgap: bool = False  # for a file that gets a header of its libraries once it is edited

    def may_have_changed(self, bitcode: bytes) -> bool:
        return self.reorders and any(symbol in bitcode for symbol in _ORDER_SENSITIVE)

    @property
    def description(self) -> str:
        if self.libraries:
            return ", ".join(each for each in self.libraries if each.startswith(preamble.LIBRARIES))
        platform = self.job.platform
        return platform.runtime_header if self.text else f"clang's {platform.name} wrapper"

    @property
    def included(self) -> list[str]:
        return lookups.of(self.text.encode()).names

    @property
    def key(self) -> tuple[object, ...]:
        folders = (flag.value for flag in self.job.flags if flag.role is Role.SEARCH_PATH)
        return self.text, self.job.argv, "" if all(map(os.path.isabs, folders)) else os.getcwd()

    def build_job(self, stub: str, output: str, depfile: str) -> Cc1:
        # A library's templates may use overloads that the file declares later.
        early = () if self.libraries else ("-fpch-instantiate-templates",)
        job = self.job.doing("-emit-pch", "-fno-pch-timestamp", *early, output=output)
        inputs = ("-dependency-file", depfile, "-MT", "header", "-sys-header-deps")
        return job.adding("-fno-temp-file", *inputs)._replace(source=stub)

    def probe_job(self, stub: str, output: str) -> Cc1:
        """The IR of the headers alone."""
        job = self.job.doing("-emit-llvm", "-disable-llvm-passes", "-fno-temp-file", output=output)
        return job._replace(source=stub)


class Headers(NamedTuple):
    base: BaseHeader
    library: BaseHeader | None


def choose(job: Cc1, sdk_include: str | None, may_reorder: bool) -> Headers | Declined:
    """Pass `may_reorder` for a device job only if its bitcode will go to `may_have_changed`."""
    if flag := job.first_with(Role.UNKNOWN):
        return Declined(f"the effect of {flag.name} on one is not known")
    if job.first_with(Role.DEBUG_INFO):
        return Declined("one would change the debug information")
    if job.last("-O", "0") == "0":
        return Declined("at -O0 one would change the order of the functions")
    forced, platform = job.values("-include"), job.platform
    if sdk_include is None or forced[:1] != [platform.wrapper] or os.path.exists(platform.wrapper):
        return Declined(f"the file does not start with clang's {platform.name} wrapper")

    search = [flag for flag in job.flags if flag.role is Role.SEARCH_PATH]
    project = _project_flags(search, sdk_include)
    if not all(os.path.isabs(flag.value) for flag in search if flag not in project):
        return Declined("a system include folder has a relative path")
    shared = job.without(Role.PER_FILE, Role.DEPFILE, Role.REMARKS, "-mllvm", "-include")
    usual = [platform.wrapper, *(each for each in forced[1:2] if each == DROPPED_DECLARATIONS)]
    shared = shared.adding(*(word for each in usual for word in ("-include", each)))
    flags = tuple(flag for flag in shared.flags if flag not in project)
    folders = tuple(dict.fromkeys(flag.value for flag in project))
    bare = shared._replace(flags=flags, output="", source="")
    includes = _leading_includes(job.source, folders) if forced == usual else []
    library = _of_libraries(shared._replace(output="", source=""), includes)
    names = [each.name for each in includes]
    earlier = list(itertools.takewhile(preamble.STANDARD_HEADERS.__contains__, names))
    reorders = any(not name.endswith(".h") for name in earlier)
    # The libraries' device code calls memcpy, so the front end would have to run again.
    is_unfit = reorders and (library or not may_reorder)
    if names[len(earlier) :][:1] != [platform.runtime_header] or is_unfit:
        return Headers(BaseHeader("", bare, folders, False, is_stopgap=bool(library)), library)
    text = f"#include <{platform.runtime_header}>\n"
    return Headers(BaseHeader(text, bare, folders, reorders, is_stopgap=bool(library)), library)


def _of_libraries(job: Cc1, includes: Sequence[Include]) -> BaseHeader | None:
    """All includes up to the last of a library, in order and on the file's own search path."""
    ends = [n for n, each in enumerate(includes, 1) if each.name.startswith(preamble.LIBRARIES)]
    if not ends:
        return None
    names = (x.name for x in includes[: ends[-1]] if x.name not in preamble.STANDARD_HEADERS)
    return BaseHeader("".join(map(str, includes[: ends[-1]])), job, (), False, tuple(names))


def _project_flags(search: list[Flag], sdk_include: str) -> set[Flag]:
    """The user's search folders, except where they only name a system folder again."""
    internal = {flag for flag in search if flag.name.startswith("-internal-")}
    system = {_identity(path) for path in (sdk_include, *(f.value for f in internal))}
    internal |= {
        x for x in search if x.name == "-idirafter" and x.value.startswith(f"{sdk_include}/")
    }
    return {flag for flag in set(search) - internal if _identity(flag.value) not in system}


def _identity(folder: str) -> tuple[int, int] | str:
    try:
        found = os.stat(folder)
    except OSError:
        return folder
    return found.st_dev, found.st_ino


def _leading_includes(source: str, project_folders: tuple[str, ...]) -> list[Include]:
    """As far as they are sure to be none of the project's own."""
    beside = [os.path.dirname(source) or "."]
    found = preamble.read(source)
    if found and find_shadow(project_folders, preamble.STANDARD_HEADERS):
        return []
    return [
        *itertools.takewhile(lambda x: not x.is_quoted or not find_shadow(beside, [x.name]), found)
    ]
