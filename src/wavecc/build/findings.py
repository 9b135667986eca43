"""Putting into words what our back end found in one file, over all of its targets."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from wavecc.backend import Warnings
from wavecc.errors import Declined, Notice, listed
from wavecc.frontend import Cc1
from wavecc.llvm import library
from wavecc.own_warnings import TOOLCHAIN_FALLBACK, OwnWarning
from wavecc.passes import Decision
from wavecc.system import files

_GROUPS = (
    ("frame-larger-than", "stack frame size"),
    ("pass-failed", "loop not "),
    ("pass-failed", "occupancy target"),
)
_NAMED = 3  # kernels in one warning; a template can have hundreds that are alike


def own_warnings(source: str, by_target: Mapping[str, Sequence[Decision]]) -> Iterator[OwnWarning]:
    """One for each cause, however many kernels and targets it holds for."""
    subjects: dict[tuple[str, str], dict[str, list[str]]] = {}
    for target, decisions in by_target.items():
        for each in decisions:
            if each.warning:
                by = subjects.setdefault((each.warning, each.reason), {})
                by.setdefault(target, []).append(each.subject)
    for (name, reason), by in subjects.items():
        targets: dict[tuple[str, ...], list[str]] = {}
        for target, names in by.items():
            targets.setdefault(tuple(sorted(set(names))), []).append(target)
        for kernels, alike in targets.items():
            named = listed([f"'{each}'" for each in kernels], _NAMED)
            yield OwnWarning(name, f"in {named} on {', '.join(alike)}, {reason}", source)


def of_toolchain(failure: Declined) -> Iterator[OwnWarning]:
    """Other reasons to decline lie in the file, but this one slows every compile."""
    if failure.reason.startswith(library.UNLOADABLE):
        message = f"{failure.reason}, so plain clang does the work; 'wavetool doctor' says more"
        yield OwnWarning(TOOLCHAIN_FALLBACK, message)


def llvm_warnings(warnings: Warnings, job: Cc1, target: str) -> Iterator[Notice]:
    """In LLVM's own words, as clang would word those of other code."""
    for text in dict.fromkeys((*warnings.optimiser, *warnings.code_generator)):
        group = next((name for name, sign in _GROUPS if sign in text), "backend-plugin")
        if level := _severity(group, job):
            option = f"-Werror,-W{group}" if level == "error" else f"-W{group}"
            yield Notice(level, f"{without_place(text)} on {target} [{option}]", job.source)


def without_place(text: str) -> str:
    return text.removeprefix("<unknown>:0:0: ")


def _severity(group: str, job: Cc1) -> str | None:
    def last(*names: str) -> str | None:
        return next((each for each in reversed(job.values("-W")) if each in names), None)

    if job.has("-w") or last(group, f"no-{group}", f"error={group}") == f"no-{group}":
        return None
    choice = last(f"error={group}", f"no-error={group}") or last("error", "no-error")
    return "error" if choice and choice.startswith("error") else "warning"


def excerpt(place: str) -> str:
    """The line at `file:line:column` with a caret, as clang shows it."""
    found = re.fullmatch(r"(.*):(\d+):(\d+)", place, re.DOTALL)
    with contextlib.suppress(OSError, IndexError):
        if found and os.path.isfile(found[1]):
            line = files.read(found[1]).splitlines()[int(found[2]) - 1]
            text, before = (_shown(each) for each in (line, line[: max(int(found[3]) - 1, 0)]))
            return f"{found[2]:>5} | {text}\n{'':>5} | {' ' * len(before)}^\n"
    return ""


def _shown(line: bytes) -> str:
    text = line.decode("utf-8-sig", "replace").expandtabs()
    return "".join(each if each.isprintable() else "?" for each in text)
