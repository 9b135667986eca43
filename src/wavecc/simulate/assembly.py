"""The two kinds of inline assembly that have an exact meaning on the CPU."""

import re

from wavecc.llvm import edits
from wavecc.llvm.builder import Builder
from wavecc.llvm.values import InlineAssembly, Instruction

# rocPRIM's atomic load and store of 16 bytes, with any cache bits and the wait that follows.
_WIDE_ACCESS = re.compile(
    r"\s*(?:flat|global|ds)_(load|read|store|write)_(?:dwordx4|b128) \$0, \$1"
    r"(?:[ \t]+(?:off|glc|dlc|sc[01]|scope:\w+))*\s+s_wait\w+ [\w()]+\s*"
)
_WIDE_BYTES = 16


def translate(build: Builder, call: Instruction, assembly: InlineAssembly) -> None:
    """Any other kind is left in place, to be refused."""
    arguments = call.arguments()
    build.move_before(call)
    if not assembly.text.strip():  # it only holds back the optimiser
        if call.type.is_void:
            call.erase()
        elif [argument.type for argument in arguments] == [call.type]:
            call.replace(arguments[0])
    elif match := _WIDE_ACCESS.fullmatch(assembly.text):
        if not arguments or not arguments[0].type.is_pointer:
            return
        wide = build.i64.integer(8 * _WIDE_BYTES)
        if match[1] in ("load", "read"):
            access = build.load(wide, arguments[0])
            call.replace(build.from_integer(access, call.type))
        else:
            access = build.store(build.as_integer(arguments[1], wide), arguments[0])
            call.erase()
        edits.make_atomic(access, _WIDE_BYTES)
