"""Putting labels and names in the place of the distances that instructions hold."""

import bisect
import re
from collections.abc import Iterator, Sequence

from wavecc.binary import kernel_names
from wavecc.binary.code_object import CodeObject, LoadedSymbol
from wavecc.binary.kernels import DESCRIPTOR_SUFFIX
from wavecc.isa import Instruction
from wavecc.passes.variable_copies import LITERAL

_NUMBER = r"(?:lit(?:64)?\()?(-?(?:0x[0-9a-f]+|\d+))\)?"
_BRANCH = re.compile(rf"s_(?:branch|cbranch_\w+) {_NUMBER}$")
# Code takes an address from the program counter, and adds a distance in one step or in two.
_GET_PC = re.compile(r"s_get_?pc_[bi]64 s\[(\d+):")
_ADD_LOW = re.compile(rf"s_add(?:_co|_nc)?_[ui](32|64) s\[?(\d+)\S*, s\[?\2\b\S*, {_NUMBER}$")
_ADD_HIGH = re.compile(rf"s_(?:addc|add_co_ci)_u32 s(\d+), s\1, {_NUMBER}$")
_COPY_NUMBER = re.compile(r"(\.in)?\.\d+$")
_NAMELESS = (LITERAL, "__hip_cuid_")  # the rest of such a symbol changes with the build
_UNNAMED_DATA = ".rodata"  # strings and tables lie there without a symbol
_FARTHEST = 4096  # that an address may lie outside its variable, as for table[i - 1]

_Target = tuple[int, int, str]  # an instruction's number, the address that it means, and a suffix


class Layout:
    def __init__(self, code: CodeObject) -> None:
        self._code = code
        self._symbols = sorted(code.symbols, key=lambda symbol: symbol.address)
        self._slots = {x.address: x.target for x in code.relocations}
        texts = [range(x.address, x.address + x.size) for x in code.sections if x.is_code]
        self.functions = {x for x in code.symbols if any(x.address in text for text in texts)}
        self._variables = [x for x in self._symbols if _is_variable(x) and x not in self.functions]

    def with_names(
        self, function: LoadedSymbol, instructions: Sequence[Instruction]
    ) -> tuple[list[Instruction], list[LoadedSymbol]]:
        """Returns the instructions, and the other functions whose addresses they take."""
        targets = [*_targets(function.address, instructions)]
        numbers = {function.address + x.offset: n for n, x in enumerate(instructions)}
        # A recursive call names the function's start, and no branch does.
        inside = sorted({at for _, at, _ in targets if at in numbers and at != function.address})
        labels = {address: f"L{count}" for count, address in enumerate(inside, 1)}
        named = [*instructions]
        callees: dict[LoadedSymbol, None] = {}
        for address, label in labels.items():
            named[numbers[address]] = named[numbers[address]]._replace(label=label)
        for number, address, suffix in targets:
            name, symbol = (labels[address], None) if address in labels else self._name(address)
            head = named[number].raw.rpartition(" ")[0]
            others = () if address in labels else self._neighbours(address)
            aliases = tuple(f"{head} {other}{suffix}" for other in others)
            named[number] = named[number]._replace(text=f"{head} {name}{suffix}", aliases=aliases)
            if symbol and symbol in self.functions and symbol != function:
                callees[symbol] = None
        return named, [*callees]

    def _name(self, address: int) -> tuple[str, LoadedSymbol | None]:
        symbol = self._symbol_at(address)
        if symbol and not symbol.name.startswith(_NAMELESS):
            distance = address - symbol.address
            return stable_symbol(symbol.name) + (f"+{distance}" if distance else ""), symbol
        if isinstance(target := self._slots.get(address), str):  # the loader fills this slot
            name = target.rpartition("+")[0]
            return f"{stable_symbol(name)}@got", next(
                (x for x in self._symbols if x.name == name), None
            )
        if target is not None and (symbol := self._symbol_at(target)):
            return f"{stable_symbol(symbol.name)}@got", symbol
        sections = (x.name for x in self._code.sections if 0 <= address - x.address <= x.size)
        section = next(sections, "unknown")
        neighbours = [] if section == _UNNAMED_DATA else self._neighbours(address)
        return neighbours[0] if neighbours else section, None

    def _neighbours(self, address: int) -> list[str]:
        """Returns it as a distance from the variables on either side, the nearer one first."""
        after = bisect.bisect_right(self._variables, address, key=lambda symbol: symbol.address)
        around = self._variables[max(after - 2, 0) : after + 1]
        gaps = {x: max(x.address - address, address - x.address - x.size + 1) for x in around}
        near = (x for x in sorted(around, key=gaps.__getitem__) if 0 < gaps[x] <= _FARTHEST)
        return [f"{stable_symbol(x.name)}{address - x.address:+}" for x in near]

    def _symbol_at(self, address: int) -> LoadedSymbol | None:
        after = bisect.bisect_right(self._symbols, address, key=lambda symbol: symbol.address)
        nearest = self._symbols[after - 1] if after else None
        return nearest if nearest and address < nearest.address + nearest.size else None


def stable_symbol(symbol: str) -> str:
    """Returns it without the endings that change from build to build."""
    return _COPY_NUMBER.sub("", kernel_names.without_cuid(symbol))


def _is_variable(symbol: LoadedSymbol) -> bool:
    """No code indexes a descriptor, and a literal has no name to go by."""
    name = symbol.name
    return not name.startswith(_NAMELESS) and not name.endswith(DESCRIPTOR_SUFFIX)


def _targets(start: int, instructions: Sequence[Instruction]) -> Iterator[_Target]:
    counters: dict[int, int] = {}  # by register
    halves: dict[int, int] = {}  # the addresses whose upper half is yet to be added
    for number, (offset, raw, *_) in enumerate(instructions):
        after = start + offset + 4
        if not raw.startswith("s_"):
            continue
        if match := _BRANCH.match(raw):
            yield number, after + 4 * _signed(match[1], 16), ""
        elif match := _GET_PC.match(raw):
            counters[int(match[1])] = after
        elif (match := _ADD_LOW.match(raw)) and (register := int(match[2])) in counters:
            address = counters.pop(register) + _signed(match[3], int(match[1]))
            if match[1] == "32":
                halves[register + 1] = address
            yield number, address, "@lo" if match[1] == "32" else ""
        elif (match := _ADD_HIGH.match(raw)) and int(match[1]) in halves:
            yield number, halves.pop(int(match[1])), "@hi"


def _signed(text: str, bits: int) -> int:
    half = 1 << bits - 1
    return (int(text, 0) + half) % (2 * half) - half
