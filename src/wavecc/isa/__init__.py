"""The instructions of kernels, from LLVM's disassembler."""

from collections import Counter
from typing import NamedTuple

from wavecc.report.resources import Row


class Instruction(NamedTuple):
    offset: int  # in its function
    raw: str  # as LLVM prints it
    text: str  # with labels and names in the place of distances
    place: str = ""  # in the source
    label: str = ""  # by which branches name it
    kind: str = ""
    spill: str = ""  # what it does for the register allocator, if anything

    @property
    def mnemonic(self) -> str:
        return self.raw.partition(" ")[0]

    @property
    def operands(self) -> list[str]:
        return self.raw.replace(",", " ").split()[1:]


class Function(NamedTuple):
    symbol: str
    instructions: list[Instruction]

    @property
    def counts(self) -> Counter[str]:
        return Counter(instruction.kind for instruction in self.instructions)

    @property
    def spill_counts(self) -> Counter[str]:
        return Counter(x.spill for x in self.instructions if x.spill)

    @property
    def code(self) -> list[str]:
        """Returns its lines without addresses, which are equal wherever it lies."""
        return [f"{x.label}: {x.text}" if x.label else x.text for x in self.instructions]


class Kernel(NamedTuple):
    row: Row
    functions: list[Function]  # its own comes first, and then all that it names
