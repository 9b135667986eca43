"""Showing each of clang's diagnostics once, although the job for every target reports it."""

import re
from collections.abc import Iterator

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_INCLUDE_STACK = re.compile(r"In (file included from|module) ")
_HEADLINE = re.compile(r"(?! *\d* \| )(?:.*?: )??(fatal error|error|warning|remark|note): ")
_TOTAL = re.compile(r"\d+ (warning|error)s? .*generated.*\.$")


def novel(output: str, seen: set[str]) -> str:
    """Returns what `output` says that no earlier job has said, and adds that to `seen`."""
    shown: list[str] = []
    keys = set()
    for kind, text in _groups(output):
        lines = COLOUR.sub("", text).splitlines()
        key = "\n".join(line for line in lines if not _INCLUDE_STACK.match(line))
        if kind == "total":
            if shown:
                shown.append(text)
        elif kind == "remark" or key not in seen:  # remarks describe one target's code
            shown.append(text)
            keys.add(key)
    seen |= keys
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
