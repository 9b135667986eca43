"""The instructions of kernels, from LLVM's disassembler."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from wavecc.report.resources import Row

_PADDING = "s_nop 0"


class Instruction(NamedTuple):
    offset: int  # in its function
    raw: str  # as LLVM prints it
    text: str  # with labels and symbols in the place of distances
    place: str = ""  # in the source
    label: str = ""  # by which branches name it
    kind: str = ""
    spill: str = ""  # what it does for the register allocator, if anything
    aliases: tuple[str, ...] = ()  # its text, if its address belongs to a neighbouring variable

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

    def code(self, beside: Collection[str] = ()) -> list[str]:
        """Returns its lines without addresses, and without the padding that aligns a loop.
        `beside` has the texts of another build, which say which alias is meant."""
        lines: list[str] = []
        for instruction in self.instructions:
            text, label = instruction.text, instruction.label
            if instruction.aliases and text not in beside:
                text = next((alias for alias in instruction.aliases if alias in beside), text)
            while label and lines[-1:] == [_PADDING]:
                lines.pop()
            lines.append(f"{label}: {text}" if label else text)
        return lines


class Kernel(NamedTuple):
    row: Row
    functions: list[Function]  # its own comes first, and then all that it names
