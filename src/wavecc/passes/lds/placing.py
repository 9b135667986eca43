"""Saying in IR where each variable lies, by a constant or a table, and how much LDS a kernel has.

A variable becomes one global for each address that it has, and not a field of one struct. LLVM then
knows that they do not alias without a list of all the others on each access.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from wavecc.llvm import values
from wavecc.llvm.builder import Builder
from wavecc.llvm.types import Space, Type
from wavecc.llvm.values import Function, Instruction, Opcode, Value, Variable
from wavecc.passes.lds import packing
from wavecc.passes.lds.frames import Frame, LdsPlan
from wavecc.passes.lds.reach import Reach, Uses

ADDRESS = "absolute_symbol"
KERNEL_ID = "llvm.amdgcn.lds.kernel.id"  # the intrinsic, and the kernel's metadata
NO_KERNEL_ID = "amdgpu-no-lds-kernel-id"

_SIZE = "amdgpu-lds-size"
_USE = "ExplicitUse"


def static_size(kernel: Function) -> int:
    """Returns the kernel's bytes of static LDS, once some lowering has run."""
    return int((kernel.attribute(_SIZE) or "0").partition(",")[0])


def users_by_function(variable: Variable) -> Iterator[tuple[Function, list[Instruction]]]:
    users: dict[Function, list[Instruction]] = {}
    for user in dict.fromkeys(variable.users()):
        if isinstance(user, Instruction):
            users.setdefault(user.function, []).append(user)
    return iter(users.items())


def substitute(users: Iterable[Instruction], old: Value, new: Value) -> None:
    for user in users:
        for index, operand in enumerate(user.operands()):
            if operand == old:
                user.set_operand(index, new)


class Placer:
    def __init__(self, build: Builder, uses: Uses) -> None:
        self._build = build
        self._uses = uses
        self._placed: dict[tuple[Variable, int], Variable] = {}
        self._reserves: dict[int, Variable] = {}

    def pointer(self, variable: Variable, address: int) -> Value:
        build, (size, alignment, _) = self._build, self._uses.shape[variable]
        if not size:  # outside a kernel, LLVM would take any dynamic variable to lie at 0
            return build.from_integer(build.word(address), variable.type)
        if (variable, address) not in self._placed:
            name = f"{variable.name}.at.{address}"
            alignment = max(alignment, packing.free_alignment(address))
            placed = self._at(name, variable.value_type, address, alignment)
            self._placed[variable, address] = placed
        return self._placed[variable, address]

    def word(self, variable: Variable, address: int) -> Value:
        """Returns the address as a number, made from any placed variable so that it escapes."""
        build, placed = self._build, self._placed.get((variable, address))
        return build.as_integer(placed, build.i32) if placed else build.word(address)

    def allot(self, kernel: Function, frame: Frame) -> None:
        """Reserves the frame. LLVM puts private arrays into LDS after what the kernel names."""
        build, byte = self._build, self._build.i32.integer(8)
        build.move_to_entry(kernel)
        if rest := frame.size - sum(self._uses.shape[own].size for own in frame.own):
            if rest not in self._reserves:
                self._reserves[rest] = self._at("wavecc.lds.reserve", byte.array(rest), 0, 1)
            build.mention(_USE, self._reserves[rest])
        if frame.dynamic_alignment:
            name = f"llvm.amdgcn.{kernel.name}.dynlds"  # the code generator looks for this
            start = build.variable(name, byte.array(0), Space.LDS, frame.dynamic_alignment, None)
            start.set_tag(ADDRESS, frame.size, frame.size + 1)
            build.mention(_USE, start)
        if frame.size:
            kernel.set_attribute(_SIZE, frame.size)

    def _at(self, name: str, kind: Type, address: int, alignment: int) -> Variable:
        placed = self._build.variable(name, kind, Space.LDS, alignment, values.poison(kind))
        placed.set_tag(ADDRESS, address, address + 1)
        return placed


def pass_kernel_id(reach: Reach, readers: Sequence[Function]) -> None:
    """Lets the kernel's ID reach the readers. The optimiser has marked it as not needed."""
    for function in reach.callers_of(readers):
        function.remove_attribute(NO_KERNEL_ID)
        for call, _ in reach.calls[function]:
            call.remove_attribute(NO_KERNEL_ID)


class Table:
    """The constants in which a function finds where the running kernel keeps a variable.

    A kernel's ID is where its row starts. Rows interlock, as most use few of the columns.
    """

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
