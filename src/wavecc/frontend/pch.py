"""Which precompiled headers a cc1 job could use. docs/precompiled-headers.md gives the rules."""

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.errors import Declined, Why, listed
from wavecc.frontend import Cc1, Flag, unsaved_state
from wavecc.frontend.beginnings import Beginning, Stub, identity_of
from wavecc.frontend.cc1_flags import LOSING_HEADERS, SIDE_FILES, Role
from wavecc.frontend.directives import Include, Opening
from wavecc.frontend.standard_headers import STANDARD_HEADERS
from wavecc.toolchain.sdk import DROPPED_DECLARATIONS

_ASKING_FOR_EQUAL_BYTES = ("-fmacro-prefix-map=", "-fdebug-prefix-map=", "-source-date-epoch")
_OF_ONE_FILE: tuple[Role | str, ...] = (
    *(Role.PER_FILE, Role.DEPFILE, Role.REMARKS),
    *("-mllvm", "-dwarf-debug-flags", "-coverage-data-file=", *SIDE_FILES),
)
_MOST_NAMES_SHOWN = 3


class Header(NamedTuple):
    """A precompiled header, which every job with the same flags can share."""

    stubs: tuple[Stub, ...]  # what is precompiled after the job's `-include` files
    job: Cc1  # the user's job, less all that belongs to one file
    lists_system_headers: bool  # in its depfile
    is_base: bool  # it has nothing but clang's and HIP's own headers
    may_instantiate: bool  # its templates ahead

    def build_job(self, stub: str, output: str, depfile: str) -> Cc1:
        early = ("-fpch-instantiate-templates",) if self.may_instantiate else ()
        job = self.job.doing("-emit-pch", "-fno-pch-timestamp", *early, output=output)
        job = job.adding("-fno-temp-file", "-dependency-file", depfile, "-MT", "header")
        if self.lists_system_headers:
            job = job.adding("-sys-header-deps")
        # Its warnings are shown again for each file, and the colour is easier to drop than to add.
        return job.adding("-fcolor-diagnostics")._replace(source=stub)

    def probe_job(self, stub: str, output: str) -> Cc1:
        """Returns the job that gives the IR of the headers alone."""
        job = self.job.doing("-emit-llvm", "-disable-llvm-passes", "-fno-temp-file", output=output)
        # A function that only the file uses must draw no error here.
        return job.adding("-Wno-everything", "-Wunused-private-field")._replace(source=stub)


class Choice(NamedTuple):
    """A header, and how one source would use it."""

    header: Header
    description: str
    openings: tuple[Opening, ...]  # the files as they were when it was chosen
    beginning: Beginning | None = None  # a base header stands for none, and is included again
    project_folders: tuple[str, ...] = ()  # the search path that a base header leaves out
    reorders: bool = False  # it moves HIP's headers ahead of C++ headers that the file lists first

    @property
    def has_runtime(self) -> bool:
        return bool(self.header.stubs[0].text)


def objection(job: Cc1) -> Declined | None:
    """Returns why the job can have no header at all."""
    if flag := job.first_with(*LOSING_HEADERS):
        why = Why.UNKNOWN_HEADER_FLAG if flag.role is Role.UNKNOWN else Why.CONFLICTING_FLAG
        return Declined(why, flag.label)
    if job.last("-debug-info-kind=") == "unused-types":
        return Declined(Why.UNUSED_TYPES)
    return None


def must_not_vary(job: Cc1) -> bool:
    """Returns whether even a base header would show in bytes that must be the same every time."""
    is_plain_code = job.has(job.platform.code_action) or job.has("-emit-obj")
    shows_order = job.first_with(Role.DEBUG_INFO, Role.INSTRUMENTATION) or not is_plain_code
    is_shown = bool(shows_order) or job.last("-O", "0") == "0"
    return is_shown and not job.has("-fsyntax-only") and bool(objection_to_beginnings(job))


def objection_to_beginnings(job: Cc1) -> Declined | None:
    """Whether a header is there depends on the cache, on which such a build's bytes must not."""
    flag = next(filter(job.has, _ASKING_FOR_EQUAL_BYTES), None)
    return Declined(Why.REPRODUCIBLE, flag.removesuffix("=")) if flag else None


def forced_headers(job: Cc1) -> list[str]:
    """Returns the user's own `-include` files."""
    usual = (job.platform.wrapper, DROPPED_DECLARATIONS)
    return [path for path in job.values("-include") if path not in usual]


