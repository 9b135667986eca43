"""A module's printed IR, as the items at its top level and what each of them names.

Units are cut out of the text, as parsing the whole module again for each would be quadratic, and
the C API has no complete hash.

Nothing here understands IR. Text that is not a name counts as it stands, so a key can be too
strict but never too lax.

Of the module's order, keys and extracts keep what decides the code, and nothing else that an edit
elsewhere could move: that of the kernels, of the functions that are always inlined into one caller,
and of the calls within each function.
"""

import hashlib
import os
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import chain, pairwise, repeat
from typing import NamedTuple

from wavecc.llvm import call_order, debug_lists, edits
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api, sized
from wavecc.llvm.types import Type
from wavecc.llvm.values import Opcode

OPTION = "-preserve-ll-uselistorder"  # the optimiser's choices depend on it

_NAME = rb'"[^"]*"|[-\w.$]+'
_ITEM = re.compile(
    rb"\n(define [^@]*(@(?:%s)).*+(?>(?:\n(?!\}).*+)*)\n\}|declare [^@]*(@(?:%s)).*"
    rb"|attributes (#\d+).*|([@%%$!](?:%s)) = .*|(?:target|module asm) .*)" % (_NAME, _NAME, _NAME)
)
# Strings match too, so that nothing inside one is taken for a name. `%1` is always a value.
# A search is much faster if each choice starts with a plain character.
_TOKEN = re.compile(rb'("[^"]*"|@(?:%s)|\$(?:%s)|!\d+|#\d+|%%(?!\d)(?:%s))' % (_NAME, _NAME, _NAME))
_USE_ORDER = re.compile(rb"\nuselistorder (.*), \{ (.*) \}")
_CALL_ATTRIBUTES = re.compile(rb"\) (#\d+)(?:[,\n]| \[)")
# Named metadata, and any type whose uses cannot be told.
_ALWAYS = re.compile(rb"!\D|%\d")
# Where a piece of assembly stands moves with any edit, and only clang could make use of it.
_SOURCE_OFFSET = re.compile(rb", !srcloc (!\d+)")
_ASSEMBLY = re.compile(rb' asm (?=[a-z ]{0,48}"([^"\n]*)")')
# Only AMD's LLVM has these, which name types.
_TYPED_EXPRESSION = re.compile(rb"!DIExpression\(DIOp.*%.*")
_SECTION_PRAGMA = re.compile(rb'"(?:bss|data|relro|rodata)-section"=')
_PLAIN_NAME = re.compile(rb"[-a-zA-Z._][-\w.]*")
_ESCAPED = re.compile(rb"[^ !#-\[\]-~]")
_ESCAPE = re.compile(rb"\\(\\|[0-9A-F]{2})")
_DEVICE_LIBRARIES = ("__ockl_", "__ocml")
_ORDER_OF_KINDS = b"%$@#!"  # a type must be defined before its size is needed


class _Digested(NamedTuple):
    digest: bytes  # of its text, less the names in it, and of its own name if that counts
    names: list[bytes]  # those, each once
    locations: Sequence[bytes] = ()  # its debug locations, which count as a part of its text


