"""Arithmetic that the GPU takes in its stride, and x86-64 does not."""

from wavecc.llvm import edits
from wavecc.llvm.builder import EQUAL, Builder
from wavecc.llvm.values import Instruction, Integer, Opcode

DIVISIONS = (
    Opcode.UNSIGNED_DIVIDE,
    Opcode.UNSIGNED_REMAINDER,
    Opcode.SIGNED_DIVIDE,
    Opcode.SIGNED_REMAINDER,
)
CONVERSIONS = (Opcode.FLOAT_TO_SIGNED, Opcode.FLOAT_TO_UNSIGNED)


def guard_division(build: Builder, division: Instruction) -> None:
    """By zero, and of the least number by -1, it would trap. Those divide by 1 instead."""
    dividend, divisor = division.operands()
    zero, minus_one = edits.zero(divisor.type), edits.all_ones(divisor.type)
    if isinstance(divisor, Integer) and divisor not in (zero, minus_one):
        return
    traps = build.compare(EQUAL, divisor, zero)
    if division.opcode in (Opcode.SIGNED_DIVIDE, Opcode.SIGNED_REMAINDER):
        is_least = build.compare(EQUAL, dividend, build.combine(Opcode.SUBTRACT, zero, dividend))
        overflows = build.combine(Opcode.AND, is_least, build.compare(EQUAL, divisor, minus_one))
        traps = build.combine(Opcode.OR, traps, overflows)
    one = build.cast(Opcode.ZERO_EXTEND, traps, divisor.type)
    division.set_operand(1, build.select(traps, one, divisor))


def saturate(build: Builder, conversion: Instruction) -> None:
    """A float out of range gives the nearest integer. Small integers are cut from 32 bits."""
    source, kind = conversion.operand(0), conversion.type
    is_small = build.module.bits_of(kind) < 32 * kind.length
    wide = build.i32.shaped_like(kind) if is_small else kind
    is_signed = is_small or conversion.opcode == Opcode.FLOAT_TO_SIGNED
    name = "llvm.fptosi.sat" if is_signed else "llvm.fptoui.sat"
    result = build.call(build.intrinsic(name, wide, source.type), [source])
    conversion.replace(build.cast(Opcode.TRUNCATE, result, kind))
