"""Writing a file again without the device code of unwanted targets."""

import math
from collections import Counter
from collections.abc import Sequence

from wavecc.binary import (
    Pieces,
    Region,
    archive,
    bundle,
    compression,
    device_code,
    offload_binary,
    size_of,
)
from wavecc.binary.bundle_pointers import Pointers
from wavecc.binary.device_code import (
    ENTRY_SECTION,
    FAT_SECTION,
    RECORD_SECTION,
    Image,
    TranslationUnit,
)
from wavecc.binary.elf import Elf
from wavecc.binary.elf_editor import Editor
from wavecc.targets.target_id import TargetId


class Slimmer:
    """Keeps what the wanted targets' devices would load, and counts what it saw."""

    def __init__(self, wanted: Sequence[TargetId]) -> None:
        self._wanted = wanted
        self.kept: Counter[str] = Counter()  # bytes by target
        self.dropped: Counter[str] = Counter()
        self.units = 0
        self.served: Counter[TargetId] = Counter()  # units that have code for it

    def rewrite(self, data: Region) -> Pieces:
        if data.head(len(archive.MAGIC)) in (archive.MAGIC, archive.THIN_MAGIC):
            return archive.rewrite(data, self._member)
        return self._member(data)

    def _member(self, data: Region) -> Pieces:
        start = data.head(len(bundle.MAGIC))
        if start.startswith((bundle.MAGIC, compression.MAGIC)):
            return self._bundles(data)[0]
        if start.startswith(offload_binary.MAGIC):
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
            if section.name == FAT_SECTION:
                pieces, moves = self._bundles(host.contents(section))
                Pointers(host, section, moves).update(editor)
                editor.shrink(section, pieces)
            elif section.name == RECORD_SECTION:
                editor.shrink(section, self._records(host.contents(section)))
            else:
                entries.append(section)
        names = (each.name.removeprefix(ENTRY_SECTION) for each in entries)
        images = list(map(device_code.image, names, map(host.contents, entries)))
        for section, keep in zip(entries, self._judge(images), strict=True):
            if not keep:
                editor.remove(section)
        return editor.result()

    def _bundles(self, data: Region) -> tuple[Pieces, dict[int, int]]:
        """Also each bundle's new offset by its old one."""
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
        entries = [each for each in unit.entries if each.id not in gone]
        if unit.compressed is None:
            # Keep to the old alignment. Old producers used less than a page.
            offsets = (each.payload.start - unit.stored.start for each in entries)
            return bundle.write(entries, math.gcd(bundle.ALIGNMENT, *offsets))
        quick = compression.deflate(bundle.write(entries), unit.compressed, thorough=False)
        if size_of(quick) < unit.stored.size:
            return quick
        return compression.deflate(bundle.write(entries), unit.compressed, thorough=True)

    def _records(self, data: Region) -> Pieces:
        records = list(offload_binary.read(data))
        images = [device_code.image(each.entry_id, each.image) for each in records]
        kept = (r.whole for r, keep in zip(records, self._judge(images), strict=True) if keep)
        return [piece for whole in kept for piece in (whole, bytes(-whole.size % 8))]

    def _judge(self, images: Sequence[Image]) -> list[bool]:
        """Whether to keep each. What is not HIP's is not ours to drop."""
        needed: set[str] = set()
        self.units += any(each.is_hip for each in images)
        for target in self._wanted:
            serving = {each.entry_id for each in device_code.serving([target], images)}
            self.served[target] += bool(serving)
            needed |= serving
        verdicts = [each.entry_id in needed or not each.is_hip for each in images]
        for each, keep in zip(images, verdicts, strict=True):
            (self.kept if keep else self.dropped)[each.target] += each.data.size
        return verdicts