class Listing:
    def __init__(
        self, module: Module, inlines_all: bool = False, masks_checksums: bool = False
    ) -> None:
        """With `inlines_all`, LLVM is going to treat every function as always inlined.

        With `masks_checksums`, keys and extracts have `masks` for the checksums of source files.
        """
        _name_library_types(module)
        self._texts: dict[bytes, bytes] = {}
        self._header = b""
        printed = module.printed()
        self.lines = _weight(printed)
        self.assembly = set(map(_unescaped, set(_ASSEMBLY.findall(printed))))
        items = _ITEM.findall(b"\n" + printed)
        # What we fail to read would be missing from the keys, and stale code would be served.
        if sum(bool(item[1]) for item in items) != printed.count(b"\ndefine "):
            raise RuntimeError("a function was not found in the printed IR")
        for text, defined, *others in items:
            if name := defined or b"".join(others):
                self._texts[name] = text
            else:
                self._header += text + b"\n"
        for name in set(_SOURCE_OFFSET.findall(printed)):
            self._texts[name] = name + b" = distinct !{i64 0}"
        # It prints no definition of a type that only a debug entry outside the lists names.
        self.lacks_types = any(
            token[:1] == b"%" and token not in self._texts
            for expression in set(_TYPED_EXPRESSION.findall(printed))
            for token in _TOKEN.findall(expression)
        )
        self._debug = debug_lists.DebugLists(self._texts)
        # Nearly each instruction has a location, so it would be dear to walk these as items.
        self._scopes, self._places = debug_lists.locations(printed)
        self.masks: Mapping[str, str] = {}
        if masks_checksums and self._debug.lists:
            self.masks = debug_lists.mask_checksums(self._texts, printed)
        self._always = list(filter(_ALWAYS.match, self._texts))
        self._private = {
            name
            for name, text in self._texts.items()
            if text.startswith(b" = private ", len(name)) and name[:1] == b"@"
        }
        self._digested: dict[bytes, _Digested] = {}
        self._walks: dict[object, dict[bytes, int]] = {}
        self._use_orders: dict[bytes, bytes] = dict(_USE_ORDER.findall(printed))
        self._definitions: dict[bytes, int] = {}  # the position of each function that has a name
        self._kernels: set[bytes] = set()
        self._inlined: set[bytes] = set()  # always, whatever it costs
        self._inlined_by_caller: dict[bytes, tuple[bytes, ...]] = {}
        self._calls: dict[bytes, dict[bytes, call_order.Places]] = {}  # by caller, then callee
        # A call too can ask to be inlined, as under `flatten`.
        groups = (self._texts.get(name, b"") for name in set(_CALL_ATTRIBUTES.findall(printed)))
        self._note_order(module, inlines_all or any(b" alwaysinline " in text for text in groups))

    def _note_order(self, module: Module, inlines_all: bool) -> None:
        tokens = {body: _token(name) for body in module.definitions() if (name := body.name)}
        positions = {function: position for position, function in enumerate(tokens)}
        for function, token in tokens.items():
            self._definitions[token] = positions[function]
            if function.is_kernel:
                self._kernels.add(token)
            elif inlines_all or function.has_flag("alwaysinline"):
                self._inlined.add(token)
            shuffle = self._use_orders.get(b"ptr " + token, b"").replace(b",", b"").split()
            callers = call_order.by_caller(function, [*map(int, shuffle)], positions)
            for caller, places in callers.items():
                self._calls.setdefault(tokens[caller], {})[token] = places

    @property
    def has_section_pragmas(self) -> bool:
        """Returns whether `#pragma clang section` was used, which LLVM's C API does not show."""
        groups = (text for name, text in self._texts.items() if name[:1] == b"#")
        return any(map(_SECTION_PRAGMA.search, groups))

    @property
    def has_unnamed_functions(self) -> bool:
        unnamed = (self._texts[name] for name in self.symbols() if name[1:].isdigit())
        return any(text.startswith(b"define ") for text in unnamed)

    def lines_of(self, symbol: str) -> int:
        """One with no name counts as nothing. Only the device libraries have such helpers."""
        return _weight(self._texts[_token(symbol)]) if symbol else 0

    def is_static_local(self, symbol: str) -> bool:
        """Returns whether debug information makes the variable go wherever its function goes."""
        return _token(symbol) in self._debug.static_locals

    def spare(self, units: Iterable[Iterable[str]], with_literals: bool) -> list[bytes]:
        """Returns the debug entries that go with nothing that the roots of these units reach.

        `with_literals` adds the private variables that none reaches, which have entries too.
        """
        if not self._debug.lists:
            return []
        reached = set[bytes]().union(*map(self._numbered, units))
        unused = self._private - reached if with_literals else set()
        return [*filter(unused.__contains__, self.symbols()), *self._debug.unclaimed(reached)]

    def symbols(self) -> list[bytes]:
        """Returns the items of all functions and variables, even of those with no name."""
        return [name for name in self._texts if name[:1] == b"@"]

    def key(self, roots: Iterable[str], spare: Sequence[bytes] = (), is_whole: bool = False) -> str:
        """Returns the key of all that these symbols reach, whatever its numbers and private names.

        `spare` has further items to start from. With `is_whole`, the module itself is to be
        compiled, so all of its order and all of its debug entries count.
        """
        if is_whole:
            spare = [*spare, *self._debug.unclaimed(())]
        numbers = self._numbered(roots, spare)
        items = [*map(self._digested.__getitem__, numbers)]
        named = map(numbers.__getitem__, chain.from_iterable(item.names for item in items))
        whole = hashlib.sha256(b"%d %d %s" % (len(self._header), len(items), self._header))
        whole.update(b"".join(item.digest for item in items) + array("I", named).tobytes())
        whole.update(repr([numbers[name] for name in self._functions(numbers)]).encode())
        lists = self._debug.lists if is_whole else self._debug.of_extract(numbers, spare)
        for unit, fields in lists.items():
            listed = {field: [numbers[x] for x in entries] for field, entries in fields.items()}
            whole.update(repr((numbers[unit], listed)).encode())
        if is_whole:
            symbols = [numbers[name] for name in self.symbols() if name in numbers]
            whole.update(repr((symbols, self._use_orders)).encode())
        return whole.hexdigest()

    def extract(
        self, roots: Iterable[str], spare: Sequence[bytes] = (), renames_types: bool = False
    ) -> bytes:
        """Returns a module of all that these symbols reach. Equal keys give alike modules."""
        numbers = self._numbered(roots, spare)
        lists = self._debug.of_extract(numbers, spare)
        others = (name for name in numbers if name in self._texts and name not in self._definitions)
        names = [*sorted(others, key=_rank), *self._functions(numbers)]
        renamed = {name: b"@.private.%d" % numbers[name] for name in numbers.keys() & self._private}
        if renames_types:
            types = (name for name in names if name[:1] == b"%" and not name[1:].isdigit())
            renamed |= {name: b"%%type.%d" % numbers[name] for name in types}

        def text_of(name: bytes) -> bytes:
            if name in lists:
                return debug_lists.with_lists(self._texts[name], lists[name])
            if renamed.keys().isdisjoint(self._digested[name].names):
                return self._texts[name]
            return _TOKEN.sub(lambda match: renamed.get(match[0], match[0]), self._texts[name])

        locations = chain.from_iterable(self._digested[name].locations for name in names)
        lines = (
            *map(text_of, names),
            *map(self._texts.__getitem__, dict.fromkeys(locations)),
            *debug_lists.naming(lists),
            *self._directives(names, renamed),
        )
        return self._header + b"\n".join(lines) + b"\n"

    def _functions(self, numbers: Mapping[bytes, int]) -> list[bytes]:
        """Returns the definitions among these names, in an order that gives the module's code.

        LLVM first takes the functions that are always inlined one by one, but their order counts
        only where they end up in one caller. Its other inliner starts from each kernel in turn.
        """
        functions = [name for name in numbers if name in self._definitions]
        sorter = TopologicalSorter[bytes]({name: () for name in functions if name in self._inlined})
        for inlined in dict.fromkeys(map(self._inlined_into, functions)):  # many are equal
            for earlier, later in pairwise(inlined):
                sorter.add(later, earlier)
        kernels = sorted(self._kernels.intersection(functions), key=self._definitions.__getitem__)
        called = (f for f in functions if f not in self._inlined and f not in self._kernels)
        return [*sorter.static_order(), *called, *kernels]

    def _inlined_into(self, caller: bytes) -> tuple[bytes, ...]:
        """Returns the functions that are always inlined there, at any depth, in their order."""
        if caller not in self._inlined_by_caller:
            inlined, pending = set[bytes](), [caller]
            while pending:
                more = self._inlined.intersection(self._digested[pending.pop()].names) - inlined
                inlined |= more
                pending += more
            self._inlined_by_caller[caller] = (*sorted(inlined, key=self._definitions.__getitem__),)
        return self._inlined_by_caller[caller]

    def _directives(
        self, names: Sequence[bytes], renamed: Mapping[bytes, bytes]
    ) -> Iterator[bytes]:
        """Yields the directives that restore the calls' order, for these items in this order."""
        callers: dict[bytes, dict[int, call_order.Places]] = {}
        for position, name in enumerate(names):
            for callee, places in self._calls.get(name, {}).items():
                callers.setdefault(callee, {})[position] = places
        for position, name in enumerate(names):
            if name in callers and (shuffle := call_order.shuffle_for(position, callers[name])):
                numbers = ", ".join(map(str, shuffle)).encode()
                yield b"uselistorder ptr %s, { %s }" % (renamed.get(name, name), numbers)

    def _numbered(self, roots: Iterable[str], spare: Sequence[bytes] = ()) -> dict[bytes, int]:
        """Returns every name that they lead to, in the order in which a walk meets them."""
        starts = (*map(_token, roots), *self._always, *spare)
        if starts in self._walks:
            return self._walks[starts]
        numbers: dict[bytes, int] = {}
        pending = [*reversed(starts)]
        while pending:
            if (name := pending.pop()) not in numbers:
                numbers[name] = len(numbers)
                pending += reversed((self._digested.get(name) or self._digest(name)).names)
        self._walks[starts] = numbers
        return numbers

    def _digest(self, name: bytes) -> _Digested:
        if name not in self._texts:  # such as a value's name, or a string
            self._digested[name] = _Digested(hashlib.sha256(b"?" + name).digest(), [])
            return self._digested[name]
        parts = _TOKEN.split(self._texts[name])
        positions = {token: index for index, token in enumerate(dict.fromkeys(parts[1::2]))}
        calls = self._calls.get(name, {}).items()
        repeated = sorted((positions[callee], places) for callee, places in calls if places[1:])
        order = repr(([*map(positions.__getitem__, parts[1::2])], repeated)).encode()
        names, locations = list(positions), [*filter(self._scopes.__contains__, positions)]
        if locations:
            meant = [*map(self._scopes.get, names, names)]
            indices = {token: index for index, token in enumerate(dict.fromkeys(meant))}
            order += repr([*map(indices.__getitem__, meant)]).encode()
            order += b";".join(map(self._places.get, names, repeat(b"")))
            names = list(indices)
        if name[:1] == b"@" and (comdat := b"$" + name[1:]) in self._texts:
            names.append(comdat)  # it goes without saying if the names are the same
        names += self._debug.by_symbol.get(name, ())
        own = name if name[:1] in b"@$" and name not in self._private else b""
        digest = hashlib.sha256(b"\0".join((b"%d" % len(names), own, order, *parts[::2]))).digest()
        self._digested[name] = _Digested(digest, names, locations)
        return self._digested[name]


