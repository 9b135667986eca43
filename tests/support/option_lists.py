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
_ROW_OF_24, _EXTRA_OF_24 = struct.Struct("<I4xHHHBB"), struct.Struct("<4xII4xH4xBx")
# clang has no option of the two kinds that it has added.
_KINDS_OF_24 = {kind: kind - (kind > 4) - (kind > 8) for kind in range(15) if kind not in (4, 8)}
_EARLIER_NAMES = {"-foffload-include-binary": "-fcuda-include-gpubinary"}


def _array(layout, address, count):
    return [*layout.iter_unpack(ctypes.string_at(address, count * layout.size))]


def _table_of_22(address):
    strings, prefixes, prefix_count, rows, count = struct.unpack(
        "8x5Q", ctypes.string_at(address, 48)
    )
    names = ctypes.string_at(*struct.unpack("2Q", ctypes.string_at(strings, 16)))
    table = _array(_ROW, rows, count)
    table = [(*row[:-2], *(ctypes.string_at(x) if x else b"" for x in row[-2:])) for row in table]
    return names, prefixes, prefix_count, table


def _table_of_24(address):
    strings, size, prefixes, prefix_count, rows, count, extras, extra_count = struct.unpack(
        "8x8Q", ctypes.string_at(address, 72)
    )
    names, extras = ctypes.string_at(strings, size), _array(_EXTRA_OF_24, extras, extra_count)
    table = []
    for name, group, alias, extra, first, kind in _array(_ROW_OF_24, rows, count):
        *texts, visibility, values = extras[extra]
        texts = (names[x : names.index(0, x)] for x in texts)
        table.append((first, name, _KINDS_OF_24[kind], values, visibility, group, alias, *texts))
    return names, prefixes, prefix_count, table


def _read(library):
    get_table = ctypes.CDLL(library)._ZN5clang17getDriverOptTableEv
    get_table.restype = ctypes.c_void_p
    read = _table_of_24 if ".so.24" in library else _table_of_22
    names, prefixes, prefix_count, table = read(get_table())
    offsets = struct.unpack(f"{prefix_count}I", ctypes.string_at(prefixes, 4 * prefix_count))

    def text(offset):
        return names[offset : names.index(0, offset)].decode()

    for first, name, kind, values, visibility, group, alias, alias_value, choices in table:
        dashes = [text(x) for x in offsets[first + 1 : first + 1 + offsets[first]]]
        stem = text(name).removeprefix("".join(dashes[:1]))
        usual = text(table[alias - 1][1] if alias else name)
        yield {
            "spellings": [dash + stem for dash in dashes if dash.startswith("-")],
            "name": _EARLIER_NAMES.get(usual, usual),
            "kind": kind,
            "values": values,
            "programs": [program for program, bit in PROGRAMS.items() if visibility & bit],
            "group": text(table[group - 1][1]) if group else "",
            "alias_value": alias_value.decode(),
            "choices": [*filter(None, choices.decode().split(","))],
        }


def of_llvm(root, python=sys.executable):
    """Returns all options of the clang in that folder. Each LLVM needs a process of its own."""
    library = max(Path(root).glob("lib/libclang-cpp.so.*"))
    environ = {"LD_LIBRARY_PATH": Path(root).parent / "x86_64-linux-gnu"}  # as Debian has it
    return json.loads(subprocess.check_output([python, __file__, library], env=environ))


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
    from sdks import LLVMS, PROGRAMS_FOR

    newest = of_llvm(LLVMS[24], PROGRAMS_FOR[24] / "python")
    return [of_llvm(LLVMS[22]), of_llvm(LLVMS[23]), newest]


if __name__ == "__main__":
    if sys.argv[1:]:
        json.dump([*_read(sys.argv[1])], sys.stdout)
    else:
        for name in PROGRAMS:
            (FOLDER / f"{name}.txt").write_text(text_of(tested_releases(), name))
