"""Matching kernels with patterns, for `--kernel`, a settings file and the page's search alike."""

import fnmatch
import functools
import re
from collections.abc import Sequence

from wavecc.binary import name_length

ELISION = "..."  # stands for what a short name leaves out

_ANONYMOUS = "(anonymous namespace)"
_WILDCARD = re.compile(r"[*?[]")
_BRACKET = re.compile(r"[()]")
_COMPONENT = re.compile(r"(St)?L?(\d{1,9})")
_TAG = re.compile(r"B(\d{1,9})")
_UNIT_SUFFIX = re.compile(r" (?:\(\.|\[clone )")
# An argument may be written without its cast and its namespaces.
_OPTIONAL = r"(?:\([\w:]+\))?(?:(?:\w+|\(anonymousnamespace\))::)*"
_OPTIONAL_PARTS = re.compile(rf"(?<=[<(,]){_OPTIONAL}")
# As in fnmatch, the first member of a set may be a closing bracket.
_AHEAD_OF_ARGUMENT = re.compile(r"(\[(?:!.|[^!])[^]]*\])|[<(,]")
_LITERAL_START = re.compile(r"[^*?[<(]*")
# Under -fgpu-rdc a static kernel's name ends in the CUID, which changes with the build.
_CUID = re.compile(r"(?: \(| \[clone )?\.(?:intern|static|anon)\.[0-9a-f]+[)\]]?")
_NESTED = re.compile(r"_ZN[VK]*[RO]?")
_MARK = re.compile(r"\(anonymous namespace\)|decltype ?\(|\boperator\b| <[<=]? |[<>()]| ")


class Matcher:
    """A file may have a pattern for each of thousands of kernels, so names are looked up."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [without_spaces(x).replace(ELISION, "*") for x in patterns]
        self._as_typed: dict[str, list[int]] = {}
        self._by_outline: dict[str, list[int]] = {}
        self._by_start: dict[str, list[int]] = {}
        for number, pattern in enumerate(self._patterns):
            self._as_typed.setdefault(patterns[number], []).append(number)
            if _WILDCARD.search(pattern):
                start = _LITERAL_START.findall(pattern)[0]
                self._by_start.setdefault(start, []).append(number)
            else:
                self._by_outline.setdefault(_OPTIONAL_PARTS.sub("", pattern), []).append(number)
        self._lengths = set(map(len, self._by_start))

    def matching(self, symbol: str, name: str) -> list[int]:
        """Returns the numbers of the patterns that match a kernel, in order."""
        exact = (symbol, with_c_linkage(symbol), exact_pattern(symbol))
        numbers = {n for x in exact for n in self._as_typed.get(x, ())}
        for spelling in map(without_spaces, _spellings(symbol, name)):
            likely = [*self._by_outline.get(_OPTIONAL_PARTS.sub("", spelling), ())]
            for start in {spelling[:length] for length in self._lengths}:
                likely += self._by_start.get(start, ())
            numbers.update(n for n in likely if _expression(self._patterns[n]).match(spelling))
        return sorted(numbers)


def part_of_symbol(pattern: str) -> str:
    """Returns a text that the symbol of every match has in it, which may be empty."""
    start = _LITERAL_START.findall(pattern.replace(ELISION, "*"))[0]
    last = re.split(r"\W", start, flags=re.ASCII)[-1]
    is_implied = any(word.startswith(last) for word in ("void", "std", "operator"))
    return "" if is_implied or last.startswith(("void", "operator")) else last


def without_spaces(text: str) -> str:
    return "".join(text.split())


@functools.cache
def _expression(pattern: str) -> re.Pattern[str]:
    """A name that was copied from a report may have the brackets of an array."""
    if "\0" in pattern:  # no name has one, and it is the mark below
        return re.compile("(?!)")
    forms = []
    for glob in {pattern, pattern.replace("[", "[[]")}:
        marked = _AHEAD_OF_ARGUMENT.sub(lambda match: match[1] or f"{match[0]}\0", glob)
        forms.append(fnmatch.translate(marked).replace("\0", _OPTIONAL))
    return re.compile("|".join(forms))


def exact_pattern(symbol: str) -> str:
    """Returns a pattern that matches no other kernel. A plain name would match in any namespace."""
    symbol = without_cuid(symbol)
    if symbol.startswith("_Z") and not _WILDCARD.search(symbol):
        return symbol
    return with_c_linkage(symbol)


def without_cuid(name: str) -> str:
    return _CUID.sub("", name) if "." in name else name


def abbreviated(symbol: str) -> str:
    """Returns a name such as `grid::fill<...>`, at a cost that no nesting of types can raise."""
    if not symbol.startswith("_Z"):
        return symbol
    text = name_length.as_bytes(symbol)
    nested = _NESTED.match(text)
    parts, at = [], nested.end() if nested else len("_Z")
    while component := _COMPONENT.match(text, at):
        at = component.end() + int(component[2])
        part = text[component.end() : at].encode("latin-1").decode(errors="replace")
        if component[1]:
            parts.append("std")
        parts.append(_ANONYMOUS if part.startswith("_GLOBAL__N") else part)
        while tag := _TAG.match(text, at):
            at = tag.end() + int(tag[1])
        if not nested:
            break
    if not parts:
        return symbol
    return "::".join(parts) + ("<...>" if text.startswith("I", at) else "")


def written(symbol: str, name: str) -> str:
    """A name that was too long to write out is still its symbol."""
    return abbreviated(symbol) if name == symbol else name


def with_c_linkage(symbol: str) -> str:
    return f'extern "C" {symbol}'


def _spellings(symbol: str, name: str) -> set[str]:
    """Returns all that people call a kernel. They leave out its result, its parameters, its
    template arguments and its namespaces. The page's `matching.js` has the same rules."""
    name = written(symbol, name)
    spellings = {symbol, without_cuid(symbol)}
    names = {name, without_cuid(name)}
    for whole in names | {x.replace(f"{_ANONYMOUS}::", "") for x in names}:
        signature = without_result(whole)
        result = whole.removesuffix(signature)
        instance = without_parameters(signature)
        template = instance.partition("<")[0]
        spellings |= {whole, result + instance, result + template}
        for start in (0, *(scope.end() for scope in re.finditer("::", template))):
            spellings |= {signature[start:], instance[start:], template[start:]}
    return spellings


def without_result(name: str) -> str:
    """Only a template's name has a result, which ends at the last space outside all brackets."""
    if name.startswith("void ") and not name.startswith(("void const", "void volatile")):
        return name.removeprefix("void ")
    if "<" not in name:
        return name
    start = angles = rounds = 0
    for mark in _MARK.finditer(name):
        text, is_outside = mark[0], not angles and not rounds
        if is_outside and text in ("(", "operator"):
            return name if start == mark.start() and text == "(" else name[start:]
        if is_outside and text == " ":
            start = mark.end()
        rounds += text.endswith("(") - (text == ")")
        if not rounds:  # within them, these may be comparisons
            angles += (text == "<") - (text == ">")
    return name


def without_parameters(signature: str) -> str:
    signature = _UNIT_SUFFIX.split(signature, maxsplit=1)[0]
    if not signature.endswith(")"):
        return signature
    depth = 0
    for bracket in _BRACKET.finditer(signature[::-1]):
        depth += 1 if bracket[0] == ")" else -1
        if not depth:
            return signature[: -bracket.end()]
    return signature
