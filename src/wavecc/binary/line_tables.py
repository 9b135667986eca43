"""The checksums of source files in an object's line tables, or in bitcode, as LLVM wrote them."""

from collections.abc import Mapping

from wavecc.binary.host_object import ELF64_LITTLE_ENDIAN, section_table
from wavecc.system import files

_NAME, _BITCODE = b".debug_line\0", b"BC\xc0\xde"


def replace_checksums(path: str, replacements: Mapping[str, str]) -> None:
    """Both are MD5 sums in hexadecimal. The object's sections must not be compressed."""
    if not replacements:
        return
    data = files.read(path)
    if data.startswith(_BITCODE):  # it has them as text
        for old, new in replacements.items():
            data = data.replace(old.encode(), new.encode())
        files.write(path, data)
    if not data.startswith(ELF64_LITTLE_ENDIAN):
        return
    _, sections = section_table(data)
    index = int.from_bytes(data[0x3E:0x40], "little")
    names = sections[sections[0].link if index == 0xFFFF else index].offset
    with open(path, "r+b") as patched:
        for section in sections:
            if data.startswith(_NAME, names + section.name):
                table = data[section.offset : section.offset + section.size]
                for old, new in replacements.items():
                    table = table.replace(bytes.fromhex(old), bytes.fromhex(new))
                patched.seek(section.offset)
                patched.write(table)


def has_checksum(data: bytes, checksum: str) -> bool:
    return bytes.fromhex(checksum) in data or checksum.encode() in data


def restore_checksums(path: str, masks: Mapping[str, str]) -> None:
    """Undoes `replace_checksums`."""
    replace_checksums(path, {mask: real for real, mask in masks.items()})
