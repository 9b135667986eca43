"""Which precompiled header a cc1 job may use. docs/precompiled-headers.md gives the rules."""

import itertools
import os
from typing import NamedTuple

from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1, Flag, preamble, unsaved_state
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.preamble import Include
from wavecc.toolchain.sdk import DROPPED_DECLARATIONS

_UNGUARDED = ("cassert", "assert.h")


class BaseHeader(NamedTuple):
    """A precompiled header that every job with the same flags can share."""

    text: str  # what is precompiled after clang's wrapper
    job: Cc1  # the user's job, less all that belongs to one file or one project
    project_folders: tuple[str, ...]  # the search path that `job` leaves out
    reorders: bool  # it moves HIP's headers ahead of C++ headers that the file lists first
    includes: tuple[Include, ...]  # with which the file began when the header was chosen
    lists_system_headers: bool  # in its depfile
    libraries: tuple[str, ...] = ()  # what it includes beyond the standard headers, if any library
    is_doubtful: bool = False  # whether any other compile will use it

    def still_suits(self, source: str) -> bool:
        return tuple(preamble.read(source)[: len(self.includes)]) == self.includes

    @property
    def description(self) -> str:
        if self.libraries:
            return ", ".join(name for name in self.libraries if name.startswith(preamble.LIBRARIES))
        platform = self.job.platform
        return platform.runtime_header if self.text else f"clang's {platform.name} wrapper"

    def for_any_file(self) -> "BaseHeader":
        """Returns it without what belongs to the file that chose it."""
        return self._replace(project_folders=(), reorders=False, includes=(), is_doubtful=False)

    def build_job(self, stub: str, output: str, depfile: str) -> Cc1:
        # A library's templates may use overloads that the file declares later.
        early = () if self.libraries else ("-fpch-instantiate-templates",)
        job = self.job.doing("-emit-pch", "-fno-pch-timestamp", *early, output=output)
        job = job.adding("-fno-temp-file", "-dependency-file", depfile, "-MT", "header")
        if self.lists_system_headers:
            job = job.adding("-sys-header-deps")
        return job._replace(source=stub)

    def probe_job(self, stub: str, output: str) -> Cc1:
        """Returns the job that gives the IR of the headers alone."""
        job = self.job.doing("-emit-llvm", "-disable-llvm-passes", "-fno-temp-file", output=output)
        return job._replace(source=stub)


class Headers(NamedTuple):
    base: BaseHeader
    library: BaseHeader | None


def choose(job: Cc1, sdk_include: str | None, is_eager: bool) -> Headers | Declined:
    if flag := job.first_with(Role.UNKNOWN):
        return Declined(Why.UNKNOWN_HEADER_FLAG, flag.name)
    if job.first_with(Role.DEBUG_INFO):
        return Declined(Why.DEBUG_INFORMATION)
    if job.last("-O", "0") == "0":
        return Declined(Why.UNOPTIMISED)
    forced, platform = job.values("-include"), job.platform
    if sdk_include is None or forced[:1] != [platform.wrapper] or os.path.exists(platform.wrapper):
        return Declined(Why.NO_WRAPPER, platform.name)

    search = [flag for flag in job.flags if flag.role is Role.SEARCH_PATH]
    project = _project_flags(search, sdk_include)
    if not all(os.path.isabs(flag.value) for flag in search if flag not in project):
        return Declined(Why.RELATIVE_SYSTEM_FOLDER)
    shared = job.without(Role.PER_FILE, Role.DEPFILE, Role.REMARKS, "-mllvm", "-include")
    usual = [platform.wrapper, *(path for path in forced[1:2] if path == DROPPED_DECLARATIONS)]
    shared = shared.adding(*(word for path in usual for word in ("-include", path)))
    flags = tuple(flag for flag in shared.flags if flag not in project)
    folders = tuple(dict.fromkeys(flag.value for flag in project))
    bare = shared._replace(flags=flags, output="", source="")
    includes = _leading_includes(job.source, folders) if forced == usual else ()
    wrapper = BaseHeader("", bare, folders, False, includes, job.has("-sys-header-deps"))
    library = _of_libraries(wrapper._replace(job=shared._replace(output="", source="")))
    # A file with libraries gets a header of those instead, once it is edited.
    wrapper = wrapper._replace(is_doubtful=bool(library) or not is_eager)
    names = [include.name for include in includes]
    earlier = list(itertools.takewhile(preamble.STANDARD_HEADERS.__contains__, names))
    reorders = any(not name.endswith(".h") for name in earlier)
    # The libraries' device code calls memcpy, so the front end would have to run again.
    if names[len(earlier) :][:1] != [platform.runtime_header] or (reorders and library):
        return Headers(wrapper, library)
    text = f"#include <{platform.runtime_header}>\n"
    return Headers(wrapper._replace(text=text, reorders=reorders), library)


def _of_libraries(empty: BaseHeader) -> BaseHeader | None:
    """Returns a header of all includes up to the last of a library, on the file's search path."""
    # The file includes them all again, and these would then undo what a later header did.
    includes = [*itertools.takewhile(lambda x: x.name not in _UNGUARDED, empty.includes)]
    while includes and not includes[-1].name.startswith(preamble.LIBRARIES):
        includes.pop()
    if not includes:
        return None
    names = tuple(x.name for x in includes if x.name not in preamble.STANDARD_HEADERS)
    check = unsaved_state.check_of_builtin_macros(empty.job.values("-U"))
    return empty._replace(
        text="".join(map(str, includes)) + check, project_folders=(), libraries=names
    )


def _project_flags(search: list[Flag], sdk_include: str) -> set[Flag]:
    """Returns the user's search folders, except where they only name a system folder again."""
    internal = {flag for flag in search if flag.name.startswith("-internal-")}
    system = {_identity(path) for path in (sdk_include, *(f.value for f in internal))}
    internal |= {
        x for x in search if x.name == "-idirafter" and x.value.startswith(f"{sdk_include}/")
    }
    return {flag for flag in set(search) - internal if _identity(flag.value) not in system}


def _identity(folder: str) -> tuple[int, int] | str:
    try:
        status = os.stat(folder)
    except OSError:
        return folder
    return status.st_dev, status.st_ino


def _leading_includes(source: str, project_folders: tuple[str, ...]) -> tuple[Include, ...]:
    """Returns them as far as they are sure to be none of the project's own."""
    includes = preamble.read(source)
    if includes and any(map(_has_standard_header, project_folders)):
        return ()

    def is_not_beside(include: Include) -> bool:
        beside = os.path.join(os.path.dirname(source), include.name)
        return not include.is_quoted or not os.path.isfile(beside)

    return tuple(itertools.takewhile(is_not_beside, includes))


def _has_standard_header(folder: str) -> bool:
    try:
        present = set(map(str.lower, os.listdir(folder)))  # a file system may ignore case
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # it may be searched, though not listed
        return True
    likely = (name for name in preamble.STANDARD_HEADERS if name.partition("/")[0] in present)
    return any(os.path.isfile(f"{folder}/{name}") for name in likely)
