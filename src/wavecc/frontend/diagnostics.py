"""Showing each of clang's diagnostics once, although the job for every target reports it."""

import re
from collections.abc import Iterator

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_INCLUDE_STACK = re.compile(r"In (file included from|module) ")
_HEADLINE = re.compile(r"(?! *\d* \| )(?:.*?: )??(fatal error|error|warning|remark|note): ")
_VERBOSE = re.compile(
    r"^(?:clang -cc1 version |ignoring (?:nonexistent|duplicate) directory |  as it is a non-system"
    r'|#include "..." search starts here:(?s:.*?)^End of search list).*\n',
    re.MULTILINE,
)
_TOTAL = re.compile(r"\d+ (warning|error)s? .*generated.*\.$")


def without_search_path(output: str) -> str:
    """Returns the output as cc1 would have said it without -v."""
    return _VERBOSE.sub("", output)


class Deduplicator:
    """It takes the output of one file's cc1 jobs in turn."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def novel(self, output: str) -> str:
        """Returns what `output` says that no earlier job has said."""
        shown: list[str] = []
        keys = set()
        for kind, text in _groups(output):
            lines = COLOUR.sub("", text).splitlines()
            key = "\n".join(line for line in lines if not _INCLUDE_STACK.match(line))
            if kind == "total":
                if shown:
                    shown.append(text)
            elif kind == "remark" or key not in self._seen:  # remarks describe one target's code
                shown.append(text)
                keys.add(key)
        self._seen |= keys
        return "".join(shown)


def _groups(output: str) -> Iterator[tuple[str, str]]:
    """Yields each diagnostic with its include stack, source lines and notes, and its kind."""
    kind = "other"
    lines: list[str] = []
    stack: list[str] = []
    for line in output.splitlines(keepends=True):
        plain = COLOUR.sub("", line)
        if _INCLUDE_STACK.match(plain):
            stack.append(line)
            continue
        starts = None
        if headline := _HEADLINE.match(plain):
            starts = headline[1]
        elif _TOTAL.match(plain):
            starts = "total"
        if starts not in (None, "note") or kind == "total":
            if lines:
                yield kind, "".join(lines)
            kind, lines = starts or "other", []
        lines += [*stack, line]
        stack = []
    if lines or stack:
        yield kind, "".join(lines + stack)
