"""Asking clang's driver which jobs it would run."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.cache.manifest import NOTHING
from wavecc.engine import Hint, Result
from wavecc.engine.core import Work
from wavecc.system import process

Argv = tuple[str, ...]

_WORD = r' "((?>(?:[^"\\]++|\\.)*))"'
_COMMAND = re.compile(rf"^(?>(?:{_WORD})+)\n", re.MULTILINE | re.DOTALL)
_RECORDING = ("-dwarf-debug-flags", "-record-command-line")
_BANNER = re.compile(
    r"^(?:[\w -]*clang version |Target: |Thread model: |InstalledDir: |Build config: "
    r"|Configuration file: |(?:System|User) configuration file directory: ).*\n",
    re.MULTILINE,
)
_SCRATCH = "\0"
_READ_BY_DRIVER = re.compile(
    r"(?:CC|CCC|CLANG|HIP|LLVM|ROCM|RC|AS)_.*|.*PATH|PWD|SOURCE_DATE_EPOCH|COLUMNS|NO_COLOR"
)
# With these the driver looks at the CPU, at chance, or at files that we do not watch.
_LOOKING_FURTHER = (
    *("--config", "--sysroot", "--gcc", "-B", "-fuse-cuid", "-stdlib", "-fprofile"),
    *("-ftime-trace=", "-fbuild-session", "-fcodegen-data", "--hip-device-lib=", "--hipstdpar"),
)
_OF_CUDA = ("include/cuda.h", "bin", "nvvm/libdevice")
_NAMED_IN_BANNER = r"(?m)^(?:InstalledDir|.*onfiguration file.*?): (.*)"


class JobListing(NamedTuple):
    ok: bool
    jobs: tuple[Argv, ...]
    banner: str
    diagnostics: str


class ListJobs(NamedTuple):
    """What clang's driver says of a compile holds while the installations stay the same."""

    command: Argv
    working_folder: str
    variables: list[tuple[str, str]]
    are_present: list[bool]  # the inputs, and the precompiled forms of forced headers
    scratch: Hint[str]

    async def run(self, work: Work) -> Result[str] | JobListing:
        clang, scratch = self.command[0], self.scratch.value
        roots = self._values_of("--cuda-path=")
        of_cuda = (f"{root}/{part}" for root in roots for part in _OF_CUDA)
        observed = NOTHING.with_stamps((clang, *installations(clang), *of_cuda))
        text, ok = _answer(tuple(x.replace(_SCRATCH, scratch) for x in self.command), scratch)
        listing = _parse(text, ok)
        if not ok or ("nvptx" in text and not roots):  # we do not know where it found a toolkit
            return listing
        named = (*re.findall(_NAMED_IN_BANNER, listing.banner), *self._values_of("--prefix="))
        return Result(text.replace(scratch, _SCRATCH), observed=observed.with_stamps(named))

    def _values_of(self, prefix: str) -> list[str]:
        return [word.removeprefix(prefix) for word in self.command if word.startswith(prefix)]


def recall(command: Argv, inputs: Sequence[str], work: Work) -> JobListing:
    """Does what `ask` does, unless the cache has the answer."""
    scratch = work.engine.scratch
    looks_further = any(word.startswith(_LOOKING_FURTHER) or "=native" in word for word in command)
    if looks_further or re.search(r'[\\"$]', scratch):
        return ask(command, scratch)
    variables = variables_read(work)
    are_present = [*map(os.path.isfile, (*inputs, *_precompiled_forms(command)))]
    neutral = tuple(word.replace(scratch, _SCRATCH) for word in command)
    answer = work.now(ListJobs(neutral, os.getcwd(), variables, are_present, Hint(scratch)))
    if isinstance(answer, JobListing):
        return answer
    return _parse(answer.value.replace(_SCRATCH, scratch), ok=True)


def variables_read(work: Work) -> list[tuple[str, str]]:
    environ = {"PWD": os.getcwd(), **work.engine.environ}  # only some callers set it
    return sorted(pair for pair in environ.items() if _READ_BY_DRIVER.fullmatch(pair[0]))


def ask(command: Argv, scratch: str) -> JobListing:
    return _parse(*_answer(command, scratch))


def configuration_folders(clang: str) -> dict[str, str]:
    from wavecc.request.configuration_files import OWN_FOLDER, SYSTEM_FOLDER, USER_FOLDER

    said = dict(re.findall(r"(?m)^(.*?): (.*)", process.run((clang, "-v"), {}).stderr))
    return {
        USER_FOLDER: said.get("User configuration file directory", ""),
        SYSTEM_FOLDER: said.get("System configuration file directory", ""),
        OWN_FOLDER: said.get("InstalledDir", ""),
    }


def installations(clang: str) -> Iterator[str]:
    """Yields the folders that change when a GCC comes or goes, whose headers clang would take."""
    yield from ("/opt/rh", "/usr/include/c++")
    for prefix in ("/usr", os.path.dirname(os.path.dirname(clang))):
        for folder in (f"{prefix}/lib/gcc", f"{prefix}/lib64/gcc"):
            yield folder
            for pattern in ("*", "*/*"):
                yield from glob.glob(f"{glob.escape(folder)}/{pattern}")


def _precompiled_forms(command: Argv) -> Iterator[str]:
    """The driver takes one of these in the place of a header, if it is there."""
    for flag, following in itertools.pairwise((*command, "")):
        if forced := re.fullmatch(r"--?include=?(.*)", flag, re.DOTALL):
            yield from (f"{forced[1] or following}.{suffix}" for suffix in ("pch", "gch"))


def _answer(command: Argv, scratch: str) -> tuple[str, bool]:
    # If the second variable is set, clang puts all of its temporary files there.
    places = {"TMPDIR": scratch, "CLANG_CRASH_DIAGNOSTICS_DIR": scratch}
    done = process.run((command[0], "-###", *command[1:]), places)
    if done.failed_by_chance:  # callers would take it for a no, and carry on
        raise done.error("clang's driver")
    return done.stderr, done.ok


def _parse(text: str, ok: bool) -> JobListing:
    jobs = tuple(_as_if_run(_words(line[0])) for line in _COMMAND.finditer(text))
    rest = _COMMAND.sub("", text).replace(" (in-process)\n", "")
    return JobListing(ok, jobs, "".join(_BANNER.findall(rest)), _BANNER.sub("", rest))


def _as_if_run(job: Argv) -> Argv:
    """A job that records the driver's command line in its object must not record our `-###`."""
    return tuple(
        word.replace(" -###", "", 1) if before in _RECORDING else word
        for before, word in itertools.pairwise(("", *job))
    )


def _words(line: str) -> Argv:
    words = re.findall(_WORD, line, re.DOTALL)
    return tuple(re.sub(r"(?s)\\(.)", r"\1", word) if "\\" in word else word for word in words)
