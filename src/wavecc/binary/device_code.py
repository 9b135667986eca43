"""The device code in one file, whichever way it is stored."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.binary import Region, bundle, compression, elf, fatbin, offload_binary
from wavecc.binary.bundle import BundleEntry
from wavecc.binary.elf import Elf, Section
from wavecc.targets import devices, processors, target_id
from wavecc.targets.target_id import TargetId

CODE_OBJECT, BITCODE, SPIRV = "code object", "bitcode", "SPIR-V"
CUBIN, PTX, EMPTY, OTHER = "cubin", "PTX", "empty", "other"
MACHINE_CODE = (CODE_OBJECT, CUBIN)
BUNDLE, RELOCATABLE, FATBIN = "bundle", "relocatable", "fat binary"
FAT_SECTION, RECORD_SECTION = ".hip_fatbin", ".llvm.offloading"
ENTRY_SECTION = bundle.MAGIC.decode()  # followed by the entry's ID
BUNDLE_MAGICS = (bundle.MAGIC, compression.MAGIC)
BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
MAGICS = (elf.MAGIC, offload_binary.MAGIC, *BUNDLE_MAGICS, *BITCODE_MAGICS)  # of all that we read

_FORMATS = {b"\x03\x02\x23\x07": SPIRV, **dict.fromkeys(BITCODE_MAGICS, BITCODE)}
_NVIDIAS_FORMATS: dict[int | None, str] = {fatbin.CUBIN: CUBIN, fatbin.PTX: PTX}
_HIP_KINDS = ("hip", "hipv4", "hcc")
_IDENTITY = struct.Struct("<8xB9xH20xQI8xH2x")  # ABI version, machine, e_shoff, flags, e_shnum
_EM_AMDGPU, _EM_CUDA, _CUBIN_ABI_OF_13 = 224, 190, 8
_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}  # two bits each, of which 2 means off and 3 on
_V3_FEATURE_BITS = {"sramecc": 0x200, "xnack": 0x100}  # on or off; there is no "any"


class Image(NamedTuple):
    """The code for one target."""

    entry_id: str  # empty for a code object in no bundle
    target: str
    data: Region
    format: str
    version: int | None = None  # of a code object
    built_for: str = ""  # the target in a code object's own header

    @property
    def is_hip(self) -> bool:
        return not self.entry_id or self.entry_id.partition("-")[0] in _HIP_KINDS

    @property
    def offer(self) -> TargetId | None:
        """Returns its target, unless the HIP runtime passes it over."""
        return target_id.recognise(self.target) if self.is_hip and self.data.size else None


class TranslationUnit(NamedTuple):
    """Images of which the runtime takes one for a device."""

    storage: str  # BUNDLE, RELOCATABLE or CODE_OBJECT
    images: tuple[Image, ...]
    stored: Region
    entries: tuple[BundleEntry, ...] = ()  # of a bundle, with the host's
    compressed: compression.Format | None = None


def serving(wanted: Sequence[TargetId], images: Sequence[Image]) -> list[Image]:
    """Returns the images of one unit that some device of the wanted targets would load."""
    nvidias = {str(target) for target in wanted if target_id.of_nvidia(str(target))}
    amds = (target for target in wanted if str(target) not in nvidias)
    offers = [image.offer for image in images]
    chosen = (devices.choose(mode, offers) for target in amds for mode in devices.modes(target))
    taken = {offers[index] for index in chosen if index is not None}
    pairs = zip(images, offers, strict=True)
    return [image for image, offer in pairs if offer in taken or image.target in nvidias]


def is_bare(data: Region) -> bool:
    """Returns whether the file is a bundle or a code object, and not a host's file around one."""
    if data.starts_with(elf.SUPPORTED) and data.size >= _IDENTITY.size:
        return bool(data.unpack(_IDENTITY, 0, "the ELF header")[1] == _EM_AMDGPU)
    return data.starts_with(BUNDLE_MAGICS)


def units(data: Region) -> Iterator[TranslationUnit]:
    if data.starts_with(BUNDLE_MAGICS):
        yield from bundles(data)
    elif data.starts_with(offload_binary.MAGIC):
        yield _records(data)
    elif data.starts_with(BITCODE_MAGICS) and data.holds(b"__hip_fatbin"):
        raise data.error("it was built with -flto, so its device code shows only once linked")
    elif data.starts_with(elf.MAGIC):
        yield from _elf_units(data)


def bundles(data: Region) -> Iterator[TranslationUnit]:
    """Yields bundles that stand in a row, with zeros between them, as a linker leaves them."""
    position = _after_padding(data, 0)
    while position < data.size:
        rest = data.part(position, data.size - position, f"the bundle at byte {position}")
        if rest.starts_with(compression.MAGIC):
            how, plain, size = compression.inflate(rest)
            entries, end = bundle.read(plain)
            if plain.size - end >= bundle.ALIGNMENT:
                raise plain.error(f"its entries end at byte {end}, but it goes on to {plain.size}")
        else:
            how, (entries, size) = None, bundle.read(rest)
        images = tuple(image(name, code) for name, code in entries if not name.startswith("host-"))
        yield TranslationUnit(BUNDLE, images, rest.span(0, size), tuple(entries), how)
        rest.span(0, size).release()
        position = _after_padding(data, position + size)


