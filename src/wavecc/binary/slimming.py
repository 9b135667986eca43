"""Writing a file again without the device code of unwanted targets."""

import math
import struct
from collections import Counter
from collections.abc import Mapping, Sequence

from wavecc.binary import (
    Pieces,
    Region,
    archive,
    bundle,
    compression,
    device_code,
    elf,
    offload_binary,
    size_of,
)
from wavecc.binary.device_code import Image, TranslationUnit
from wavecc.binary.elf import Elf, Section
from wavecc.binary.elf_editor import Editor
from wavecc.targets.target_id import TargetId

_WRAPPERS = ".hipFatBinSegment"
_WRAPPER = struct.Struct("<8xQ8x")  # what the host registers: a magic, then the bundle's address
_POINTER, _POINTER_OFFSET = struct.Struct("<Q"), 8
_R_X86_64_RELATIVE = 8


class Slimmer:
    """Keeps what the wanted targets' devices would load, and counts what it saw."""

    def __init__(self, wanted: Sequence[TargetId]) -> None:
        self._wanted = wanted
        self.kept: Counter[str] = Counter()  # bytes by target
        self.dropped: Counter[str] = Counter()
        self.units = 0
        self.served: Counter[TargetId] = Counter()  # units that have code for it

    def rewrite(self, data: Region) -> Pieces:
        if data.starts_with(archive.MAGICS):
            return archive.rewrite(data, self._member)
        return self._member(data)

    def _member(self, data: Region) -> Pieces:
        if data.starts_with(device_code.BUNDLE_MAGICS):
            return self._bundles(data)[0]
        if data.starts_with(offload_binary.MAGIC):
            return self._records(data)
        first = next(device_code.units(data), None)
        if first and first.storage == device_code.CODE_OBJECT:
            self._judge(first.images)  # it has one target, so it is all or nothing
        elif first and first.storage != device_code.FATBIN:  # those come last, and all stay
            return self._host_file(Elf(data))
        return [data]

    def _host_file(self, host: Elf) -> Pieces:
        editor = Editor(host)
        entries = []
        for section in device_code.sections(host):
            if section.name == device_code.FAT_SECTION:
                pieces, moves = self._bundles(host.contents(section))
                _Pointers(host, section, moves).update(editor)
                editor.shrink(section, pieces)
            elif section.name == device_code.RECORD_SECTION:
                editor.shrink(section, self._records(host.contents(section)))
            else:
                entries.append(section)
        names = (entry.name.removeprefix(device_code.ENTRY_SECTION) for entry in entries)
        images = list(map(device_code.image, names, map(host.contents, entries)))
        for section, keep in zip(entries, self._judge(images), strict=True):
            if not keep:
                editor.remove(section)
        return editor.result()

    def _bundles(self, data: Region) -> tuple[Pieces, dict[int, int]]:
        """Returns the new contents, and each bundle's new offset by its old one."""
        pieces: Pieces = []
        moves, position = {0: 0}, 0
        for unit in device_code.bundles(data):
            old = unit.stored.start - data.start
            padding = min(-position % bundle.ALIGNMENT, old - position)  # it never moves up
            moves[old] = position + padding
            new = self._bundle(unit)
            pieces += [bytes(padding), *new]
            position += padding + size_of(new)
        return pieces, moves

    def _bundle(self, unit: TranslationUnit) -> Pieces:
        verdicts = zip(unit.images, self._judge(unit.images), strict=True)
        gone = {image.entry_id for image, keep in verdicts if not keep}
        if not gone:
            return [unit.stored]
        entries = [entry for entry in unit.entries if entry.id not in gone]
        if unit.compressed is None:
            # Keep to the old alignment. Old producers used less than a page.
            offsets = (entry.payload.start - unit.stored.start for entry in entries)
            return bundle.write(entries, math.gcd(bundle.ALIGNMENT, *offsets))
        quick = compression.deflate(bundle.write(entries), unit.compressed, thorough=False)
        if size_of(quick) < unit.stored.size:
            return quick
        return compression.deflate(bundle.write(entries), unit.compressed, thorough=True)

    def _records(self, data: Region) -> Pieces:
        records = list(offload_binary.read(data))
        images = [device_code.image(record.entry_id, record.image) for record in records]
        if all(verdicts := self._judge(images)):
            return [data]
        kept = (record for record, is_kept in zip(records, verdicts, strict=True) if is_kept)
        return [piece for record in kept for piece in offload_binary.write(record)]

    def _judge(self, images: Sequence[Image]) -> list[bool]:
        """Returns whether to keep each image. What is not HIP's is not ours to drop."""
        needed: set[str] = set()
        self.units += any(image.is_hip for image in images)
        for target in self._wanted:
            serving = {image.entry_id for image in device_code.serving([target], images)}
            self.served[target] += bool(serving)
            needed |= serving
        verdicts = [image.entry_id in needed or not image.is_hip for image in images]
        for image, keep in zip(images, verdicts, strict=True):
            (self.kept if keep else self.dropped)[image.target] += image.data.size
        return verdicts


