"""Finding the wanted kernels among many code objects, without reading most of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from wavecc.binary import Region, device_code, kernel_names
from wavecc.binary.elf import Elf
from wavecc.isa import Kernel, differences, disassembly
from wavecc.report import names, resources
from wavecc.report.choice import Choice
from wavecc.report.resources import LaunchShape, Row
from wavecc.report.survey import FileImage
from wavecc.toolchain.llvm_install import Llvm


class Finder:
    def __init__(self, globs: Sequence[str], llvm: Llvm, environ: Mapping[str, str]) -> None:
        self._globs, self._llvm, self._environ = globs, llvm, environ
        self._parts = [kernel_names.part_of_symbol(glob).encode() for glob in globs]
        self.names: set[str] = set()  # also of the namesakes that were passed over
        self._choice: Choice | None = None  # the first build settles it for all
        self.cubins: list[str] = []  # the files with code that LLVM cannot read

    def kernels(self, images: Iterable[FileImage]) -> list[Kernel]:
        """Of copies with the same code and figures, it returns the first."""
        found: dict[tuple[str, str], list[Kernel]] = {}
        for data, rows in self._wanted(images):
            for kernel in disassembly.kernels(data, rows, self._llvm):
                copies = found.setdefault((kernel.row.symbol, kernel.row.target), [])
                if not any(differences.are_alike(x, kernel) for x in copies):
                    copies.append(kernel)
        return [kernel for copies in found.values() for kernel in copies]

    def _wanted(self, images: Iterable[FileImage]) -> Iterator[tuple[Region, list[Row]]]:
        likely = []
        for file, image in images:
            if image.format == device_code.CUBIN:
                self.cubins.append(file)
            elif self._may_match(image.data):
                likely.append((image.data, [*resources.rows(file, image, LaunchShape())]))
        readable = names.readable((row.symbol for _, rows in likely for row in rows), self._environ)
        self.names.update(readable.values())
        choice = self._choice = self._choice or Choice(self._globs, self.names)
        wanted = {x for x, name in readable.items() if choice.has(x, name)}
        for data, rows in likely:
            if kept := [x._replace(name=readable[x.symbol]) for x in rows if x.symbol in wanted]:
                yield data, kept

    def _may_match(self, data: Region) -> bool:
        if not self._parts or not all(self._parts):
            return True
        code = Elf(data)
        tables = [code.contents(section) for section in code.of_type("SHT_STRTAB")]
        return any(table.holds(part) for table in tables for part in self._parts)
