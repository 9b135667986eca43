"""Where a GPU's relocatable object, as LLVM has just written it, names its processor."""

from wavecc.binary.host_object import section_table
from wavecc.system import files
from wavecc.targets import ANY_AMD_GPU, triple_for
from wavecc.targets.processors import BY_NAME

_MACH = 0x30  # the offset of the low byte of e_flags
_SHT_NOTE = 7
_KEY = b"\xadamdhsa.target"  # in MessagePack. The kernels come before it, whatever they are called


def replace(path: str, old: str, new: str) -> bool:
    """Returns whether it was as expected. The names must have one length."""
    data = bytearray(files.read(path))
    notes = [row for row in section_table(bytes(data))[1] if row.kind == _SHT_NOTE]
    if len(notes) != 1 or data[_MACH] != BY_NAME[old].mach:
        return False
    end = notes[0].offset + notes[0].size
    key = data.rfind(_KEY, notes[0].offset, end)
    if key < 0 or (name := data.find(f"-{old}".encode(), key, end)) < 0:
        return False
    data[name + 1 : name + 1 + len(old)] = new.encode()
    before, after = (triple_for(ANY_AMD_GPU, x).encode() for x in (old, new))
    data[key:name] = data[key:name].replace(before, after)
    data[_MACH] = BY_NAME[new].mach
    files.write(path, bytes(data))
    return True