def replace_names(text: bytes, replacement: Callable[[str, str], str]) -> bytes:
    """Returns printed IR with other text for its names. `replacement` takes a sigil and a name."""
    parts = _TOKEN.split(text)
    names = {token for token in parts[1::2] if not token.startswith(b'"')}
    replaced = {}
    for token in names:
        name = _unescaped(token[1:].strip(b'"'))
        replaced[token] = replacement(chr(token[0]), name).encode(errors="replace")
    parts[1::2] = [replaced.get(token, token) for token in parts[1::2]]
    return b"".join(parts)


def _weight(text: bytes) -> int:
    """Returns its lines less the metadata, so that debug information moves no border."""
    return text.count(b"\n") - text.count(b"\n!") - text.count(b"\n    #dbg_")


def _unescaped(text: bytes) -> str:
    def unescaped(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)])

    return os.fsdecode(_ESCAPE.sub(unescaped, text))


def _rank(name: bytes) -> tuple[int, int]:
    """Symbols and types that have only a number must come in its order."""
    is_unnamed = name[:1] in b"@%" and name[1:].isdigit()
    return _ORDER_OF_KINDS.index(name[0]), int(name[1:]) if is_unnamed else -1


def _token(symbol: str) -> bytes:
    name = sized(symbol)[0]
    if _PLAIN_NAME.fullmatch(name):
        return b"@" + name
    escaped = _ESCAPED.sub(lambda at: b"\\\\" if at[0] == b"\\" else b"\\%02X" % at[0][0], name)
    return b'@"%s"' % escaped


def name_types(types: Iterable[Type]) -> None:
    """Names the structs among these and their parts. One with no name is printed as a number."""
    pending = list(types)
    seen = set(pending)
    while pending:
        kind = pending.pop()
        if kind.is_unnamed_struct:
            api.cxx.name_struct(kind, "unnamed")
        parts = [part for part in dict.fromkeys(kind.parts()) if part not in seen]
        seen.update(parts)
        pending += parts


def _name_library_types(module: Module) -> None:
    """Names the device libraries' types that have no name, as those would look like values."""
    functions = (f for f in module.definitions() if f.name.startswith(_DEVICE_LIBRARIES))
    every = (step for function in functions for step in function.instructions())
    name_types({edits.indexed_type(gep) for gep in every if gep.opcode == Opcode.ELEMENT_POINTER})
