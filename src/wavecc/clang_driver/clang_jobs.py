"""Asking clang's driver which jobs it would run."""

import re
from typing import NamedTuple

from wavecc.system import process

Argv = tuple[str, ...]

_WORD = r' "((?>(?:[^"\\]++|\\.)*))"'
_COMMAND = re.compile(rf"^(?>(?:{_WORD})+)\n", re.MULTILINE | re.DOTALL)
_BANNER = re.compile(
    r"^(?:[\w -]*clang version |Target: |Thread model: |InstalledDir: |Build config: "
    r"|Configuration file: |(?:System|User) configuration file directory: ).*\n",
    re.MULTILINE,
)


class JobListing(NamedTuple):
    ok: bool
    jobs: tuple[Argv, ...]
    banner: str
    diagnostics: str


def ask(command: Argv, scratch: str) -> JobListing:
    return parse(*answer(command, scratch))


def answer(command: Argv, scratch: str) -> tuple[str, bool]:
    # If the second variable is set, clang puts all of its temporary files there.
    places = {"TMPDIR": scratch, "CLANG_CRASH_DIAGNOSTICS_DIR": scratch}
    done = process.run((command[0], "-###", *command[1:]), places)
    if done.failed_by_chance:  # callers would take it for a no, and carry on
        raise done.error("clang's driver")
    return done.stderr, done.ok


def parse(text: str, ok: bool) -> JobListing:
    jobs = tuple(_words(line[0]) for line in _COMMAND.finditer(text))
    rest = _COMMAND.sub("", text).replace(" (in-process)\n", "")
    return JobListing(ok, jobs, "".join(_BANNER.findall(rest)), _BANNER.sub("", rest))


def _words(line: str) -> Argv:
    words = re.findall(_WORD, line, re.DOTALL)
    return tuple(re.sub(r"(?s)\\(.)", r"\1", word) if "\\" in word else word for word in words)
