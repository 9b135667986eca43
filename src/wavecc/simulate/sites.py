"""Numbers for the instructions at which a work-item can wait or go wrong."""

from wavecc.llvm import edits
from wavecc.llvm.demangling import readable
from wavecc.llvm.values import Function, Instruction


class Sites:
    """Numbers rise in the order in which they are asked for, which decides who waits for whom."""

    def __init__(self) -> None:
        self.places = ["an unknown place"]  # by number
        self._known: dict[tuple[Function, int | None], str] = {}

    def add(self, instruction: Instruction, remark: str = "") -> int:
        self.places.append(self.place_of(instruction) + remark)
        return len(self.places) - 1

    def place_of(self, instruction: Instruction) -> str:
        key = (instruction.function, edits.location_of(instruction))
        if key not in self._known:
            lines = [f"{each.file}:{each.line}" for each in edits.places_of(instruction)]
            name = readable(instruction.function)
            self._known[key] = f"{', inlined at '.join(lines)}, in {name}" if lines else name
        return self._known[key]
