"""The kind of each instruction, and which of them spill. Machine code does not say the second."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from wavecc.isa import Instruction
from wavecc.report.resources import Row

SCRATCH, MATRIX = "scratch", "matrix"
# The first whose beginning fits a mnemonic is its kind.
_KINDS = {
    MATRIX: "v_mfma v_smfmac v_wmma v_swmmac",
    "vector": "v_",
    SCRATCH: "scratch_",
    "memory": "global_ flat_ buffer_ tbuffer_ image_ cluster_ tensor_",
    "LDS": "ds_ lds_",
    "scalar memory": "s_load s_store s_buffer_ s_atomic s_dcache s_prefetch s_scratch s_mem",
    "branch": "s_branch s_cbranch s_call s_setpc s_swappc s_set_pc s_swap_pc s_add_pc s_endpgm",
    "barrier": "s_barrier",
    "wait": "s_wait s_nop s_delay_alu s_sleep s_clause",
    "scalar": "s_",
    "other": "",
}
NAMES = tuple(_KINDS)
_KIND = re.compile("|".join(f"({'|'.join(starts.split())})" for starts in _KINDS.values()))
_WORDS = re.compile(r"_(?:dword(?:x(\d))?|b(32|64|96|128))$")
_FRAME_BASES = ("off", "0", "s32", "s33", "s34")

_Marks = Iterator[tuple[int, str]]  # by an instruction's number


def classified(instructions: Sequence[Instruction], row: Row | None) -> list[Instruction]:
    """`row` is None for a function that is no kernel, which may always save registers."""
    descriptor = _scratch_descriptor(instructions, row)
    done = [x._replace(kind=_kind(x, descriptor)) for x in instructions]
    marks: dict[int, str] = {}
    if not row or row.vgpr_spills:
        marks.update(_to_memory(done))
        if all(x.kind != MATRIX for x in done):
            marks.update(_to_agprs(done))
    if not row or row.sgpr_spills:
        marks.update(_to_lanes(done))
    return [x._replace(spill=marks[n]) if n in marks else x for n, x in enumerate(done)]


def _kind(instruction: Instruction, descriptor: str | None) -> str:
    if instruction.raw.startswith("buffer_") and descriptor in instruction.operands:
        return SCRATCH
    match = _KIND.match(instruction.raw)
    return NAMES[match.lastindex - 1] if match and match.lastindex else NAMES[-1]


def _scratch_descriptor(instructions: Sequence[Instruction], row: Row | None) -> str | None:
    """Older processors reach scratch through a buffer, to whose base a kernel adds its offset."""
    if any(x.raw.startswith("scratch_") for x in instructions):
        return None
    if not row:
        return "s[0:3]"
    if not row.scratch and not row.dynamic_stack:
        return None
    buffers = {word for x in instructions if x.raw.startswith("buffer_") for word in x.operands}
    additions = (x.raw for x in instructions if x.raw.startswith(("s_add_u32", "s_addc_u32")))
    for low, high in pairwise(additions):
        if match := re.fullmatch(r"s_add_u32 s(\d+), s\1, s\d+", low):
            first = int(match[1])
            descriptor = f"s[{first}:{first + 3}]"
            if high == f"s_addc_u32 s{first + 1}, s{first + 1}, 0" and descriptor in buffers:
                return descriptor
    return None


def _to_memory(instructions: Sequence[Instruction]) -> _Marks:
    """A spill is stored and loaded at a fixed place. An array is indexed, or passed to a callee."""
    slots = {n: _slot(x) for n, x in enumerate(instructions) if x.kind == SCRATCH}
    touched: dict[bool, set[tuple[str, int]]] = {True: set(), False: set()}
    for number, words in slots.items():
        touched["_store_" in instructions[number].raw] |= words
    for number, words in slots.items():
        is_store = "_store_" in instructions[number].raw
        if words & touched[not is_store]:
            yield number, "spill" if is_store else "reload"


def _slot(access: Instruction) -> set[tuple[str, int]]:
    """Returns the base and the offset of each word, or nothing if a VGPR has the address."""
    width, operands = _WORDS.search(access.mnemonic), access.operands
    is_buffer = access.raw.startswith("buffer_")
    index, base = (1, 3) if is_buffer else (0 if "_store_" in access.raw else 1, 2)
    if not width or len(operands) <= base or operands[index] != "off":
        return set()
    if operands[base] not in _FRAME_BASES:  # a register holds an offset that is too large
        return {("far", 0)}
    offset = re.search(r"offset:(-?\d+)", access.raw)
    words = int(width[2]) // 32 if width[2] else int(width[1] or 1)
    return {(operands[base], int(offset[1] if offset else 0) + 4 * word) for word in range(words)}


def _to_agprs(instructions: Sequence[Instruction]) -> _Marks:
    for number, instruction in enumerate(instructions):
        if instruction.raw.startswith("v_accvgpr_write"):
            yield number, "spill to an AGPR"
        elif instruction.raw.startswith("v_accvgpr_read"):
            yield number, "reload from an AGPR"


def _to_lanes(instructions: Sequence[Instruction]) -> _Marks:
    """SGPRs are spilled into fixed lanes of a VGPR."""
    lanes = [
        (n, x.mnemonic, x.operands) for n, x in enumerate(instructions) if "lane_b32 " in x.raw
    ]
    fixed = [x for x in lanes if len(x[2]) == 3 and x[2][2].isdigit()]
    written = {
        (operands[0], operands[2]) for _, name, operands in fixed if name == "v_writelane_b32"
    }
    for number, name, (_, second, lane) in fixed:
        if name == "v_writelane_b32" and second.startswith(("s", "vcc", "exec", "m0")):
            yield number, "SGPR spill"
        elif name == "v_readlane_b32" and (second, lane) in written:
            yield number, "SGPR reload"
