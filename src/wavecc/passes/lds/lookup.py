"""The constant table in which a function finds where the running kernel keeps a variable."""

from collections.abc import Mapping, Sequence

from wavecc.llvm.builder import Builder
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, Opcode, Value, Variable
from wavecc.passes.lds.frames import LdsPlan
from wavecc.passes.lds.placing import Placer
from wavecc.passes.lds.reach import Reach

KERNEL_ID = "llvm.amdgcn.lds.kernel.id"  # the intrinsic, and the kernel's metadata
NO_KERNEL_ID = "amdgpu-no-lds-kernel-id"


def pass_kernel_id(reach: Reach, readers: Sequence[Function]) -> None:
    """Lets the kernel's ID reach the readers. The optimiser has marked it as not needed."""
    for function in reach.callers_of(readers):
        function.remove_attribute(NO_KERNEL_ID)
        for call, _ in reach.calls[function]:
            call.remove_attribute(NO_KERNEL_ID)


class Table:
    """A kernel's ID is where its row starts. Rows interlock, as most use few of the columns."""

    def __init__(self, build: Builder, placer: Placer, plan: LdsPlan, columns: Sequence[Variable]):
        self._build = build
        self._columns = {variable: column for column, variable in enumerate(columns)}
        entries: dict[int, Value] = {}
        starts: dict[int, int] = {}
        start = 0
        for number, addresses in enumerate(plan.rows):
            if row := self._row(placer, addresses):
                while any(start + column in entries for column in row):
                    start += 1
                starts[number] = start
                entries |= {start + column: word for column, word in row.items()}
        null = build.word(-1)
        words = (entries.get(index, null) for index in range(max(entries) + 1))
        self._table = build.table("wavecc.lds.table", words, Space.CONSTANT)
        for kernel, frame in plan.frames.items():
            if frame.row in starts:
                kernel.set_tag(KERNEL_ID, starts[frame.row])

    def look_up(self, function: Function, variable: Variable) -> Value:
        build = self._build
        build.move_to_entry(function)
        row = build.call(build.intrinsic(KERNEL_ID))
        index = build.combine(Opcode.ADD, row, build.word(self._columns[variable]))
        address = build.load(build.i32, build.element(build.i32, self._table, index))
        return build.from_integer(address, variable.type)

    def _row(self, placer: Placer, addresses: Mapping[Variable, int]) -> dict[int, Value]:
        wanted = (pair for pair in addresses.items() if pair[0] in self._columns)
        return {self._columns[variable]: placer.word(variable, at) for variable, at in wanted}
