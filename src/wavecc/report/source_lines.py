"""Where each kernel stands in its source, if the code object has debug information."""

import json
import os
from collections.abc import Mapping

from wavecc.binary import Region, elf
from wavecc.binary.elf import Elf
from wavecc.errors import WaveccError
from wavecc.toolchain import llvm_install, llvm_programs
from wavecc.toolchain.llvm_programs import SYMBOLIZER


def of_kernels(data: Region, environ: Mapping[str, str]) -> dict[str, str]:
    """Returns `file:line` by symbol. A report needs no LLVM, so without one there are none."""
    code = Elf(data)
    if not code.is_linked or not code.named(".debug_line"):
        return {}
    tables = code.of_type("SHT_DYNSYM")
    entries = {x: s.value for table in tables for x, s in code.named_symbols(table, elf.STT_FUNC)}
    flags = ("--output-style=JSON", "--no-debuginfod", "--no-demangle", *map(hex, entries.values()))
    try:
        llvm, whole = llvm_install.find(environ), data.head(data.size)
        said = "".join(llvm_programs.paragraphs(llvm, SYMBOLIZER, (*flags, "--obj"), whole))
        answers = json.loads(said) if entries else []
    except (WaveccError, OSError, ValueError):
        return {}
    places = {}
    for symbol, answer in zip(entries, answers, strict=False):
        for frame in answer.get("Symbol", [])[-1:]:  # the others are inlined into it
            if line := frame["StartLine"] or frame["Line"]:
                path = frame["StartFileName"] if frame["StartLine"] else frame["FileName"]
                places[symbol] = f"{os.path.normpath(path)}:{line}"
    return places
