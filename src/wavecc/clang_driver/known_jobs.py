"""What clang's driver said of a compile before, for as long as it would say the same."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from wavecc.cache.identity import stamp
from wavecc.cache.store import OTHERS, Entry, Store
from wavecc.clang_driver import clang_jobs
from wavecc.clang_driver.clang_jobs import Argv, JobListing

_SCRATCH = "\0"
_READ_BY_DRIVER = re.compile(
    r"(?:CC|CCC|CLANG|HIP|LLVM|ROCM|RC|AS)_.*|.*PATH|PWD|SOURCE_DATE_EPOCH|COLUMNS|NO_COLOR"
)
# With these the driver looks at the CPU, at chance, or at files that we do not watch.
_LOOKING_FURTHER = ("--config", "--sysroot", "--gcc", "-B", "-fuse-cuid", "-stdlib", "-fprofile")
_OF_CUDA = ("include/cuda.h", "bin", "nvvm/libdevice")
_NAMED_IN_BANNER = re.compile(r"^(?:InstalledDir|.*onfiguration file.*?): (.*)", re.MULTILINE)


def ask(
    command: Argv, inputs: Sequence[str], scratch: str, environ: Mapping[str, str], store: Store
) -> JobListing:
    is_plain = not any(each.startswith(_LOOKING_FURTHER) or "=native" in each for each in command)
    if not is_plain or re.search(r'[\\"$]', scratch):
        return clang_jobs.ask(command, scratch)
    environ = {"PWD": os.getcwd(), **environ}  # only some callers set it
    variables = sorted(each for each in environ.items() if _READ_BY_DRIVER.fullmatch(each[0]))
    present = [*map(os.path.isfile, (*inputs, *_precompiled_forms(command)))]
    key = store.key("jobs", stamp(command[0]), command, os.getcwd(), variables, present)
    if entry := store.get(OTHERS, key):
        text, stamps = entry.fields
        if all(stamp(path) == then for path, then in stamps.items()):
            return clang_jobs.parse(text.replace(_SCRATCH, scratch), ok=True)
    roots = [each.partition("=")[2] for each in command if each.startswith("--cuda-path=")]
    watched = (*installations(command[0]), *(f"{x}/{part}" for x in roots for part in _OF_CUDA))
    stamps = {path: stamp(path) for path in watched}
    text, ok = clang_jobs.answer(command, scratch)
    listing = clang_jobs.parse(text, ok)
    if ok and (roots or "nvptx" not in text):  # we do not know where it found a toolkit
        prefixes = (each.partition("=")[2] for each in command if each.startswith("--prefix="))
        stamps |= {x: stamp(x) for x in (*_NAMED_IN_BANNER.findall(listing.banner), *prefixes)}
        store.put(OTHERS, key, Entry([text.replace(scratch, _SCRATCH), stamps]))
    return listing


def _precompiled_forms(command: Argv) -> Iterator[str]:
    """The driver takes one of these in the place of a header, if it is there."""
    for flag, following in itertools.pairwise((*command, "")):
        if found := re.fullmatch(r"--?include=?(.*)", flag, re.DOTALL):
            yield from (f"{found[1] or following}.{suffix}" for suffix in ("pch", "gch"))


def installations(clang: str) -> Iterator[str]:
    """The folders that change when a GCC comes or goes, whose C++ headers clang would take."""
    yield from ("/opt/rh", "/usr/include/c++")
    for prefix in ("/usr", os.path.dirname(os.path.dirname(clang))):
        for folder in (f"{prefix}/lib/gcc", f"{prefix}/lib64/gcc"):
            yield folder
            for pattern in ("*", "*/*"):
                yield from glob.glob(f"{glob.escape(folder)}/{pattern}")
