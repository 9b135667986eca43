"""Reading what llvm-dwarfdump prints of debug entries, tables of addresses and line tables."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.toolchain import llvm_programs
from wavecc.toolchain.llvm_install import Llvm

_ENTRY = re.compile(r"(?m)^0x(\w+): ( *)DW_TAG_(\w+)\n((?: .*\n)*)|^0x\w+: \w+ Unit: (.*)")
_ATTRIBUTE = re.compile(r"DW_AT_(\w+) \[DW_FORM_(\w+)\]\t\((.*(?:\n +(?! |DW_AT_).*)*)\)\n")
_TYPE_NAME = re.compile(r'(_ref4\]\t\(0x\w+) ".*')  # most of the text, and we follow the offset
_TYPE_UNIT = re.compile(r"type_signature = (\w+), type_offset = (\w+)")
_VERSION = re.compile(r"format = \w+, version = \w+")
_LINE_TABLE = re.compile(r"(?m)^debug_line\[(\w+)\]$")
_FOLDER = re.compile(r'include_directories\[ *(\d+)\] = "(.*)"')
_FILE = re.compile(r'file_names\[ *(\d+)\]:\n +name: "(.*)"\n +dir_index: (\d+)\n((?: .*\n)*)')
_ROW = re.compile(r"(?m)^0x(\w{16}) +(\d+) +(\d+) +(\d+) +(.*)")
_ADDRESS = re.compile(r"(?m)^0x(\w{16})$|Address table header:.*DWARF(\d+), version = 0x0005")


class Unit:
    def __init__(self, version: str, entries: dict[int, "Entry"], skeleton: "Unit | None") -> None:
        self.version = version
        self.entries = entries  # by offset, with those of all other units in its section
        self.skeleton = skeleton  # if this one is split DWARF
        self.root: Entry

    def attribute(self, *names: str) -> str:
        """A split unit leaves some to its skeleton."""
        found = {name: value for name, _, value in self.root.attributes()}
        value = next((found[name] for name in names if name in found), "")
        return value.strip('"') or (self.skeleton.attribute(*names) if self.skeleton else "")


class Entry:
    __slots__ = ("children", "parent", "tag", "text", "unit")

    def __init__(self, tag: str, text: str, parent: "Entry | None", unit: Unit) -> None:
        self.tag = tag
        self.text = text
        self.parent = parent
        self.unit = unit
        self.children: list[Entry] = []

    def attributes(self) -> list[tuple[str, str, str]]:
        """Returns the name, the form and the value of each."""
        return _ATTRIBUTE.findall(self.text)

    def has(self, name: str) -> bool:
        return f" DW_AT_{name} [" in self.text


class File(NamedTuple):
    path: str
    details: str  # its checksum, and any embedded source


class Row(NamedTuple):
    address: int
    line: str
    column: str
    file: int
    flags: str  # with the ISA and the discriminator


class LineTable(NamedTuple):
    files: dict[int, File]
    rows: list[Row]


class Dump(NamedTuple):
    units: list[Unit]
    types: dict[str, Entry]  # those in type units, by signature
    addresses: list[int]  # .debug_addr, in steps of 8 bytes
    line_tables: dict[int, LineTable]  # by offset


def read(data: bytes, dwo: bytes, llvm: Llvm) -> Dump:
    flags = ("--debug-info", "--debug-types", "--show-form", *(["--dwo"] if dwo else []))
    units, types = _units(
        llvm_programs.paragraphs(llvm, llvm_programs.DWARF_DUMPER, flags, data, dwo)
    )
    flags = ("--debug-line", "--debug-addr")
    text = "".join(llvm_programs.paragraphs(llvm, llvm_programs.DWARF_DUMPER, flags, data))
    addresses = []
    for address, width in _ADDRESS.findall(text):
        addresses += [int(address, 16)] if address else [0] * (int(width) // 32)
    folders = {unit.attribute("stmt_list"): unit.attribute("comp_dir") for unit in units[::-1]}
    parts = _LINE_TABLE.split(text)
    tables = {
        int(offset, 16): _line_table(table, folders.get(offset, ""))
        for offset, table in zip(parts[1::2], parts[2::2], strict=True)
    }
    return Dump(units, types, addresses, tables)


def is_skeleton(data: bytes, llvm: Llvm) -> bool:
    """Returns whether its entries are in another file."""
    flags = ("--debug-abbrev",)
    text = "".join(llvm_programs.paragraphs(llvm, llvm_programs.DWARF_DUMPER, flags, data))
    return "_dwo_name" in text and ".debug_abbrev.dwo" not in text


def _units(dump: Iterator[str]) -> tuple[list[Unit], dict[str, Entry]]:
    units: list[Unit] = []
    signatures = []
    entries: dict[int, Entry] = {}
    path: list[Entry] = []
    header = ""
    for chunk in dump:
        for offset, indent, tag, text, line in _ENTRY.findall(_TYPE_NAME.sub(r"\1)", chunk)):
            if line:
                header = line
                continue
            at, depth = int(offset, 16), len(indent) // 2
            if not depth:
                # A split unit follows its skeleton with no header. Each section counts from 0.
                skeleton = None if header else units[-1]
                if entries and (skeleton or units[-1].skeleton or at <= next(reversed(entries))):
                    entries = {}
                units.append(Unit("".join(_VERSION.findall(header)), entries, skeleton))
                if typed := _TYPE_UNIT.search(header):
                    signatures.append((typed[1], units[-1], int(typed[2], 16)))
                header = ""
            entry = entries[at] = Entry(tag, text, path[depth - 1] if depth else None, units[-1])
            path[depth:] = [entry]
            if entry.parent:
                entry.parent.children.append(entry)
            else:
                units[-1].root = entry
    types = {name: unit.entries[at] for name, unit, at in signatures if at in unit.entries}
    return units, types


def _line_table(text: str, working_folder: str) -> LineTable:
    folders = dict(_FOLDER.findall(text))
    files = {
        int(number): File(os.path.join(working_folder, folders.get(folder, ""), name), details)
        for number, name, folder, details in _FILE.findall(text)
    }
    rows = [Row(int(a, 16), b, c, int(d), e) for a, b, c, d, e in _ROW.findall(text)]
    return LineTable(files, rows)
