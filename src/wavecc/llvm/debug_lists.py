"""What a listing must know of debug information, so that a unit does not depend on the whole file.

Every function leads to its compile unit, which lists the file's variables, enums, retained types
and `using` declarations. Here the lists are taken off it, so that each extract can have its own.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

_COMPILE_UNITS = b"!llvm.dbg.cu"
_NODE = re.compile(rb"!\d+")
_LIST_FIELD = re.compile(rb'"[^"]*"|, (enums|retainedTypes|globals|imports): (!\d+)')
_PLAIN_LIST = re.compile(rb"!\d+ = !\{((?>(?:!\d+(?:, )?)*))\}")
_ATTACHMENT = re.compile(rb" !dbg (!\d+)")
_PARENT = re.compile(rb"\b(?:var|scope|baseType): (!\d+)")
_PLACE = re.compile(rb", file: (!\d+), line: (\d+)")
_OWN_FILE = re.compile(rb", file: (!\d+)")
_CHECKSUM = re.compile(rb', checksum: "(\w+)"')
_LOCATION = re.compile(rb"\n(!\d+) = !DILocation\(([^!\n]*)(!\d+)([^!\n]*)\)(?=\n)")
_FILE = re.compile(
    rb'\n(!\d+) = !DIFile\((filename: "[^"]*", directory: "[^"]*"), '
    rb'checksumkind: CSK_MD5, checksum: "([0-9a-f]{32})"'
)

# For each compile unit, the entries in each of its lists.
Lists = dict[bytes, dict[bytes, list[bytes]]]


class DebugLists:
    def __init__(self, texts: dict[bytes, bytes]) -> None:
        """Takes the lists out of a listing's items."""
        self._texts = texts
        units = _NODE.findall(texts.pop(_COMPILE_UNITS, b""))
        self.lists: Lists = {unit: self._take_lists(unit) for unit in units}
        # What goes wherever a symbol goes: entries, their compile unit, and their variables.
        self.by_symbol: dict[bytes, list[bytes]] = {}
        self.static_locals: set[bytes] = set()
        if units:
            symbols = self._symbols_by_node()
            self._assign_entries(symbols)
            self._assign_usings(symbols)

    def unclaimed(self, reached: Collection[bytes]) -> list[bytes]:
        """Returns the compile units, and the entries that go with none of these names."""
        claimed = self._entries_of(reached)
        return [*self.lists, *(entry for _, entry in self._entries() if entry not in claimed)]

    def of_extract(self, numbers: Mapping[bytes, int], spare: Iterable[bytes]) -> Lists:
        """Returns the lists for these names, in an order that no other unit has a say in."""
        wanted = self._entries_of(numbers).union(spare)
        return {
            unit: {
                field: sorted(wanted.intersection(entries), key=numbers.__getitem__)
                for field, entries in fields.items()
                if not wanted.isdisjoint(entries)
            }
            for unit, fields in self.lists.items()
            if unit in numbers
        }

    def _entries(self) -> Iterator[tuple[bytes, bytes]]:
        for unit, fields in self.lists.items():
            for entries in fields.values():
                yield from ((unit, entry) for entry in entries)

    def _entries_of(self, names: Collection[bytes]) -> set[bytes]:
        return {x for symbol, entries in self.by_symbol.items() if symbol in names for x in entries}

    def _take_lists(self, unit: bytes) -> dict[bytes, list[bytes]]:
        fields: dict[bytes, list[bytes]] = {}

        def take(match: re.Match[bytes]) -> bytes:
            if match[1] and (plain := _PLAIN_LIST.fullmatch(self._texts[match[2]])):
                fields[match[1]] = _NODE.findall(plain[1])
                return b""
            return match[0]

        self._texts[unit] = _LIST_FIELD.sub(take, self._texts[unit])
        return fields

    def _symbols_by_node(self) -> dict[bytes, list[bytes]]:
        symbols: dict[bytes, list[bytes]] = {}
        for name, text in self._texts.items():
            if name[:1] == b"@":
                for node in _ATTACHMENT.findall(text.partition(b"\n")[0]):
                    symbols.setdefault(node, []).append(name)
        return symbols

    def _assign_entries(self, symbols: Mapping[bytes, list[bytes]]) -> None:
        """An entry goes with the variable that it describes, and with the function around it."""
        for unit, entry in self._entries():
            variables = symbols.get(entry, [])
            functions = [name for node in self._scopes(entry) for name in symbols.get(node, ())]
            for symbol in (*variables, *functions):
                self.by_symbol.setdefault(symbol, []).extend((entry, unit))
            # Under -O0 a variable that nothing uses still has its location in the function's entry.
            for function in functions:
                self.by_symbol[function] += variables
                self.static_locals.update(variables)

    def _assign_usings(self, symbols: Mapping[bytes, list[bytes]]) -> None:
        """A debugger looks a name up in one unit, so a `using` goes with what follows it."""
        usings: dict[bytes, list[tuple[int, bytes, bytes]]] = {}
        for unit, fields in self.lists.items():
            source = _OWN_FILE.search(self._texts[unit])
            for entry in fields.get(b"imports", ()):
                file, line = self._place(entry)
                if source and file == self._identity(source[1]):
                    usings.setdefault(file, []).append((line, entry, unit))
        for node, names in symbols.items() if usings else ():
            file, line = self._place(node)
            earlier = [x for at, *both in usings.get(file, ()) if at <= line for x in both]
            for name in names:
                self.by_symbol.setdefault(name, []).extend(earlier)

    def _place(self, node: bytes) -> tuple[bytes, int]:
        place = _PLACE.search(self._texts.get(node, b""))
        return (self._identity(place[1]), int(place[2])) if place else (b"", 0)

    def _identity(self, file: bytes) -> bytes:
        """One file may have several spellings, and so several nodes."""
        checksum = _CHECKSUM.search(self._texts.get(file, b""))
        return checksum[1] if checksum else file

    def _scopes(self, entry: bytes) -> list[bytes]:
        nodes = [entry]
        while (parent := _PARENT.search(self._texts.get(nodes[-1], b""))) and (
            parent[1] not in nodes
        ):
            nodes.append(parent[1])
        return nodes[1:]


