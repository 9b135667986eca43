"""Matching kernels with patterns, for `--kernel` and for `match` in a settings file alike."""

import fnmatch
import re
from collections.abc import Sequence

_ANONYMOUS = "(anonymous namespace)"
_WILDCARD = re.compile(r"[*?[]")
_BRACKET = re.compile(r"[()]")
_COMPONENT = re.compile(r"(St)?L?(\d{1,9})")
_TAG = re.compile(r"B(\d{1,9})")
_UNIT_SUFFIX = re.compile(r" (?:\(\.|\[clone )")


class Matcher:
    """A file may have a pattern for each of thousands of kernels, so names are looked up."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._exact: dict[str, list[int]] = {}
        self._by_start: dict[str, list[int]] = {}  # what comes before the first wildcard
        for number, pattern in enumerate(patterns):
            # A name that was copied from a report may hold * and [], which are then no wildcards.
            self._exact.setdefault(pattern, []).append(number)
            if wildcard := _WILDCARD.search(pattern):
                self._by_start.setdefault(pattern[: wildcard.start()], []).append(number)
        self._lengths = set(map(len, self._by_start))

    def matching(self, symbol: str, name: str) -> list[int]:
        """Returns the numbers of the patterns that match a kernel, in order."""
        numbers = set(self._exact.get(_with_c_linkage(symbol), ()))
        for spelling in _spellings(symbol, name):
            numbers.update(self._exact.get(spelling, ()))
            starts = {spelling[:length] for length in self._lengths}
            likely = (number for start in starts for number in self._by_start.get(start, ()))
            numbers.update(n for n in likely if fnmatch.fnmatchcase(spelling, self._patterns[n]))
        return sorted(numbers)


def exact_pattern(symbol: str) -> str:
    """Returns a pattern that matches no other kernel. A plain name would match in any namespace."""
    if symbol.startswith("_Z") and not _WILDCARD.search(symbol):
        return symbol
    return _with_c_linkage(symbol)


def abbreviated(symbol: str) -> str:
    """Returns a name such as `grid::fill<...>`, at a cost that no nesting of types can raise."""
    if not symbol.startswith("_Z"):
        return symbol
    is_nested = symbol.startswith("_ZN")
    parts, at = [], len("_ZN" if is_nested else "_Z")
    while component := _COMPONENT.match(symbol, at):
        at = component.end() + int(component[2])
        part = symbol[component.end() : at]
        if component[1]:
            parts.append("std")
        parts.append(_ANONYMOUS if part.startswith("_GLOBAL__N") else part)
        while tag := _TAG.match(symbol, at):
            at = tag.end() + int(tag[1])
        if not is_nested:
            break
    if not parts:
        return symbol
    return "::".join(parts) + ("<...>" if symbol.startswith("I", at) else "")


def _with_c_linkage(symbol: str) -> str:
    return f'extern "C" {symbol}'


def _spellings(symbol: str, name: str) -> set[str]:
    """Returns all that people call a kernel. They leave out its result, its parameters, its
    template arguments and its namespaces."""
    if name == symbol:  # it may have been too long to write out
        name = abbreviated(symbol)
    spellings = {symbol}
    for whole in {name, name.replace(f"{_ANONYMOUS}::", "")}:
        signature = whole.removeprefix("void ")
        instance = _without_parameters(signature)
        template = instance.partition("<")[0]
        own_name = len(template) - len(template.rpartition("::")[2])
        spellings |= {whole, signature, instance, template}
        spellings |= {signature[own_name:], instance[own_name:], template[own_name:]}
    return spellings


def _without_parameters(signature: str) -> str:
    signature = _UNIT_SUFFIX.split(signature, maxsplit=1)[0]
    if not signature.endswith(")"):
        return signature
    depth = 0
    for bracket in _BRACKET.finditer(signature[::-1]):
        depth += 1 if bracket[0] == ")" else -1
        if not depth:
            return signature[: -bracket.end()]
    return signature
