"""The kernels of a cubin, from the attributes in its `.nv.info` sections."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator

from wavecc.binary import Region, elf
from wavecc.binary.elf import Elf
from wavecc.binary.kernels import Kernel
from wavecc.targets.processors import MAX_THREADS

_WARP_SIZE = 32
_HEAD, _OF_SYMBOL, _SIZES = struct.Struct("<BBH"), struct.Struct("<II"), struct.Struct("<III")
_HAS_PAYLOAD = 4  # a format; the others have their value in the place of its size
_MAX_THREADS, _REQUIRED_THREADS, _FRAME, _STACK, _REGISTERS = 0x05, 0x10, 0x11, 0x12, 0x2F
_UNKNOWN = 0xFFFFFFFF
_RESERVATION, _RESERVED_BYTES = ".nv.reservedSmem.offset", 1024  # the system's, from sm_90 on
_IS_ENTRY = 0x10  # in a symbol's st_other
_OWN_SECTIONS = (".nv.info.", ".nv.shared.")  # followed by the kernel's name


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
        for number, (name, symbol) in enumerate(symbols):
            if symbol.info & 0xF != elf.STT_FUNC or not symbol.other & _IS_ENTRY:
                continue
            info, shared = (owned.get((prefix, symbol.section)) for prefix in _OWN_SECTIONS)
            frame, stack = (figures.get((kind, number), 0) for kind in (_FRAME, _STACK))
            # Only a recursive callee has a frame of its own. From sm_90 on, none has.
            least = frame + max(callee_frames[symbol.section] - {frame}, default=0)
            yield Kernel(
                symbol=name,
                vgprs=figures.get((_REGISTERS, number), 0),
                scratch=least if stack == _UNKNOWN else max(least, stack),
                dynamic_stack=stack == _UNKNOWN or least > stack,
                lds=max(shared.header.sh_size - reserved, 0) if shared else 0,
                max_threads=_bound(code.contents(info)) if info else MAX_THREADS,
                code_bytes=symbol.size,
                wave_size=_WARP_SIZE,
                is_from_cubin=True,
            )


def _bound(info: Region) -> int:
    stated = (size for kind, size in _attributes(info) if kind in (_MAX_THREADS, _REQUIRED_THREADS))
    threads = (math.prod(size.unpack(_SIZES, 0, "a bound")) for size in stated)
    return min(threads, default=MAX_THREADS)


def _attributes(data: Region) -> Iterator[tuple[int, Region]]:
    position = 0
    while position < data.size:
        form, kind, size = data.unpack(_HEAD, position, "an attribute")
        position += _HEAD.size
        if form == _HAS_PAYLOAD:
            yield kind, data.part(position, size, "an attribute")
            position += size
