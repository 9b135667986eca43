"""Our own diagnostics, and the two ways in which a step says no."""

import os
from collections.abc import Iterable, Sequence
from enum import Enum, unique
from typing import NamedTuple

_COLOURS = {"error": 31, "warning": 35}  # as clang has them


class Place(NamedTuple):
    """A position in a source file."""

    file: str
    line: int
    column: int


class Notice(NamedTuple):
    """A diagnostic of our own."""

    severity: str
    message: str
    place: str = ""  # in the user's source


class WaveccError(Exception):
    """Bad input or a broken installation. It is shown as a diagnostic, never as a traceback."""

    def __init__(self, message: str, *notes: str) -> None:
        super().__init__(message, *notes)
        self.message = message
        self.notes = notes

    def __str__(self) -> str:
        return self.message


@unique
class Why(Enum):
    """Each reason to leave a fast path, in the words of `-v`."""

    # Why a whole command goes to plain clang.
    PASSTHROUGH = "WAVECC_PASSTHROUGH is set"
    SDK_COMPILER = "it is the SDK's own compiler"
    UNKNOWN_TARGETS = "only clang knows the targets"
    NO_HOST = "the host's code is not compiled"
    NO_GPU_SOURCE = "there is no HIP source to compile"
    CLANG_ONLY_FLAG = "wavecc leaves {} to plain clang"
    UNLISTED_PROCESSOR = "wavecc's device link does not know {}"
    WRAPPED_LINK = "the new offload driver does a link of relocatable code itself, given {}"
    IRREGULAR_SOURCE = "'{}' is not a regular file"
    COMMAND_REJECTED = "clang's driver rejects the command"
    OTHER_CLANG_VERSION = "{} is not clang {}, as libLLVM is"
    UNUSUAL_JOBS = "clang's jobs are not the usual ones of a compile for a GPU"
    UNTESTED_NVPTX = "wavecc's back end for NVPTX was never tested with this LLVM"

    # Why clang's back end does the work.
    UNHANDLED_FLAG = "our back end does not handle {}"
    UNHANDLED_LINKER_FLAG = "our back end does not handle the linker's {}"
    DEVICE_CONSTRUCTORS = "our back end does not handle device constructors"
    UNEXPECTED_OBJECT = "LLVM has named the processor in its object in an unknown way"
    VECTORISER_LEVEL = "LLVM's C API cannot run {} at -{}"
    LLVM_ERROR = "{}"
    NO_LIBLLVM = "{} has no libLLVM that wavecc can use"
    UNLOADABLE_LLVM = "cannot load libLLVM: {}"
    BACK_END_CRASHED = "our back end crashed"
    JOB_FAILED = "the fast path failed"
    CALLS_IN_LINK = "calls have stayed, whose code depends on how lld parts the module"
    NOTHING_TO_LINK = "no object has code for this target"
    MERGING_FAILED = "merging the objects failed ({})"

    # Why the host is compiled with the real bundle.
    NEEDS_BUNDLE = "with {}, the object may depend on it"
    HOST_NOT_ELF = "the host object is not a 64-bit ELF file"
    SHARED_BUNDLE_SECTION = "the bundle does not have a section to itself"

    # Why no precompiled header is used.
    UNKNOWN_HEADER_FLAG = "the effect of {} on one is not known"
    CONFLICTING_FLAG = "{} does not work with one"
    REPRODUCIBLE = "{} asks for a reproducible build, and precompiling could vary the output"
    NO_WRAPPER = "the file does not start with clang's {} wrapper"
    RELATIVE_SYSTEM_FOLDER = "a system include folder has a relative path"
    SHADOWED_HEADER = "{} takes the place of a precompiled header"
    CACHE_READ_ONLY = "the cache is read-only"
    CACHE_UNWRITABLE = "the cache cannot be written: {}"
    NOT_EDITED_YET = "it is built once the file has been edited, as too few files share it"
    LIGHT_BEGINNING = "it would save too little"
    RESTLESS_HEADER = "the first of its headers changes with each compile"
    REFUSED_BEFORE = "the file had to do without it last time"
    NO_ROOM = "the cache is too small to keep it"
    FIRST_REQUEST = "it is built when a second compile asks for it"
    BEING_BUILT = "another compiler is building it"
    PRECOMPILING_FAILED = "{} it failed ({})"
    MISSING_EMBED = "a file that it embeds is missing"
    HEADER_WARNS = "its headers draw warnings under these flags"
    HEADER_FAILS_ALONE = "its headers do not compile on their own"
    UNUSED_FIELD = "a class in its headers has a private field that they do not use"
    SEES_INCLUDER = "its headers ask for {}, which leads to them"
    TWO_SPELLINGS = "{} is included again under another name"
    OTHER_BEGINNING = "the file does not begin as it seemed to"
    HOST_USES_VARIABLE = "clang would forget that host code in its headers uses {}"
    UNSAVED_STATE = "clang would not save {}"
    UNSAVED_PRAGMA = "clang would not save the effect of #pragma {}"
    SUSPECT_HEADER = "it may be what failed"
    DIAGNOSTIC_IN_HEADER = "a diagnostic points into it"
    DEFINES_DECLARED = "the file defines a member, a friend or a class that it declares"
    DEFERRED_ERROR = "the file reaches a function in it that may not run on this side"
    LAMBDA_NUMBERS = "the file's lambdas would get the numbers of lambdas in it"
    INSTANTIATED_AHEAD = "its templates may not be instantiated ahead, as {}"
    UNNAMED_TYPE = "a type with no name could get another number in the file's symbols"
    UNUSED_TYPES = "one would lose the debug entries of the types that are not used"
    CONSTRUCTOR_HOMING = "from clang 24 on, it could change which classes -g describes in full"
    INCLUDE_ORDER = "the order of the includes matters to memcpy or memset in device code"
    POPPED_PRAGMA = "the file pops what it has pushed ({})"
    DEPRECATED_MACRO = "the file uses a macro that clang has deprecated"
    COUNTS_TOKENS = "the file counts its tokens"

    # Why a target does not take its sibling's front end.
    VERSION_LIBRARY_HAS_CODE = "{} has code"
    DEFINES_VERSION = "the file defines {}"
    OTHER_TRAITS = "clang does not show that it has the macros and features of {}"
    WARNS_FROM_IR = "LLVM may warn of this code, and only clang's whole job has the source for that"
    SIBLING_FAILED = "it failed for {}"
    PASTED_PROCESSOR = "a macro makes the name {}"
    MENTIONS_PROCESSOR = "{} mentions {}"
    OTHER_PREPROCESSING = "the preprocessor makes something else of {}"

    # Why nothing is looked up or kept.
    CACHE_OFF = "WAVECC_CACHE is off"
    CACHE_EMPTY = "the cache's size is 0"
    IRREGULAR_INPUT = "{} is no regular file"
    CHANGED_MEANWHILE = "{} changed during the compile"
    UNOBSERVED = "what clang reads cannot be observed here"
    UNREPEATABLE = "{} {}"
    NOT_REPLAYED = "{} needs a real run"
    SEARCHED_PLUGIN = "the plugin {} is named without its folder"
    UNUSUAL_LINK = "its link takes {}"
    HOLDS_BUNDLE = "it holds the bundle"
    ASSEMBLY_READS_FILES = "its assembly may read a file"
    LLVM_PRINTED = "LLVM printed something"

    # Why the cluster is not used.
    NO_DASK = "Dask is not installed; wavecc's extra 'cluster' brings it"
    BROKEN_DASK = "Dask does not start: {}"
    NO_WORKERS = "it has no workers"
    SILENT_WORKERS = "its workers are silent"
    NO_MATCHING_WORKER = "no worker has this wavecc and LLVM"
    CLIENT_FAILED = "its client failed ({})"
    CLUSTER_ERROR = "{0}"


