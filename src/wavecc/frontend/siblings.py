"""Processors that differ, for clang's front end, in nothing but their names."""

import re
from collections.abc import Iterable

from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import DWO_NAME, DWO_OUTPUT, Role
from wavecc.targets import processors

PROBE = b'extern "C" __attribute__((device)) void probe() {}\n'

_LIBRARY = "-mlink-builtin-bitcode"


def version_library(job: Cc1) -> str | None:
    """Returns the device library that tells the others which processor they are built for."""
    name = f"/oclc_isa_version_{job.processor.removeprefix('gfx')}.bc"
    return next((path for path in job.values(_LIBRARY) if path.endswith(name)), None)


def family(job: Cc1) -> object | None:
    """Returns a value that is equal for possible siblings. Only `probes` can tell for sure."""
    if not (known := processors.BY_NAME.get(job.processor)):
        return None
    library = version_library(job)
    # The IR has the name of the split debug information, but objects take it from the flag.
    own = (DWO_OUTPUT,) if job.has("-fgpu-rdc") else (DWO_OUTPUT, DWO_NAME)
    flags = (flag.words for flag in job.for_processor("").without(Role.DEPFILE, *own).flags)
    return known.instruction_set, bool(library), *(words for words in flags if words[-1] != library)


def probes(job: Cc1, source: str) -> tuple[Cc1, ...]:
    """Returns jobs that give the predefined macros, and the features that each function gets."""
    dropped = (Role.PER_FILE, Role.DEPFILE, Role.SEARCH_PATH, Role.DEBUG_INFO, Role.REMARKS)
    bare = (
        job.for_other_purpose()
        .without(*dropped, "-include", "-D", "-U", "-W")
        ._replace(source=source)
    )
    actions = (("-E", "-dM"), ("-emit-llvm", "-disable-llvm-passes"))
    return tuple(bare.doing(*action, output=f"{source}{action[0]}") for action in actions)


def without_name(answer: bytes, job: Cc1) -> list[bytes]:
    """Returns a probe's output, less where it is known to name the processor or its file."""
    name = job.processor.encode()
    known = rb"#define __(?:%s|amdgcn_processor|amdgcn_target_id)__ |; ModuleID|source_filename"
    triple = job.last("-triple").encode()
    lines = answer.replace(b'"target-cpu"="%s"' % name, b"").replace(triple, b"").splitlines()
    return sorted(line for line in lines if not re.match(known % name, line))


def without_name_macros(preprocessed: bytes, job: Cc1) -> bytes:
    """Returns the output of `-E -dD`, less the first definitions, which are clang's own."""
    for name in (job.processor, "amdgcn_processor", "amdgcn_target_id"):
        preprocessed = re.sub(rb"\n#define __%s__ .*" % name.encode(), b"", preprocessed, count=1)
    return preprocessed


def restated(stderr: str, given: Cc1, wanted: Cc1) -> str:
    """Returns one job's diagnostics as its sibling would have summed them up."""
    old, new = (f" when compiling for {job.processor}." for job in (given, wanted))
    return stderr.replace(old, new)


def shows_features(answers: Iterable[bytes]) -> bool:
    """Returns whether the probes list all features. LLVM 23 omits those of the processor."""
    return any(b"-insts" in text and b'"target-features"' in text for text in answers)


def distinguishing_word(words: Iterable[str], jobs: Iterable[Cc1]) -> str | None:
    """Returns a word by which a file could tell the jobs apart, even with the help of `##`."""
    macros = [f"__{job.processor}__" for job in jobs]
    hits = (word for word in words if "amdgcn" in word or any(word in name for name in macros))
    return next(hits, None)
