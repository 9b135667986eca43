"""The host's functions and data, in a form that depends on neither their order nor their labels.

Each section is cut into pieces at its symbols and at the places that something points to. A piece
with no lasting name, such as a string or `__cxx_global_var_init.3`, is named by what it holds.
"""

import bisect
import hashlib
import itertools
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator

from wavecc.compare import host_references
from wavecc.compare.contents import Contents
from wavecc.compare.host_file import SHT_PROGBITS, STT_SECTION, HostFile, Section, Symbol
from wavecc.compare.host_references import PC32, PLT32, Reference
from wavecc.compare.places import Extent, Places
from wavecc.toolchain.llvm_install import Llvm

_LABELS = (".L", "GCC_except_table")
_NUMBER = re.compile(r"(\.\d+|(?<=__unnamed)_\d+)+$")
_LISTS = (".preinit_array", ".init_array", ".fini_array", ".ctors", ".dtors")
_UNWINDING, _EXCEPTIONS = ".eh_frame", ".gcc_except_table"
_REGISTERING = re.compile(r"__(hip|cuda)_(register_globals|module_ctor)")
_DEPTH = 4  # of unnamed pieces that a name takes in; each is also compared by itself
_RECORD = struct.Struct("<II")  # in .eh_frame: the length, and the distance back to the CIE


class HostContents:
    def __init__(self, file: HostFile, llvm: Llvm) -> None:
        self._sections = file.sections
        symbols = file.symbols()
        self._groups = file.groups(symbols)
        self._symbols = [each for each in symbols if each.name and each.kind != STT_SECTION]
        self._references = host_references.find(file, symbols, llvm)
        self._addresses = [reference.address for reference in self._references]
        self._pieces = dict(self._cut())
        self.places = Places(self._pieces)
        self._name_by_contents()

    def by_name(self) -> dict[str, Contents]:
        parts: dict[str, Contents] = {}
        for name, part in itertools.chain(self._of_symbols(), self._others()):
            unique = name
            while unique in parts and parts[unique] != part:
                unique += "'"
            parts[unique] = _unordered(part) if _REGISTERING.fullmatch(name) else part
        return parts

    def _cut(self) -> Iterator[tuple[Extent, int]]:
        """Yields each piece with its section. A name that ends in `#` is yet to be completed."""
        by_section = defaultdict(list)
        for symbol in self._symbols:
            by_section[symbol.section].append(symbol)
        stems = Counter(map(_stem, self._symbols))
        targets = sorted({r.target for r in self._references if isinstance(r.target, int)})
        for number, section in enumerate(self._sections):
            start, end = _bounds(section)
            if section.holds_device_code and section.is_loaded:
                yield Extent(start, end, "(device code)"), number
            elif section.is_loaded and not section.name.startswith((_UNWINDING, *_LISTS)):
                inside = targets[bisect.bisect_left(targets, start) : bisect.bisect(targets, end)]
                for piece in _pieces_of(section, by_section[number], inside, stems):
                    yield piece, number

    def _name_by_contents(self) -> None:
        named = {piece: number for piece, number in self._pieces.items() if piece.name[-1] != "#"}
        unnamed = [(piece, number) for piece, number in self._pieces.items() if piece not in named]
        for _ in range(_DEPTH):
            self._pieces = dict(named)
            for piece, number in unnamed:
                digest = hashlib.sha256(repr(self._of_piece(piece, number)).encode()).hexdigest()
                self._pieces[piece._replace(name=piece.name + digest[:12])] = number
            self.places = Places(self._pieces)

    def _of_symbols(self) -> Iterator[tuple[str, Contents]]:
        for symbol in self._symbols:
            section = self._sections[symbol.section]
            linkage = f"{symbol.linkage} of type {symbol.kind}"
            piece = self.places.find(symbol.address) if symbol.section else None
            if symbol.name.startswith(_LABELS) or section.holds_device_code:
                continue
            if not piece:
                value = b"" if symbol.section else b"%d" % symbol.address
                yield symbol.name, Contents(False, linkage, symbol.size, value, ())
            elif "#" not in piece.name:
                extent = Extent(symbol.address, symbol.address + symbol.size, piece.name)
                part = self._of_piece(extent if symbol.size else piece, symbol.section)
                yield _stem(symbol), part._replace(linkage=f"{linkage} {part.linkage}")

    def _others(self) -> Iterator[tuple[str, Contents]]:
        for piece, number in self._pieces.items():
            if "#" in piece.name and (part := self._of_piece(piece, number)).size:
                yield piece.name, part
        lists: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for number, section in enumerate(self._sections):
            if section.name.startswith(_LISTS):
                group = self._groups.get(number, "")
                entries = self._span(section, *_bounds(section))[1]
                lists[section.name] += [(0, f"{name} {group}") for _, name in entries]
            elif section.name == _UNWINDING:
                yield from self._unwinding(section)
            elif not section.is_loaded and _is_plain_note(section):
                yield f"({section.name})", Contents(False, "", len(section.data), section.data, ())
        for name, run in lists.items():
            yield f"(initialisers, in {name})", Contents(False, "", 8 * len(run), b"", tuple(run))

    def _unwinding(self, section: Section) -> Iterator[tuple[str, Contents]]:
        start, end = _bounds(section)
        position, common = start, {}
        while position + _RECORD.size <= end:
            length, back = _RECORD.unpack_from(section.data, position - start)
            data, named = self._span(section, position + _RECORD.size, position + 4 + length)
            data = data.rstrip(b"\0")
            if not back:
                common[position] = data, named
            elif named:
                shared, personality = common[position + 4 - back]
                part = Contents(False, "", len(data), data + shared, named + personality)
                yield f"(unwinding of {named[0][1].partition('+')[0]})", part
            position += 4 + length

    def _of_piece(self, piece: Extent, number: int) -> Contents:
        section = self._sections[number]
        data, named = self._span(section, piece.start, piece.end)
        size = piece.end - piece.start
        if piece.name.startswith("("):  # the padding that follows it depends on its neighbour
            data = data.rstrip(b"\0")
            size = len(data) + len(named)
        where = f"in {_NUMBER.sub('', section.name)}, flags {section.header.flags:#x}"
        if group := self._groups.get(number):
            where += f", group {_NUMBER.sub('', group)}"
        return Contents(section.is_code, where, size, data, named)

    def _span(
        self, section: Section, start: int, end: int
    ) -> tuple[bytes, tuple[tuple[int, str], ...]]:
        data = bytearray(
            section.data[start - section.header.address : end - section.header.address]
        )
        first, last = (bisect.bisect_left(self._addresses, at) for at in (start, end))
        # The entries of a jump table are distances from its start.
        is_table = not section.is_code and not section.name.startswith((_UNWINDING, _EXCEPTIONS))
        named = []
        for reference in self._references[first:last]:
            offset = reference.address - start
            data[offset : offset + reference.width] = bytes(reference.width)
            is_entry = is_table and reference.kind == PC32 and not reference.addend
            named.append((offset, self._name(reference, offset if is_entry else 0)))
        return bytes(data), tuple(named)

    def _name(self, reference: Reference, excess: int) -> str:
        _, kind, target, addend, _ = reference
        name = target if isinstance(target, str) else self.places.name(target - excess)
        return f"{name}{addend:+} ({kind})"


