"""The shortest names that tell kernels apart. Each is also a pattern that matches its kernel."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

from wavecc.binary import kernel_names
from wavecc.binary.kernel_names import ELISION

_ANONYMOUS = "(anonymous namespace)::"
_ARGUMENTS_NAME = re.compile(r"(?:^|(?<=[<(])|(?<=, ))(?:\w+::)*[A-Za-z_]\w*")
_CAST = re.compile(r"(?:(?<=<)|(?<=, ))\([\w:]+\)(?=-?\d)")
_PUNCTUATION = re.compile(r"[<>()]|, ")
_DEEPEST = 40

_Parsed = tuple[tuple[str, ...], list[list[str]]]  # the text around its brackets, and their lists


def of(names: Iterable[str]) -> dict[str, str]:
    """Returns a short name for each name."""
    namesakes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in dict.fromkeys(names):
        signature = _signature(name)
        own_name = _scoped_name(signature).rpartition("::")[2]
        namesakes[own_name][name] = signature
    short: dict[str, str] = {}
    for own_name, signatures in namesakes.items():
        if len(signatures) == 1 and own_name.isidentifier():
            short |= dict.fromkeys(signatures, own_name)
        else:
            short |= _unlike_bare_names(_of_namesakes(signatures), signatures)
    return _unique(short)


def of_others(names: Iterable[str]) -> dict[str, str]:
    """Callees and variables can be members of templates, so each keeps its outline."""
    return _unique(_of_namesakes({x: _signature(x).removesuffix(" const") for x in names}))


def _signature(name: str) -> str:
    return kernel_names.without_result(name).replace(_ANONYMOUS, "")


def _unlike_bare_names(short: dict[str, str], signatures: dict[str, str]) -> dict[str, str]:
    """A bare name means all kernels of that name, so it cannot stand for one of several."""
    bare = {name: text for name, text in short.items() if not has_arguments(text)}
    if not bare:
        return short
    uses = Counter(tail for text in signatures.values() for tail in _tails(_scoped_name(text)))
    for name, text in bare.items():
        if uses[text] > 1:
            has_parameters = "(" in kernel_names.without_cuid(name)
            symbol = kernel_names.with_c_linkage(text)
            short[name] = f"{text}({ELISION})" if has_parameters else symbol
    return short


def has_arguments(text: str) -> bool:
    return "<" in text or "(" in text


def _scoped_name(signature: str) -> str:
    return signature.partition("<")[0].partition("(")[0]


def _unique(short: dict[str, str]) -> dict[str, str]:
    uses = Counter(short.values())
    return {name: text if uses[text] == 1 else name for name, text in short.items()}


def _of_namesakes(signatures: dict[str, str]) -> dict[str, str]:
    """Parameters show only where the template arguments are equal."""
    overloads: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, text in zip(signatures, _without_scopes([*signatures.values()]), strict=True):
        instance = kernel_names.without_parameters(text)
        overloads[instance][name] = text[len(instance) :]
    short: dict[str, str] = {}
    for instance, head in _told_apart(overloads, 0).items():
        rests = overloads[instance]
        tails = _told_apart({*rests.values()}, 0) if len(rests) > 1 else {}
        short |= {name: head + tails.get(rest, "") for name, rest in rests.items()}
    return short


def _without_scopes(texts: Sequence[str]) -> list[str]:
    """Drops the casts of numbers, and each namespace that no two names need."""
    joined = _CAST.sub("", "\0, ".join(texts))
    if "::" in joined:
        whole = {*_ARGUMENTS_NAME.findall(joined)}
        uses = Counter(tail for name in whole for tail in _tails(name))
        shortest = {x: next((tail for tail in _tails(x) if uses[tail] == 1), x) for x in whole}
        joined = _ARGUMENTS_NAME.sub(lambda match: shortest[match[0]], joined)
    parts = joined.split("\0, ")
    return parts if len(parts) == len(texts) else [*texts]


def _tails(name: str) -> list[str]:
    parts = name.split("::")
    return ["::".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def _told_apart(texts: Collection[str], depth: int) -> dict[str, str]:
    """Keeps of each text's arguments those in which it differs from texts of the same outline."""
    if depth > _DEEPEST:
        return {text: text for text in texts}
    by_outline: defaultdict[tuple[str, ...], dict[str, list[list[str]]]] = defaultdict(dict)
    for text in texts:
        outline, lists = _parsed(text)
        by_outline[outline][text] = lists
    short = {}
    for outline, members in by_outline.items():
        inside = [_differing(lists, depth) for lists in zip(*members.values(), strict=True)]
        for number, text in enumerate(members):
            kept = (texts[number] for texts in inside)
            short[text] = "".join(a + b for a, b in zip_longest(outline, kept, fillvalue=""))
    return short


def _differing(lists: Sequence[list[str]], depth: int) -> list[str]:
    """Returns each list of arguments as text, without those that all have alike."""
    columns: list[dict[str, str] | None] = []
    for values in map(set, zip_longest(*lists)):
        columns.append(_told_apart(values - {None}, depth + 1) if len(values) > 1 else None)
    texts = []
    for arguments in lists:
        kept: list[str] = []
        for argument, column in zip(arguments, columns, strict=False):
            if column:
                kept.append(column[argument])
            elif kept[-1:] != [ELISION]:
                kept.append(ELISION if len(argument) > len(ELISION) else argument)
        texts.append(", ".join(kept))
    return texts


def _parsed(text: str) -> _Parsed:
    outline: list[str] = []
    lists: list[list[str]] = []
    depth = start = 0
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] in "<(":
            depth += 1
            if depth == 1:
                outline.append(text[start : mark.end()])
                lists.append([])
                start = mark.end()
        elif depth == 1:
            lists[-1].append(text[start : mark.start()])
            start = mark.end() if mark[0] == ", " else mark.start()
        if mark[0] in ">)":
            depth -= 1
        if depth < 0:
            break
    if depth:  # it has an operator such as < or ->
        return (text,), []
    return (*outline, text[start:]), lists
