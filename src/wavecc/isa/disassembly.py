"""Running llvm-objdump on a code object, and following kernels to the functions that they name."""

import re
from collections.abc import Iterator, Sequence

from wavecc.binary import Region, code_object
from wavecc.binary.code_object import CodeObject, LoadedSymbol
from wavecc.errors import WaveccError
from wavecc.isa import Function, Instruction, Kernel, kinds
from wavecc.isa.addresses import Layout
from wavecc.report.resources import Row
from wavecc.toolchain import llvm_programs
from wavecc.toolchain.llvm_install import Llvm
from wavecc.toolchain.llvm_programs import DISASSEMBLER

_LINE = re.compile(r"^\t(.*?)\s*// ([0-9A-F]+):|^; (.*:\d+)(?: \(.*)?$|^[0-9a-f]+ <", re.MULTILINE)
_LONGEST_LIST = 100_000  # of names, which is one argument

_Lines = dict[int, tuple[str, str]]  # by address, each instruction and its place in the source


def kernels(data: Region, rows: Sequence[Row], llvm: Llvm) -> Iterator[Kernel]:
    """`rows` are of kernels in this code object."""
    code = code_object.read(data, with_arguments=False)
    layout = Layout(code)
    entries = {symbol.name: symbol for symbol in layout.functions}
    if absent := [row.symbol for row in rows if row.symbol not in entries]:
        raise data.error(f"the kernel {absent[0][:200]} has no code")
    listings: dict[LoadedSymbol, tuple[list[Instruction], list[LoadedSymbol]]] = {}
    pending = [entries[row.symbol] for row in rows]
    while pending:
        _check_sizes(data, code, pending)
        lines = _disassembled(data, pending, llvm)
        for symbol in pending:
            listings[symbol] = layout.with_names(symbol, _of_function(symbol, lines))
        named = (callee for symbol in pending for callee in listings[symbol][1])
        pending = [callee for callee in dict.fromkeys(named) if callee not in listings]
    for row in rows:
        reached = [entries[row.symbol]]
        for symbol in reached:
            reached += (callee for callee in listings[symbol][1] if callee not in reached)
        functions = [
            Function(x.name, kinds.classified(listings[x][0], row if x is reached[0] else None))
            for x in reached
        ]
        yield Kernel(row, functions)


def _check_sizes(data: Region, code: CodeObject, functions: Sequence[LoadedSymbol]) -> None:
    """A listing costs time by the size that its symbol states."""
    texts = [section for section in code.sections if section.is_code]
    for function in functions:
        end = function.address + function.size
        if not any(x.address <= function.address and end <= x.address + len(x.data) for x in texts):
            raise data.error(f"the function {function.name[:200]} ends outside its section")


def _disassembled(data: Region, symbols: Sequence[LoadedSymbol], llvm: Llvm) -> _Lines:
    if not llvm.tool(DISASSEMBLER):
        raise WaveccError(f"{llvm.name} has no {DISASSEMBLER}", "'wavetool setup' installs one")
    names = ",".join(symbol.name for symbol in symbols)
    are_plain = all(re.fullmatch(r"[\w.$]+", symbol.name, re.ASCII) for symbol in symbols)
    is_listable = are_plain and len(names) < _LONGEST_LIST
    flags = ["--disassemble-zeroes", "--line-numbers", "--no-debuginfod"]
    flags.append(f"--disassemble-symbols={names}" if is_listable else "--disassemble")
    lines: _Lines = {}
    place = ""
    try:
        for text in llvm_programs.paragraphs(llvm, DISASSEMBLER, flags, data.head(data.size)):
            for raw, address, new_place in _LINE.findall(text):
                if address:
                    lines[int(address, 16)] = " ".join(raw.split()), place
                else:
                    place = new_place
    except WaveccError:
        raise data.error(f"{DISASSEMBLER} of LLVM {llvm.major} cannot disassemble it") from None
    return lines


def _of_function(symbol: LoadedSymbol, lines: _Lines) -> list[Instruction]:
    found = ((offset, lines.get(symbol.address + offset)) for offset in range(0, symbol.size, 4))
    return [Instruction(offset, line[0], line[0], line[1]) for offset, line in found if line]