def _pieces_of(
    section: Section, symbols: list[Symbol], targets: list[int], stems: Counter[str]
) -> Iterator[Extent]:
    start, end = _bounds(section)
    unnamed = f"(unnamed, in {_NUMBER.sub('', section.name)})#"
    names: dict[int, str] = {}
    sized: dict[int, int] = {}  # the end of each symbol, by its start
    for symbol in sorted(symbols, key=_stem, reverse=True):  # of aliases, the first name counts
        if not symbol.name.startswith(_LABELS):
            names[symbol.address] = _stem(symbol) + ("#" if stems[_stem(symbol)] > 1 else "")
        if symbol.size:
            sized[symbol.address] = max(symbol.address + symbol.size, sized.get(symbol.address, 0))
    cuts = {start, end, *sized.values(), *(symbol.address for symbol in symbols)}
    if not section.is_code:
        cuts.update(targets)
    covered = start
    for here, following in itertools.pairwise(sorted(cuts)):
        is_padding = section.is_code and here not in names
        if here >= covered and not is_padding:
            covered = sized.get(here, following)
            yield Extent(here, covered, names.get(here, unnamed))


def _bounds(section: Section) -> tuple[int, int]:
    return section.header.address, section.header.address + section.header.size


def _stem(symbol: Symbol) -> str:
    """LLVM numbers local symbols that would share a name, in the order of their definitions."""
    is_numbered = symbol.linkage.startswith("local") and symbol.section
    return _NUMBER.sub("", symbol.name) if is_numbered else symbol.name


def _is_plain_note(section: Section) -> bool:
    """One that is about a single function, or that holds the numbers of symbols, is not."""
    is_for_linker = section.name in (".deplibs", ".linker-options")
    is_plain = section.header.kind == SHT_PROGBITS and not section.header.link
    is_ours = not section.holds_device_code and not section.name.startswith((".debug", ".zdebug"))
    return is_for_linker or (is_plain and is_ours)


def _unordered(function: Contents) -> Contents:
    """Kernels are registered in the order of their definitions, which means nothing."""
    calls, arguments, cuts = [], [], [0]
    for offset, name in function.references:
        if not name.startswith(("__hip_", "__cuda_")):  # the handle comes with the first call alone
            arguments.append(name)
        if name.endswith(f"({PLT32})"):
            calls.append((0, " ".join(arguments)))
            arguments = []
            cuts.append(offset)
    runs = (function.data[a:b] for a, b in itertools.pairwise((*cuts, function.size)))
    references = (*sorted(calls), (0, " ".join(arguments)))
    return function._replace(data=b"".join(sorted(runs)), references=references)