def locations(printed: bytes) -> tuple[dict[bytes, bytes], dict[bytes, bytes]]:
    """Returns the scope of each plain location, and the rest of its text."""
    found = _LOCATION.findall(printed)
    scopes = {node: scope for node, _, scope, _ in found}
    return scopes, {node: line + rest for node, line, _, rest in found}


def with_lists(unit: bytes, fields: Mapping[bytes, list[bytes]]) -> bytes:
    """Returns the text of a compile unit that has these lists."""
    lists = (b", %s: !{%s}" % (field, b", ".join(entries)) for field, entries in fields.items())
    return unit[:-1] + b"".join(lists) + b")"


def naming(units: Collection[bytes]) -> list[bytes]:
    """Returns the line that lists a module's compile units, if it has any."""
    return [b"%s = !{%s}" % (_COMPILE_UNITS, b", ".join(units))] if units else []


def mask_checksums(texts: dict[bytes, bytes], printed: bytes) -> dict[str, str]:
    """Gives files checksums that follow from their names. Returns the mask of each real one.

    LLVM compares checksums, so just those that were equal stay equal.
    """
    files = _FILE.findall(printed)
    names = {real: name for _, name, real in sorted(files, key=lambda file: file[1])}
    uses = Counter(names.values())
    masks = {
        real: hashlib.sha256(b"checksum of " + name).hexdigest()[:32].encode()
        for real, name in names.items()
        if uses[name] == 1
    }
    for node, _, real in files:
        if real in masks:
            field = b'checksum: "%s"'
            texts[node] = texts[node].replace(field % real, field % masks[real])
    return {real.decode(): mask.decode() for real, mask in masks.items()}