def keeps_warnings(job: Cc1, beginning: Beginning) -> bool:
    """Returns False if clang would warn of its macros in another way, or not at all."""
    if not beginning.levels:
        return True
    source, *headers = beginning.levels
    defines = any("define" in item.text for item in source.items if not item.is_include)
    if defines and unsaved_state.may_warn(unsaved_state.UNUSED_MACROS, job):
        return False
    # A guard is read after the precompiled text, whose pragmas it should not see.
    guards = (header.opening.guard for header in headers)
    is_reserved = any(guard.startswith("_") or "__" in guard for guard in guards)
    return not is_reserved or not unsaved_state.may_warn(unsaved_state.RESERVED_MACROS, job)


def of_beginning(job: Cc1, beginning: Beginning, may_instantiate: bool = False) -> Choice:
    first, *others = beginning.stubs or (Stub("", ""),)
    check = unsaved_state.check_of_builtin_macros(job.values("-U"))
    stubs = (first._replace(text=first.text + check), *others)
    header = Header(stubs, for_any_file(job), job.has("-sys-header-deps"), False, may_instantiate)
    description = listed([*forced_headers(job), *beginning.own_headers], _MOST_NAMES_SHOWN)
    return Choice(header, description, tuple(x.opening for x in beginning.levels), beginning)


def working_folder(job: Cc1, stubs: Sequence[Stub] = ()) -> str:
    """Returns nothing if no path depends on it."""
    paths = (*job.search_path, *forced_headers(job), *(x.folder for x in stubs if x.folder))
    return "" if all(map(os.path.isabs, paths)) else os.getcwd()


def for_any_file(job: Cc1) -> Cc1:
    return job.without(*_OF_ONE_FILE, Role.ACTION)._replace(output="", source="")


def base(
    job: Cc1, sdk_include: str | None, source: Opening, has_library: bool, may_instantiate: bool
) -> Choice | Declined:
    """Returns the header with nothing but clang's and HIP's own, which all projects can share."""
    forced, platform = job.values("-include"), job.platform
    if sdk_include is None or forced[:1] != [platform.wrapper] or os.path.exists(platform.wrapper):
        return Declined(Why.NO_WRAPPER, platform.name)
    search = [flag for flag in job.flags if flag.role is Role.SEARCH_PATH]
    project = _project_flags(search, sdk_include)
    if not all(os.path.isabs(flag.value) for flag in search if flag not in project):
        return Declined(Why.RELATIVE_SYSTEM_FOLDER)
    usual = [platform.wrapper, *(path for path in forced[1:2] if path == DROPPED_DECLARATIONS)]
    shared = for_any_file(job).without("-include")
    shared = shared.adding(*(word for path in usual for word in ("-include", path)))
    shared = shared._replace(flags=tuple(flag for flag in shared.flags if flag not in project))
    folders = tuple(dict.fromkeys(flag.value for flag in search if flag in project))
    header = Header((Stub("", ""),), shared, job.has("-sys-header-deps"), True, may_instantiate)
    wrapper = Choice(header, f"clang's {platform.name} wrapper", (source,), None, folders)

    names = _leading_includes(source, folders) if forced == usual else []
    earlier = list(itertools.takewhile(STANDARD_HEADERS.__contains__, names))
    reorders = any(not name.endswith(".h") for name in earlier)
    # A library's device code calls memcpy, so the front end would have to run again.
    if names[len(earlier) :][:1] != [platform.runtime_header] or (reorders and has_library):
        return wrapper
    header = header._replace(stubs=(Stub("", str(Include(platform.runtime_header, False))),))
    return wrapper._replace(header=header, description=platform.runtime_header, reorders=reorders)


def _project_flags(search: Sequence[Flag], sdk_include: str) -> set[Flag]:
    """Returns the user's search folders, except where they only name a system folder again."""
    internal = {flag for flag in search if flag.name.startswith("-internal-")}
    system = {identity_of(path) for path in (sdk_include, *(f.value for f in internal))}
    internal |= {
        x for x in search if x.name == "-idirafter" and x.value.startswith(f"{sdk_include}/")
    }
    return {flag for flag in set(search) - internal if identity_of(flag.value) not in system}


def _leading_includes(source: Opening, project_folders: Sequence[str]) -> list[str]:
    """Returns their names, as far as a standard name is sure to be none of the project's own."""
    if source.items and any(map(_has_standard_header, project_folders)):
        return []
    names = []
    for item in itertools.takewhile(lambda item: item.is_include, source.items):
        name, is_quoted = item.includes[0]
        if is_quoted and os.path.isfile(os.path.join(os.path.dirname(source.path), name)):
            break
        names.append(name)
    return names


def _has_standard_header(folder: str) -> bool:
    try:
        present = set(map(str.lower, os.listdir(folder)))  # a file system may ignore case
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # it may be searched, though not listed
        return True
    likely = (name for name in STANDARD_HEADERS if name.partition("/")[0] in present)
    return any(os.path.isfile(f"{folder}/{name}") for name in likely)
