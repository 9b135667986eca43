"""Putting into words how the compilations of one file, or the targets of one link, have fared."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from wavecc.backend import CodegenOptions, Outcome, Warnings
from wavecc.build import Attempt, Crash, Failed, Say
from wavecc.engine.core import Work
from wavecc.engine.journal import Verdict
from wavecc.errors import Declined, Notice, WaveccError, Why, listed
from wavecc.frontend import Cc1
from wavecc.own_warnings import TOOLCHAIN_FALLBACK, OwnWarning
from wavecc.passes import Decision
from wavecc.plan import Device, Plan
from wavecc.system import files
from wavecc.system.process import Exit

_GROUPS = (
    ("frame-larger-than", "stack frame size"),
    ("pass-failed", "loop not "),
    ("pass-failed", "occupancy target"),
)
# What cc1 says under -v alone.
_VERBOSE = re.compile(
    r"^(?:clang -cc1 version |ignoring (?:nonexistent|duplicate) directory |  as it is a non-system"
    r'|#include "..." search starts here:(?s:.*?)^End of search list).*\n',
    re.MULTILINE,
)
_NAMED = 3  # kernels in one warning; a template can have hundreds that are alike


class Reporter:
    def __init__(self, plan: Plan, say: Say) -> None:
        self._plan, self._say = plan, say
        self._seen: set[str] = set()  # the diagnostics that earlier jobs have given
        self._decisions: dict[str, Sequence[Decision]] = {}  # by target
        self._fallbacks: dict[OwnWarning, None] = {}

    async def compilation(self, job: Cc1, result: Attempt, work: Work) -> None:
        """Shows what its jobs said that no earlier one has, and why it failed if it did."""
        stderr, cause = result.stderr, result.cause if isinstance(result, Failed) else None
        if job.has("-v") and not self._plan.is_verbose:
            stderr = _VERBOSE.sub("", stderr)
        if isinstance(cause, Exit) and cause.crashed:
            from wavecc.build import crash

            # The stack dump goes into the reproducer, for it buries the one line that matters.
            self._say(self._novel(stderr.partition("PLEASE submit a bug report")[0]))
            self._say(Notice("error", _crashed(cause, work)))
            done = cause._replace(stderr=stderr)
            script = await crash.save_clang(self._plan.crash_folder, job, done, work)
            self._say(Notice("note", f"reproducer: {script}"))
            return
        self._say(self._novel(stderr))
        if isinstance(cause, Crash):
            self.crash(cause, Notice("error", _crashed(cause.done, work)))
        elif isinstance(cause, Declined | WaveccError):
            self.refusal(f"{work.source}, {work.target}", cause)

    def _novel(self, stderr: str) -> str:
        if not stderr:
            return ""
        from wavecc.frontend import diagnostics

        return diagnostics.novel(stderr, self._seen)

    def recovery(self, failed: Failed, work: Work) -> None:
        """Tells of a failure after which plain clang took over, if the user can do something."""
        cause = failed.cause
        if isinstance(cause, Crash):
            self.crash(
                cause, Notice("warning", f"{_crashed(cause.done, work)}; plain clang took over")
            )
        elif death_in(failed):
            self._say(
                Notice("warning", f"{work.source}, {work.target}: {cause}; plain clang took over")
            )
        elif (
            isinstance(cause, Declined) and cause.why is Why.UNLOADABLE_LLVM
        ):  # it slows all compiles
            message = f"{cause}, so plain clang does the work; 'wavetool doctor' says more"
            self._fallbacks[OwnWarning(TOOLCHAIN_FALLBACK, message)] = None

    def crash(self, failure: Crash, headline: Notice) -> None:
        from wavecc.build import crash

        script = crash.save_back_end(self._plan.crash_folder, failure.job, failure.done)
        self._say(headline)
        self._say(Notice("note", f"reproducer: {script}"))

    def refusal(self, subject: str, cause: Declined | WaveccError) -> None:
        error = WaveccError(without_place(cause.reason)) if isinstance(cause, Declined) else cause
        self._say(Notice("error", f"{subject}: {error.message}"))
        for note in error.notes:
            self._say(Notice("note", note))

    def back_end(self, device: Device, outcome: Outcome, work: Work, are_worded: bool) -> bool:
        """Shows what our back end decided and found. Returns False if a warning is an error."""
        self._decisions[device.target] = outcome.decisions
        for decision in outcome.decisions:
            step, subject, reason = decision.step, decision.subject, decision.reason
            work.note(step, Verdict.NOTED, text=str(decision), subject=subject, reason=reason)
        options = device.codegen_options
        # LLVM makes some remarks unasked, as of a loop that was to be vectorised. clang drops them.
        if not are_worded and isinstance(options, CodegenOptions) and options.remarks:
            from wavecc.backend import remarks

            self._say("".join(remarks.render(text, options.remarks) for text in outcome.remarks))
        return are_worded or self.say_all(_llvm_warnings(outcome.warnings, device))

    def own_warnings(self, source: str) -> list[OwnWarning]:
        """Returns one for each cause, however many kernels and targets it holds for."""
        warnings = [*self._fallbacks]
        subjects: dict[tuple[str, str], dict[str, list[str]]] = {}
        for target, decisions in self._decisions.items():
            for decision in decisions:
                if decision.warning:
                    by_target = subjects.setdefault((decision.warning, decision.reason), {})
                    by_target.setdefault(target, []).append(decision.subject)
        for (name, reason), by_target in subjects.items():
            targets: dict[tuple[str, ...], list[str]] = {}
            for target, names in by_target.items():
                targets.setdefault(tuple(sorted(set(names))), []).append(target)
            for kernels, alike in targets.items():
                named = listed([f"'{kernel}'" for kernel in kernels], _NAMED)
                warnings.append(
                    OwnWarning(name, f"in {named} on {', '.join(alike)}, {reason}", source)
                )
        return warnings

    def say_all(self, notices: Iterable[Notice]) -> bool:
        """Returns False if one is an error."""
        severities = set()
        for notice in notices:
            self._say(notice)
            self._say(_excerpt(notice.place))
            severities.add(notice.severity)
        return "error" not in severities


def death_in(failed: Failed) -> str:
    """Returns how a process of our back end died, if one did.

    Whoever takes over gives the kernels in another order, which must not happen without a word.
    """
    cause = failed.cause
    if isinstance(cause, Crash):
        return f"{Declined(Why.BACK_END_CRASHED)} ({cause.done.describe()})"
    return str(cause) if isinstance(cause, Declined) and cause.why is Why.MERGING_FAILED else ""


def without_place(text: str) -> str:
    return text.removeprefix("<unknown>:0:0: ")


def _crashed(done: Exit, work: Work) -> str:
    return f"LLVM crashed while compiling {work.source} for {work.target} ({done.describe()})"


def _llvm_warnings(warnings: Warnings, device: Device) -> Iterator[Notice]:
    """Yields them in LLVM's own words, as clang would word those of other code."""
    for text in dict.fromkeys((*warnings.optimiser, *warnings.code_generator)):
        group = next((name for name, sign in _GROUPS if sign in text), "backend-plugin")
        if level := _severity(group, device.job):
            option = f"-Werror,-W{group}" if level == "error" else f"-W{group}"
            message = f"{without_place(text)} on {device.target} [{option}]"
            yield Notice(level, message, device.job.source)


def _severity(group: str, job: Cc1) -> str | None:
    def last(*names: str) -> str | None:
        return next((name for name in reversed(job.values("-W")) if name in names), None)

    if job.has("-w") or last(group, f"no-{group}", f"error={group}") == f"no-{group}":
        return None
    choice = last(f"error={group}", f"no-error={group}") or last("error", "no-error")
    return "error" if choice and choice.startswith("error") else "warning"


def _excerpt(place: str) -> str:
    """Returns the line at `file:line:column` with a caret, as clang shows it."""
    parts = re.fullmatch(r"(.*):(\d+):(\d+)", place, re.DOTALL)
    with contextlib.suppress(OSError, IndexError):
        if parts and os.path.isfile(parts[1]):
            line = files.read(parts[1]).splitlines()[int(parts[2]) - 1]
            text, before = _shown(line), _shown(line[: max(int(parts[3]) - 1, 0)])
            return f"{parts[2]:>5} | {text}\n{'':>5} | {' ' * len(before)}^\n"
    return ""


def _shown(line: bytes) -> str:
    text = line.decode("utf-8-sig", "replace").expandtabs()
    return "".join(character if character.isprintable() else "?" for character in text)
