"""Processors that differ, for clang's front end, in nothing but their names."""

import re
from collections.abc import Iterable

from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import Role
from wavecc.targets import processors

PROBE = b'extern "C" __attribute__((device)) void probe() {}\n'

_CPU, _LIBRARY = "-target-cpu", "-mlink-builtin-bitcode"


def processor(job: Cc1) -> str:
    return job.last(_CPU)


def version_library(job: Cc1) -> str | None:
    """The device library that tells the others which processor they are built for."""
    name = f"/oclc_isa_version_{processor(job).removeprefix('gfx')}.bc"
    return next((each for each in job.values(_LIBRARY) if each.endswith(name)), None)


def family(job: Cc1) -> object | None:
    """Equal for jobs that may be siblings. Only `probes` can tell that they are."""
    if not (known := processors.BY_NAME.get(processor(job))):
        return None
    library = version_library(job)
    flags = (x.words for x in job.without(_CPU, Role.DEPFILE).flags if x.words[-1] != library)
    return known.instruction_set, bool(library), *flags


def probes(job: Cc1, source: str) -> tuple[Cc1, ...]:
    """They give the predefined macros, and the features that each function gets."""
    dropped = (Role.PER_FILE, Role.DEPFILE, Role.SEARCH_PATH, Role.DEBUG_INFO, Role.REMARKS)
    bare = job.without(*dropped, "-include", "-D", "-U", "-W")._replace(source=source)
    actions = (("-E", "-dM"), ("-emit-llvm", "-disable-llvm-passes"))
    return tuple(bare.doing(*each, output=f"{source}{each[0]}") for each in actions)


def without_name(answer: bytes, job: Cc1) -> list[bytes]:
    """A probe's output, less the places where it is known to name the processor or its file."""
    name = processor(job).encode()
    known = rb"#define __(?:%s|amdgcn_processor|amdgcn_target_id)__ |; ModuleID|source_filename"
    lines = answer.replace(b'"target-cpu"="%s"' % name, b"").splitlines()
    return sorted(each for each in lines if not re.match(known % name, each))


def shows_features(answers: Iterable[bytes]) -> bool:
    """LLVM 23 lists only those that the processor does not imply."""
    return any(b"-insts" in each and b'"target-features"' in each for each in answers)


def distinguishing_word(words: Iterable[str], jobs: Iterable[Cc1]) -> str | None:
    """One by which a file could tell these jobs apart, also if `##` made a macro's name of it."""
    macros = [f"__{processor(each)}__" for each in jobs]
    return next((x for x in words if "amdgcn" in x or any(x in name for name in macros)), None)
