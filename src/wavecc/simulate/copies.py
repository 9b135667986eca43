"""A wave that copies within LDS reads all before it writes. So each lane here gets a buffer."""

from wavecc.llvm import values
from wavecc.llvm.builder import Builder
from wavecc.llvm.ir import Module
from wavecc.llvm.types import Space
from wavecc.llvm.values import Integer, Value
from wavecc.simulate.operations import COPIES

_MOST_BYTES = 1024  # the GPU, too, makes a loop of a longer one


def stage(module: Module) -> None:
    copiers = [function for function in module.functions() if function.intrinsic in COPIES]
    calls = [call for copier in copiers for call in copier.call_sites()]
    with Builder(module) as build:
        for call in calls:
            destination, source, size, _ = call.arguments()
            is_short = isinstance(size, Integer) and size.value <= _MOST_BYTES
            if is_short and _may_be_lds(destination) and _may_be_lds(source):
                build.move_to_entry(call.function)
                buffer = build.allocate(build.i32.integer(8), size)
                build.move_before(call)
                build.move_bytes(buffer, source, size)
                build.move_bytes(destination, buffer, size)
                call.erase()


def _may_be_lds(pointer: Value) -> bool:
    space = pointer.type.address_space or values.origin(pointer).type.address_space
    return space in (Space.GENERIC, Space.LDS)
