"""Running LLVM's programs on objects that are held in memory."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence

from wavecc.errors import WaveccError
from wavecc.toolchain.llvm_install import Llvm

DISASSEMBLER, DWARF_DUMPER, SYMBOLIZER = "llvm-objdump", "llvm-dwarfdump", "llvm-symbolizer"

_CHUNK = 1 << 22


def paragraphs(
    llvm: Llvm, name: str, flags: Sequence[str], data: bytes, dwo: bytes = b""
) -> Iterator[str]:
    """Yields the output in pieces that end at an empty line, as it can be a gigabyte."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        # LLVM looks for split DWARF under this name before it goes by the one in the object.
        for path, contents in ((f"{folder}/object", data), (f"{folder}/object.dwp", dwo)):
            if contents:
                with open(path, "wb") as file:
                    file.write(contents)
        argv = (llvm.tool(name) or name, *flags, f"{folder}/object")
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors) as child:
            assert child.stdout
            rest = b""
            while chunk := child.stdout.read(_CHUNK):
                whole, gap, rest = (rest + chunk).rpartition(b"\n\n")
                yield os.fsdecode(whole + gap)
            yield os.fsdecode(rest)
        errors.seek(0)
        said = [line for line in os.fsdecode(errors.read()).splitlines() if "error: " in line]
        if child.returncode or said:
            raise WaveccError(f"{name} cannot read an object", *said[:3])