class _Pointers:
    """A host file's pointers to its bundles. `moves` has each new offset by the old one."""

    def __init__(self, host: Elf, section: Section, moves: Mapping[int, int]) -> None:
        self._host = host
        self._section = section
        self._moves = moves
        self._base = section.header.sh_addr if host.is_linked else 0
        self._followed: set[int] = set()

    def update(self, editor: Editor) -> None:
        """Refuses the file unless it finds a pointer to every bundle that moves, and no other."""
        if all(old == new for old, new in self._moves.items()):
            return
        host = self._host
        if host.header.e_machine != "EM_X86_64":
            raise host.data.error("only x86-64 files with several bundles can be rewritten")
        tables = host.of_type("SHT_SYMTAB", "SHT_DYNSYM")
        values = {table.number: self._update_symbols(table, editor) for table in tables}
        for table in host.of_type("SHT_RELA"):
            self._update_relocations(table, values.get(table.header.sh_link, {}), editor)
        if host.is_linked:
            for wrappers in host.named(_WRAPPERS):
                self._update_wrappers(wrappers, editor)
        for old, new in self._moves.items():
            if old != new and old not in self._followed:
                raise host.data.error(f"nothing known points to its bundle at byte {old}")

    def _update_symbols(self, table: Section, editor: Editor) -> dict[int, int]:
        """Returns the old values of those in the section, by their number."""
        values = {}
        for number, symbol in enumerate(self._host.symbols(table)):
            if symbol.section == self._section.number:
                values[number] = symbol.value
                row = elf.SYMBOL.pack(*symbol._replace(value=self._moved(symbol.value), size=0))
                editor.patch(table.header.sh_offset + number * len(row), row)
        return values

    def _update_relocations(self, table: Section, values: dict[int, int], editor: Editor) -> None:
        for number, entry in enumerate(self._host.relocations(table)):
            if entry.symbol in values:
                addend = self._follow(values[entry.symbol] + entry.addend)
                addend -= self._moved(values[entry.symbol])
            elif entry.type == _R_X86_64_RELATIVE and self._is_inside(entry.addend):
                addend = self._follow(entry.addend)
            else:
                continue
            row = elf.RELOCATION.pack(*entry._replace(addend=addend))
            editor.patch(table.header.sh_offset + number * len(row), row)

    def _update_wrappers(self, wrappers: Section, editor: Editor) -> None:
        """With packed relocations, or at a fixed address, the pointer itself is all there is."""
        data = self._host.contents(wrappers)
        for offset in range(0, data.size, _WRAPPER.size):
            (address,) = data.unpack(_WRAPPER, offset, "a wrapper")
            if self._is_inside(address):
                place = wrappers.header.sh_offset + offset + _POINTER_OFFSET
                editor.patch(place, _POINTER.pack(self._follow(address)))

    def _is_inside(self, address: int) -> bool:
        return bool(0 <= address - self._base < self._section.header.sh_size)

    def _follow(self, address: int) -> int:
        self._followed.add(address - self._base)
        return self._moved(address)

    def _moved(self, address: int) -> int:
        if address - self._base not in self._moves:
            raise self._host.data.error("something points into the middle of its device code")
        return int(self._base + self._moves[address - self._base])
