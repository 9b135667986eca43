"""Processors that differ, for clang's front end, in nothing but their names."""

import re
from collections.abc import Iterable

from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import DWO_NAME, DWO_OUTPUT, Role
from wavecc.targets import processors

PROBE = b'extern "C" __attribute__((device)) void probe() {}\n'

# They also set up clang's target machine, but not if its job starts from IR.
FOR_TARGET_MACHINE = (
    *(
        "-menable-no-infs",
        "-menable-no-nans",
        "-fno-signed-zeros",
        "-fapprox-func",
        "-mreassociate",
    ),
    *("-freciprocal-math", "-funsafe-math-optimizations", "-ffinite-math-only", "-ffast-math"),
)

_LIBRARY = "-mlink-builtin-bitcode"
_VERSION = re.compile(rb"(?m)^(@__oclc_ISA_version = internal [^\n]* constant i32 )(\d+)")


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


def retargeted(text: bytes, given: Cc1, wanted: Cc1) -> bytes | None:
    """Returns the text of IR that the other job would have made, if that can be told."""
    old, new = (b'"target-cpu"="%s"' % job.processor.encode() for job in (given, wanted))
    triples = (b'\ntarget triple = "%s"\n' % x.last("-triple").encode() for x in (given, wanted))
    text = text.replace(old, new).replace(next(triples), next(triples), 1)
    if not version_library(wanted) or b"\n@__oclc_ISA_version = " not in text:
        return text
    found = _VERSION.search(text)
    if not found or int(found[2]) != _isa_version(given) or not _isa_version(wanted):
        return None
    number = b"%d" % _isa_version(wanted)
    # Older releases list the uses of a number, which change here and which no pass looks at.
    order = rb"\n *uselistorder i32 (?:%s|%s), .*" % (found[2], number)
    return re.sub(order, b"", text[: found.start(2)] + number + text[found.end(2) :])


def _isa_version(job: Cc1) -> int:
    """Returns the device libraries' number for the processor, or 0 for a generic one."""
    parts = re.fullmatch(r"gfx(\d+)(\d)([0-9a-f])", job.processor)
    return int(parts[1]) * 1000 + int(parts[2]) * 100 + int(parts[3], 16) if parts else 0


def restated(stderr: str, given: Cc1, wanted: Cc1) -> str:
    """Returns one job's diagnostics as its sibling would have summed them up."""
    names = (job.last("-target-cpu") or job.last("-triple") for job in (given, wanted))
    old, new = (f" when compiling for {name}." for name in names)
    return stderr.replace(old, new)


def shows_features(answers: Iterable[bytes]) -> bool:
    """Returns whether the probes list all features. LLVM 23 omits those of the processor."""
    return any(b"-insts" in text and b'"target-features"' in text for text in answers)


def distinguishing_word(words: Iterable[str], jobs: Iterable[Cc1]) -> str | None:
    """Returns a word by which a file could tell the jobs apart, even with the help of `##`."""
    macros = [f"__{job.processor}__" for job in jobs]
    hits = (word for word in words if "amdgcn" in word or any(word in name for name in macros))
    return next(hits, None)
