"""Reading clang's own table of options. Run this file to write src/wavecc/clang_options."""

import ctypes
import json
import struct
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "src/wavecc/clang_options"
PROGRAMS = {"driver": 1, "cc1": 4}  # the bits of an option's visibility

# As llvm::opt::Option::OptionClass.
FLAG, JOINED, SEPARATE, COMMA_JOINED, MULTIPLE, EITHER, BOTH = 3, 4, 6, 9, 10, 11, 12
_ROW = struct.Struct("<II32x4xBBxx4xIHH4xQQ8x")  # as llvm::opt::OptTable::Info


def _read(library):
    get_table = ctypes.CDLL(library)._ZN5clang17getDriverOptTableEv
    get_table.restype = ctypes.c_void_p
    strings, prefixes, prefix_count, rows, count = struct.unpack(
        "8x5Q", ctypes.string_at(get_table(), 48)
    )
    names = ctypes.string_at(*struct.unpack("2Q", ctypes.string_at(strings, 16)))
    offsets = struct.unpack(f"{prefix_count}I", ctypes.string_at(prefixes, 4 * prefix_count))

    def text(offset):
        return names[offset : names.index(0, offset)].decode()

    def string(address):
        return ctypes.string_at(address).decode() if address else ""

    table = [*_ROW.iter_unpack(ctypes.string_at(rows, count * _ROW.size))]
    for first, name, kind, values, visibility, group, alias, alias_value, choices in table:
        dashes = [text(x) for x in offsets[first + 1 : first + 1 + offsets[first]]]
        stem = text(name).removeprefix("".join(dashes[:1]))
        yield {
            "spellings": [dash + stem for dash in dashes if dash.startswith("-")],
            "name": text(table[alias - 1][1] if alias else name),
            "kind": kind,
            "values": values,
            "programs": [program for program, bit in PROGRAMS.items() if visibility & bit],
            "group": text(table[group - 1][1]) if group else "",
            "alias_value": string(alias_value),
            "choices": [*filter(None, string(choices).split(","))],
        }


def of_llvm(root):
    """Returns all options of the clang in that folder. Each LLVM needs a process of its own."""
    library = max(Path(root).glob("lib/libclang-cpp.so.*"))
    return json.loads(subprocess.check_output([sys.executable, __file__, library]))


def lines(options, program):
    """Yields the rows of one list, in the form that src/wavecc/clang_options describes."""
    for option in options:
        kind, is_alias_with_value = option["kind"], option["kind"] == FLAG and option["alias_value"]
        forms = {
            FLAG: [("", 0)],
            JOINED: [("*", 0)],
            COMMA_JOINED: [("*", 0)],
            SEPARATE: [("", 1)],
            MULTIPLE: [("", option["values"])],
            EITHER: [("", 1), ("*", 0)],
            BOTH: [("*", 1)],
        }.get(kind, [])
        for spelling in option["spellings"] if program in option["programs"] else ():
            meaning = [option["name"], option["alias_value"] if is_alias_with_value else ""]
            meaning = [] if meaning == [spelling, ""] else meaning
            for star, following in forms:
                yield " ".join([spelling + star, str(following), *meaning]).strip()


def text_of(releases, program):
    """Returns a list for all these releases. Where they differ, the first counts."""
    rows = {}
    for options in releases:
        for line in lines(options, program):
            rows.setdefault(line.partition(" ")[0], line)
    return "".join(f"{rows[key]}\n" for key in sorted(rows))


def tested_releases():
    from harness import HOME

    return [of_llvm(HOME.packages), of_llvm(ROOT / ".venv/llvm-23")]


if __name__ == "__main__":
    if sys.argv[1:]:
        json.dump([*_read(sys.argv[1])], sys.stdout)
    else:
        for name in PROGRAMS:
            (FOLDER / f"{name}.txt").write_text(text_of(tested_releases(), name))