class Declined(NamedTuple):
    """A fast path does not apply, so the work is done clang's way. `-v` shows the reason."""

    why: Why
    subject: str = ""  # for the first gap in its words
    detail: str = ""  # for the second

    @property
    def reason(self) -> str:
        return self.why.value.format(self.subject, self.detail)

    def __str__(self) -> str:
        return self.reason


def listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def closest(word: str, known: Iterable[str], least_likeness: float = 0.6) -> str | None:
    import difflib  # too slow to import for every compile

    def likeness(other: str) -> tuple[float, int]:
        ratio = difflib.SequenceMatcher(None, word[:100], other).ratio()
        return ratio, sum(a == b for a, b in zip(word, other, strict=False))

    best = max(known, key=likeness, default=None)
    return best if best and likeness(best)[0] >= least_likeness else None


def suggestion(word: str, known: Iterable[str]) -> str:
    names = list(known)
    close = closest(word, names)
    return f"did you mean '{close}'?" if close else f"choose from {', '.join(names)}"


def render(
    program: str, what: str | Notice | WaveccError | OSError, has_colour: bool = False
) -> str:
    """Lines in the shape of clang's diagnostics. Text is a tool's own output, and stays so."""
    if isinstance(what, str):
        return what
    if isinstance(what, Notice):
        notices = [what]
    elif isinstance(what, WaveccError):
        notices = [Notice("error", what.message), *(Notice("note", note) for note in what.notes)]
    else:
        cause = what.strerror or str(what)
        if isinstance(what, FileNotFoundError) and not what.filename and not os.stat(".").st_nlink:
            cause = "the working folder has been deleted"
        notices = [Notice("error", f"{what.filename}: {cause}" if what.filename else cause)]
    if has_colour:
        return "".join(_in_colour(notice, program) for notice in notices)
    return "".join(f"{place or program}: {level}: {text}\n" for level, text, place in notices)


def _in_colour(notice: Notice, program: str) -> str:
    bold, plain = "\x1b[1m", "\x1b[0m"
    colour = f"\x1b[0;1;{_COLOURS.get(notice.severity, 36)}m"
    origin = f"{bold}{notice.place}: {plain}" if notice.place else f"{program}: "
    text = notice.message if notice.severity == "note" else f"{bold}{notice.message}{plain}"
    return f"{origin}{colour}{notice.severity}: {plain}{text}\n"