def sections(host: Elf) -> list[Section]:
    """Returns the sections with device code."""

    def has_code(name: str) -> bool:
        is_entry = name.startswith(ENTRY_SECTION) and not name.startswith(f"{ENTRY_SECTION}host")
        return is_entry or name in (FAT_SECTION, RECORD_SECTION)

    return host.disjoint([section for section in host.sections if has_code(section.name)])


def image(entry_id: str, data: Region) -> Image:
    target, start = bundle.target_of(entry_id), data.head(len(elf.MAGIC))
    if start == elf.MAGIC and (identity := _identity(data)):
        version, built_for = identity
        if not built_for:  # what lld makes of no input, when no object has code for the target
            return Image(entry_id, target or EMPTY, data, EMPTY)
        return Image(entry_id, target or built_for, data, CODE_OBJECT, version, built_for)
    known = _FORMATS.get(start, OTHER)
    return Image(entry_id, target or entry_id, data, known if data.size else EMPTY)


def _elf_units(data: Region) -> Iterator[TranslationUnit]:
    if not data.starts_with(elf.SUPPORTED) and data.size >= _IDENTITY.size:
        return  # HIP has no such host
    host = Elf(data)
    abi, machine, _, flags, _ = data.unpack(_IDENTITY, 0, "the ELF header")
    if machine == _EM_AMDGPU:
        yield TranslationUnit(CODE_OBJECT, (image("", data),), data)
    elif machine == _EM_CUDA:
        target = f"sm_{flags >> (8 if abi >= _CUBIN_ABI_OF_13 else 0) & 0xFF}"
        yield TranslationUnit(CODE_OBJECT, (Image(f"cuda-{target}", target, data, CUBIN),), data)
    else:
        yield from _host_units(host)


def _host_units(host: Elf) -> Iterator[TranslationUnit]:
    data = host.data
    if not host.sections and data.holds(b"__hipRegisterFatBinary"):
        raise data.error("its table of sections was stripped, so its device code cannot be found")
    relocatable = []
    for section in sections(host):
        contents = host.contents(section)
        if section.header.sh_type == "SHT_NOBITS":
            if host.of_type("SHT_DYNAMIC"):  # or it is a file of debug information
                raise data.error("its device code was moved out of it, as ROCm's kpack does")
        elif section.name == FAT_SECTION:
            yield from bundles(contents)
        elif section.name == RECORD_SECTION:
            yield _records(contents)
        else:
            relocatable.append(image(section.name.removeprefix(ENTRY_SECTION), contents))
    if relocatable:
        yield TranslationUnit(RELOCATABLE, tuple(relocatable), data)
    for section in host.named(fatbin.SECTION):
        yield from _fat_binaries(host.contents(section))


def _fat_binaries(data: Region) -> Iterator[TranslationUnit]:
    position = _after_padding(data, 0)
    while position < data.size:
        rest = data.part(position, data.size - position, f"the fat binary at byte {position}")
        entries, size = fatbin.read(rest)
        images = (
            Image(f"cuda-{target}", target, payload, _NVIDIAS_FORMATS.get(kind, OTHER))
            for kind, target, payload in entries
        )
        yield TranslationUnit(FATBIN, tuple(images), rest.span(0, size))
        position = _after_padding(data, position + size)


def _records(data: Region) -> TranslationUnit:
    images = tuple(image(record.entry_id, record.image) for record in offload_binary.read(data))
    return TranslationUnit(RELOCATABLE, images, data)


def _identity(data: Region) -> tuple[int, str] | None:
    """Returns the version and target of a code object, or None for another ELF file."""
    abi, machine, table, flags, rows = data.unpack(_IDENTITY, 0, "the ELF header")
    if machine != _EM_AMDGPU:
        return None
    data.part(table, rows * elf.SECTION_SIZE, "the table of sections")  # it comes last
    version = abi + 2
    name = processors.NAME_BY_MACH.get(flags & 0xFF)
    if name is None:
        return version, f"unknown-{flags & 0xFF:#x}" if flags or abi else ""
    processor = processors.BY_NAME.get(name)
    for feature in processors.FEATURES:
        state = flags >> _FEATURE_SHIFTS[feature] & 3
        if version > 3 and state >= 2:
            name += f":{target_id.sign(feature, state == 3)}"
        elif version == 3 and processor and feature in processor.features:
            name += f":{target_id.sign(feature, bool(flags & _V3_FEATURE_BITS[feature]))}"
    return version, name


def _after_padding(data: Region, position: int) -> int:
    for chunk in data.span(position, data.size).chunks(2 * bundle.ALIGNMENT):
        rest = chunk.lstrip(b"\0")
        position += len(chunk) - len(rest)
        if rest:
            break
    return position
