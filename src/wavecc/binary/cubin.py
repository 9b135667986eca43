"""The kernels of a cubin, from the attributes in its `.nv.info` sections."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence

from wavecc.binary import Region, elf
from wavecc.binary.elf import Elf, Section, Symbol
from wavecc.binary.kernels import Kernel
from wavecc.targets.multiprocessors import WARP_SIZE
from wavecc.targets.processors import MAX_THREADS

_HEAD, _OF_SYMBOL, _SIZES = struct.Struct("<BBH"), struct.Struct("<II"), struct.Struct("<III")
_RELOCATIONS = {"SHT_REL": struct.Struct("<12xI"), "SHT_RELA": struct.Struct("<12xI8x")}  # symbols
_HAS_PAYLOAD = 4  # a format; the others have their value in the place of its size
_MAX_THREADS, _REQUIRED_THREADS, _FRAME, _STACK, _REGISTERS = 0x05, 0x10, 0x11, 0x12, 0x2F
_RELEASE, _BARRIERS, _ANNOTATIONS = 0x37, 0x4C, 0x55
_BARRIER_FLAGS = 20  # before CUDA 13, their number stood at this bit of a section's flags
_MARKS_SPILLS, _SPILL = 128, 1  # a release, and a kind of annotation
# From sm_70 on, STL and LDL have these opcodes, and give their width in three bits.
_INSTRUCTION, _STORE, _LOAD, _WIDTH_BITS = 16, 0x387, 0x983, 73
_WIDTHS, _REGISTER_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 8, 6: 16}, 4
_UNKNOWN = 0xFFFFFFFF
_RESERVATION, _RESERVED_BYTES = ".nv.reservedSmem.offset", 1024  # the system's, from sm_90 on
_IS_ENTRY = 0x10  # in a symbol's st_other
_OWN_SECTIONS = (".nv.info.", ".nv.shared.")  # followed by the kernel's name

_Attributes = list[tuple[int, Region]]


def read(data: Region) -> Iterator[Kernel]:
    code = Elf(data)
    figures = {
        (kind, symbol): figure
        for section in code.sections
        if section.name == ".nv.info"
        for kind, payload in _attributes(code.contents(section))
        if kind in (_FRAME, _STACK, _REGISTERS)
        for symbol, figure in [payload.unpack(_OF_SYMBOL, 0, "an attribute")]
    }
    # A long name is cut, so a kernel's own sections are known by the code that they point at.
    owned = {
        (prefix, section.header.sh_info): section
        for section in code.sections
        for prefix in _OWN_SECTIONS
        if section.name.startswith(prefix)
    }
    for table in code.of_type("SHT_SYMTAB"):
        symbols = [*code.named_symbols(table)]
        reserved = _RESERVED_BYTES if any(x.startswith(_RESERVATION) for x, _ in symbols) else 0
        callee_frames = defaultdict[int, set[int]](set)
        for number, (_, symbol) in enumerate(symbols):
            callee_frames[symbol.section].add(figures.get((_FRAME, number), 0))
        # With debug information or relocatable code, a callee has a section of its own.
        functions = [x if x.info & 0xF == elf.STT_FUNC else None for _, x in symbols]
        apart = {x.section for x in functions if x and any(callee_frames[x.section])}
        apart -= {x.section for x in functions if x and x.other & _IS_ENTRY}
        callers = _reaching(apart, code, functions) if apart else set()
        for number, (name, symbol) in enumerate(symbols):
            if symbol.info & 0xF != elf.STT_FUNC or not symbol.other & _IS_ENTRY:
                continue
            info, shared = (owned.get((prefix, symbol.section)) for prefix in _OWN_SECTIONS)
            frame, stack = (figures.get((kind, number), 0) for kind in (_FRAME, _STACK))
            # Only a recursive callee has a frame of its own. From sm_90 on, none has.
            least = frame + max(callee_frames[symbol.section] - {frame}, default=0)
            scratch = least if stack == _UNKNOWN else max(least, stack)
            own = [*_attributes(code.contents(info))] if info else []
            text = _section(code, symbol.section)
            stores, loads = _spills(own, code.contents(text), bool(scratch) or stack == _UNKNOWN)
            if symbol.section in callers or (apart and stack > least):
                stores = loads = None  # they would lack those of its callees
            bound, is_required = _bound(own)
            barriers = sum(_number(value) for kind, value in own if kind == _BARRIERS)
            yield Kernel(
                symbol=name,
                vgprs=figures.get((_REGISTERS, number), 0),
                vgpr_spills=math.ceil((stores or 0) / _REGISTER_BYTES),
                scratch=scratch,
                dynamic_stack=stack == _UNKNOWN or least > stack,
                lds=max(shared.header.sh_size - reserved, 0) if shared else 0,
                max_threads=bound,
                min_threads=bound if is_required else 1,
                code_bytes=symbol.size,
                wave_size=WARP_SIZE,
                is_from_cubin=True,
                barriers=barriers or text.header.sh_flags >> _BARRIER_FLAGS & 0x1F,
                spill_store_bytes=stores,
                spill_load_bytes=loads,
            )


def code_of(data: Region) -> dict[str, bytes]:
    """Returns the instructions of each kernel, with those of the functions that it calls."""
    code = Elf(data)
    functions = (x for t in code.of_type("SHT_SYMTAB") for x in code.named_symbols(t, elf.STT_FUNC))
    entries = {name: symbol.section for name, symbol in functions if symbol.other & _IS_ENTRY}
    texts = {name: code.contents(_section(code, number)) for name, number in entries.items()}
    return {name: text.head(text.size) for name, text in texts.items()}


def _reaching(wanted: set[int], code: Elf, functions: Sequence[Symbol | None]) -> set[int]:
    """Returns the sections whose code names a function in a wanted one, also through others."""
    naming = defaultdict[int, set[int]](set)
    for kind, layout in _RELOCATIONS.items():
        for table in code.of_type(kind):
            entries = code.contents(table)
            for position in range(0, entries.size, layout.size):
                (number,) = entries.unpack(layout, position, "a relocation")
                if number < len(functions) and (function := functions[number]):
                    naming[function.section].add(table.header.sh_info)
    reached = set(wanted)
    for section in (pending := [*wanted]):
        pending += naming[section] - reached
        reached |= naming[section]
    return reached


def _section(code: Elf, number: int) -> Section:
    if number >= len(code.sections):
        raise code.data.error("a kernel lies in no section")
    return code.sections[number]


def _spills(own: _Attributes, text: Region, has_stack: bool) -> tuple[int | None, int | None]:
    """Returns the bytes of the stores and of the loads, which ptxas marks from CUDA 12.8 on."""
    if not has_stack:
        return 0, 0
    if not any(kind == _RELEASE and _number(value) >= _MARKS_SPILLS for kind, value in own):
        return None, None
    moved = {_STORE: 0, _LOAD: 0}
    for marks in (value for kind, value in own if kind == _ANNOTATIONS):
        for position in range(0, marks.size, _OF_SYMBOL.size):
            kind, offset = marks.unpack(_OF_SYMBOL, position, "an annotation")
            if kind != _SPILL or offset + _INSTRUCTION > text.size:
                return None, None
            bits = int.from_bytes(text.read(offset, _INSTRUCTION, "an instruction"), "little")
            opcode, width = bits & 0xFFF, _WIDTHS.get(bits >> _WIDTH_BITS & 7)
            if opcode not in moved or not width:
                return None, None
            moved[opcode] += width
    return moved[_STORE], moved[_LOAD]


def _number(value: Region) -> int:
    return int.from_bytes(value.head(4), "little")


def _bound(own: _Attributes) -> tuple[int, bool]:
    """Returns the most threads, and whether a launch must have just so many."""
    stated = {
        kind: math.prod(sizes.unpack(_SIZES, 0, "a bound"))
        for kind, sizes in own
        if kind in (_MAX_THREADS, _REQUIRED_THREADS)
    }
    return min(stated.values(), default=MAX_THREADS) or MAX_THREADS, _REQUIRED_THREADS in stated


def _attributes(data: Region) -> Iterator[tuple[int, Region]]:
    position = 0
    while position < data.size:
        form, kind, size = data.unpack(_HEAD, position, "an attribute")
        position += _HEAD.size
        if form == _HAS_PAYLOAD:
            yield kind, data.part(position, size, "an attribute")
            position += size
        else:
            yield kind, data.span(position - 2, position)
