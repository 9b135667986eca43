"""LDS variables: marking them before lowering, and giving them their addresses after it.

Lowering leaves only offsets. So each function first gets an instruction that takes the address of
each variable that it uses. Whatever lowering makes of that is what the runtime checks.
"""

from collections.abc import Iterable
from typing import NamedTuple

from wavecc.llvm import builder, edits, values
from wavecc.llvm.builder import Builder
from wavecc.llvm.ir import Module
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, Instruction, Integer, Opcode, Value, Variable
from wavecc.passes.lds.placing import ADDRESS, static_size
from wavecc.passes.lds.reach import variables_of
from wavecc.passes.references import References
from wavecc.simulate import operations

TAG = "wavecc.lds"  # on that instruction, and on the stores into the variable

_DERIVING = (Opcode.ELEMENT_POINTER, Opcode.ADDRESS_SPACE_CAST)
_UNPLACED = 1 << 30  # beyond any allocation, so an access is reported
_MOST_STAGED_BYTES = 1024  # the GPU, too, makes a loop of a longer copy


class Declared(NamedTuple):
    symbol: str
    size: int  # 0 if it is dynamic
    alignment: int


def stage_copies(module: Module) -> None:
    """A wave that copies within LDS reads all before it writes. So each lane here gets a buffer."""
    copiers = [callee for callee in module.functions() if callee.intrinsic in operations.COPIES]
    calls = [call for copier in copiers for call in copier.call_sites()]
    with Builder(module) as build:
        for call in calls:
            destination, source, size, _ = call.arguments()
            is_short = isinstance(size, Integer) and size.value <= _MOST_STAGED_BYTES
            spaces = {operations.space_of(destination), operations.space_of(source)}
            if is_short and spaces <= {Space.GENERIC, Space.LDS}:
                build.move_to_entry(call.function)
                buffer = build.allocate(build.i32.integer(8), size)
                build.move_before(call)
                build.move_bytes(buffer, source, size)
                build.move_bytes(destination, buffer, size)
                call.erase()


def mark(module: Module, declared: list[Declared]) -> None:
    """Each variable's tag is its position in `declared`, to which it is added."""
    variables = variables_of(module)
    users = References(module).users if variables else {}
    with Builder(module) as build:
        for variable in variables:
            number = len(declared)
            size = module.size_of(variable.value_type) if variable.is_defined else 0
            declared.append(Declared(variable.name, size, variable.alignment))
            if size:
                for store in _stores_into(variable):
                    store.set_tag(TAG, number)
            for function in users[variable]:
                if isinstance(function, Function):
                    build.move_before(next(function.instructions()))
                    build.freeze(variable).set_tag(TAG, number)


def _stores_into(variable: Variable) -> Iterable[Instruction]:
    pointers: list[Value] = [variable]
    for pointer in pointers:
        for user in set(pointer.users()):
            if not isinstance(user, Instruction | values.Expression):
                continue
            if user.opcode in _DERIVING and user.type.is_pointer:
                pointers.append(user)
            elif isinstance(user, Instruction) and operations.destination_of(user) == pointer:
                yield user


def place(build: Builder) -> dict[Function, int]:
    """Returns each kernel's static size, up to where its dynamic LDS starts."""
    module = build.module
    variables = variables_of(module)
    builder.expand_constant_users(variables)
    sizes = {kernel: static_size(kernel) for kernel in module.kernels()}
    # A kernel's own uses of dynamic LDS are left to the code generator.
    dynamic = [variable for variable in variables if variable.tag(ADDRESS) is None]
    uses = [(variable, user) for variable in dynamic for user in set(variable.users())]
    in_code = [(variable, user) for variable, user in uses if isinstance(user, Instruction)]
    for variable, user in in_code:
        if user.function in sizes:
            sizes[user.function] += -sizes[user.function] % variable.alignment
    for variable, user in in_code:
        is_dynamic = not module.size_of(variable.value_type)
        start = _address(build, sizes.get(user.function, _UNPLACED) if is_dynamic else _UNPLACED)
        for index, operand in enumerate(user.operands()):
            if operand == variable:
                user.set_operand(index, start)
    for variable in variables:
        fixed = variable.tag(ADDRESS)
        variable.replace_uses(_address(build, _UNPLACED if fixed is None else fixed))
    _lower_null(build)
    return sizes


def _address(build: Builder, offset: int, space: int = Space.LDS) -> Value:
    return build.from_integer(build.word(offset), build.pointer_into(space))


def _lower_null(build: Builder) -> None:
    """Offset 0 is a real place, so the source's null is written as a cast."""
    for space in (Space.LDS, Space.PRIVATE):
        generic = edits.zero(build.pointer)
        null = build.cast(Opcode.ADDRESS_SPACE_CAST, generic, build.pointer_into(space))
        null.replace_uses(_address(build, -1, space))
