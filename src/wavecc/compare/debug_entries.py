"""The debug entries of all that a file defines, free of offsets, addresses and units.

Functions with code, variables, and the source's own types and `using` declarations are described,
and then all that they refer to. A reference is the name of its target, so a type that differs is
reported once. What only a header's `using` declarations refer to is never reached.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from wavecc.compare.descriptions import Descriptions, Line
from wavecc.compare.dwarf_dump import Dump, Entry, File, Unit
from wavecc.compare.places import Places

_COMPOSITES = {"structure_type", "class_type", "union_type", "enumeration_type"}
_TYPES = {*_COMPOSITES, "typedef", "template_alias"}
_IMPORTS = {"imported_declaration", "imported_module"}
_APART = {*_TYPES, *_IMPORTS, "subprogram"}  # a unit has only those of a scope that it needs
_TEMPLATE_PARAMETERS = ("template_", "GNU_template_")
_VALUES = ("location", "const_value")
# These say how the entries are stored, or whether the unit happens to have inlined the function.
_IGNORED = {"inline", "object_pointer", "sibling", "stmt_list", "macros", "macro_info"}
_IGNORED |= {"GNU_macros", "GNU_dwo_id", "GNU_addr_base", "GNU_ranges_base"}
_IGNORED |= {"addr_base", "str_offsets_base", "rnglists_base", "loclists_base"}
# A template's member gets these anew once its definition is instantiated, which may be before or
# after clang describes its class. The definition's own entry has them in either case.
_LATE = ("decl_file", "decl_line", "const_value")
_CODE = ("low_pc", "high_pc", "ranges")
_NUMBER = re.compile(r'\.\d+(?="$)')  # as in __cxx_global_var_init.3
_RANGE = re.compile(r"\[0x(\w+), +0x(\w+)\)")
_BASE_TYPE = re.compile(r'\(0x\w+\) (?=")')
_ADDRESS = re.compile(
    r"DW_OP_(?:addr|const[48]u(?= \w+, DW_OP_\w+_tls_address)) 0x(\w+)"
    r"|DW_OP_(?:addrx|constx|GNU_addr_index|GNU_const_index) 0x(\w+)"
)
_DEAD = "address 0x0"  # of a copy that the linker has dropped

_Fields = dict[str, str]


def by_name(dump: Dump, places: Places) -> Descriptions:
    return _Describer(dump, places).all()


class _Describer:
    def __init__(self, dump: Dump, places: Places) -> None:
        self._dump = dump
        self._places = places
        self._described: Descriptions = defaultdict(set)
        self._names: dict[Entry, str] = {}
        self._references: dict[Entry, str] = {}
        self._origins: dict[Entry, _Fields] = {}
        self._waiting: list[Entry] = []
        self._start = 0  # of the function that is being described
        self._files: dict[Unit, dict[int, File]] = {}
        self._address_bases: dict[Unit, int] = {}
        for unit in dump.units:
            table = dump.line_tables.get(int(unit.attribute("stmt_list") or "-1", 16))
            self._files[unit] = table.files if table else {}
            self._address_bases[unit] = int(unit.attribute("addr_base", "GNU_addr_base") or "0", 16)

    def all(self) -> Descriptions:
        for unit in self._dump.units:
            if unit.root.tag != "type_unit":
                fields = self._fields(unit.root) | {"code": "", "version": unit.version}
                self._described["(compile unit)"].add((_line(0, unit.root, fields),))
                source = os.path.join(unit.attribute("comp_dir"), unit.attribute("name"))
                self._search(unit.root, os.path.normpath(source), is_local=False)
        while self._waiting:
            entry = self._waiting.pop()
            self._described[self._name(entry)].add(tuple(self._lines(entry, 0)))
            if entry.tag in _COMPOSITES:
                for member in filter(_is_declared_member, entry.children):
                    self._refer(member)
        # A unit that has nothing but its headers' `using` declarations is gone if they are.
        return self._described if len(self._described) > 1 else {}

    def _search(self, scope: Entry, source: str, is_local: bool) -> None:
        """Describes the definitions in a scope."""
        for entry in scope.children:
            if entry.tag == "subprogram" and (entry.has("low_pc") or entry.has("ranges")):
                self._function(entry)
            elif entry.tag == "variable" and _stands_alone(entry) and not entry.has("declaration"):
                self._variable(entry)
            elif entry.tag in _IMPORTS or entry.tag in _TYPES:
                is_own = os.path.normpath(self._declared_in(entry)[0]) == source
                if is_own or (is_local and entry.tag in _IMPORTS):
                    self._refer(entry)
            if entry.children and entry.tag != "inlined_subroutine":
                self._search(entry, source, is_local or entry.tag == "subprogram")

    def _function(self, entry: Entry) -> None:
        self._start = _ranges({name: value for name, _, value in entry.attributes()})[0][0]
        if self._start:
            symbol = self._places.find(self._start)
            name = symbol.name if symbol else self._name(entry)
            self._described[name].add(tuple(self._lines(entry, 0)))
        self._start = 0

    def _variable(self, entry: Entry) -> None:
        """Its value is compared apart, as just one of its copies need have it."""
        name, fields = self._name(entry), self._fields(entry)
        if not any(map(entry.has, ("name", "linkage_name", "specification", "abstract_origin"))):
            # Equal string literals share one entry, with the place of whichever came first.
            name = "(string literal)"
            fields = {key: text for key, text in fields.items() if not key.startswith("decl_")}
        value = {key: fields.pop(key) for key in _VALUES if key in fields}
        self._described[name].add((_line(0, entry, fields), *self._children(entry, 1)))
        if value and _DEAD not in value.get("location", ""):
            self._described[f"(value of {name})"].add((_line(0, entry, value),))

    def _lines(self, entry: Entry, depth: int, is_inlined: bool = False) -> list[Line]:
        fields = self._fields(entry)
        if "declaration" in fields and entry.parent and _is_declared_member(entry):
            is_instance = "<" in self._name(entry.parent) + fields.get("name", "")
            fields = {k: v for k, v in fields.items() if not is_instance or k not in _LATE}
        lines = [_line(depth, entry, fields)]
        if entry.children or entry.tag == "subprogram":
            lines += self._children(entry, depth + 1, is_inlined)
        return lines

    def _children(self, entry: Entry, depth: int, is_inlined: bool = False) -> Iterator[Line]:
        is_inlined |= entry.tag == "inlined_subroutine"
        children = entry.children
        if entry.tag in ("subprogram", "inlined_subroutine"):
            origin = self._linked(entry, "abstract_origin") or entry
            children = [child for child in origin.children if _is_template_parameter(child)]
            children += (child for child in entry.children if not _is_template_parameter(child))
        for child in children:
            is_apart = child.tag in _APART or _is_declared_member(child)
            is_alone = child.tag == "variable" and not is_inlined and _stands_alone(child)
            if not is_apart and not is_alone:
                yield from self._lines(child, depth, is_inlined)

    def _fields(self, entry: Entry) -> _Fields:
        """Takes in those of the abstract entry, which exists only where a call was inlined."""
        fields: _Fields = {}
        code = {}
        for name, form, value in entry.attributes():
            if name in _CODE:
                code[name] = value
            elif name in _IGNORED:
                continue
            elif not form.startswith("ref"):
                fields[name] = self._value(entry.unit, name, form, value)
            elif not (target := self._target(entry, form, value)):
                fields[name] = value
            else:
                fields = self._with_link(fields, entry, name, target)
        if code:
            fields["code"] = " ".join(
                f"{self._offset(a)}..{self._offset(b)}" for a, b in _ranges(code)
            )
        return fields

    def _with_link(self, fields: _Fields, entry: Entry, name: str, target: Entry) -> _Fields:
        if name == "abstract_origin" and not entry.tag.endswith("call_site"):
            if target not in self._origins:
                self._origins[target] = self._fields(target)
            return self._origins[target] | fields
        if name == "specification":
            file, line = self._declared_in(target)
            return {"decl_file": file, "decl_line": line, **fields, name: self._refer(target)}
        if target.tag in ("subprogram", "variable"):  # it may be defined in another unit
            return fields | {name: self._name(target)}
        return fields | {name: self._refer(target)}

    def _value(self, unit: Unit, name: str, form: str, value: str) -> str:
        if name in ("decl_file", "call_file"):
            return self._path(unit, value)
        if name in ("name", "linkage_name"):
            return _NUMBER.sub("", value) if value[-2].isdigit() else value
        if form.startswith(("addr", "GNU_addr")):
            return str(self._offset(int(value.split()[0], 16)))
        if form in ("loclistx", "sec_offset"):
            lines = (_RANGE.sub(self._relative, line.strip()) for line in value.split("\n")[1:])
            value = "; ".join(lines)
        if "DW_OP_" in value and not form.startswith(("str", "GNU_str")):
            return _ADDRESS.sub(lambda found: self._address(unit, found), _BASE_TYPE.sub("", value))
        return value

    def _relative(self, found: re.Match[str]) -> str:
        return f"{self._offset(int(found[1], 16))}..{self._offset(int(found[2], 16))}"

    def _offset(self, address: int) -> int:
        return self._places.distance(self._start, address)

    def _address(self, unit: Unit, found: re.Match[str]) -> str:
        if found[1]:
            return f"address {self._places.name(int(found[1], 16))}"
        index = self._address_bases[unit] // 8 + int(found[2], 16)
        return f"address {self._places.name(self._dump.addresses[index])}"

    def _path(self, unit: Unit, value: str) -> str:
        """In split DWARF, a file is given by its number."""
        file = self._files[unit].get(int(value, 16)) if value.startswith("0x") else None
        return file.path if file else value.strip('"')

    def _declared_in(self, entry: Entry) -> tuple[str, str]:
        values = {name: value for name, _, value in entry.attributes()}
        return self._path(entry.unit, values.get("decl_file", "")), values.get("decl_line", "")

    def _target(self, entry: Entry, form: str, value: str) -> Entry | None:
        number = value.partition(" ")[0]
        if form == "ref_sig8":
            return self._dump.types.get(number)
        return entry.unit.entries.get(int(number, 16))

    def _linked(self, entry: Entry, link: str) -> Entry | None:
        if not entry.has(link):
            return None
        _, form, value = next(each for each in entry.attributes() if each[0] == link)
        return self._target(entry, form, value)

    def _refer(self, entry: Entry) -> str:
        """Returns the words for a reference to it, and sees that it is described."""
        if entry not in self._references:
            if _is_member_typedef(entry):
                # clang puts one that uses no parameter of its template into any one instance.
                fields = self._fields(entry)
                target = fields.pop("type", "void")
                name = f"({fields['name']} at {':'.join(self._declared_in(entry))})"
                self._described[name].add((_line(0, entry, fields),))
                self._references[entry] = f"{name} {target}"
            elif entry.tag.endswith("_type") and entry.tag not in _COMPOSITES:
                lines = self._lines(entry, 0)  # a pointer or the like is spelled out
                words = (f"{x.tag}({', '.join(map(' '.join, x.fields))})" for x in lines)
                self._references[entry] = " ".join(words)
            else:
                self._references[entry] = self._name(entry)
                if entry.tag != "namespace":
                    self._waiting.append(entry)
                if entry.parent and entry.parent.tag in _COMPOSITES:
                    self._refer(entry.parent)
        return self._references[entry]

    def _name(self, entry: Entry) -> str:
        """Entries that get the same name are compared as a set."""
        if entry not in self._names:
            self._names[entry] = self._new_name(entry)
        return self._names[entry]

    def _new_name(self, entry: Entry) -> str:
        if not entry.parent:
            return ""
        if entry.tag == "lexical_block":
            return self._name(entry.parent)
        values = {name: value for name, _, value in entry.attributes()}
        for link in ("abstract_origin", "specification", "signature"):
            if link in values and (original := self._linked(entry, link)):
                return self._name(original)
        if "linkage_name" in values:
            return _NUMBER.sub("", values["linkage_name"])[1:-1]
        name = _NUMBER.sub("", values.get("name", ""))[1:-1]
        if not name and entry.tag == "namespace":
            name = "(anonymous namespace)"
        elif not name:
            name = f"({entry.tag} at {':'.join(self._declared_in(entry))})"
        scope = self._name(entry.parent)
        return f"{scope}::{name}" if scope else name


def _line(depth: int, entry: Entry, fields: _Fields) -> Line:
    return Line(depth, entry.tag, tuple(sorted(fields.items())))


def _ranges(values: _Fields) -> list[tuple[int, int]]:
    """LLVM chooses between two ways to give one range by the function's place in its section."""
    if "ranges" in values:
        return [(int(a, 16), int(b, 16)) for a, b in _RANGE.findall(values["ranges"])] or [(0, 0)]
    start = int(values["low_pc"].split()[0], 16)
    length = values.get("high_pc", "0")
    is_address = len(length) > len("0x00000000")  # before DWARF 4
    return [(start, int(length, 16) + (0 if is_address else start))]


def _is_member_typedef(entry: Entry) -> bool:
    """One that clang has taken from the template itself stands in no class."""
    is_member = entry.parent is not None and entry.parent.tag in (*_COMPOSITES, "compile_unit")
    return is_member and entry.tag == "typedef" and entry.has("name")


def _is_template_parameter(entry: Entry) -> bool:
    return entry.tag.startswith(_TEMPLATE_PARAMETERS) and entry.tag not in _TYPES


def _is_declared_member(entry: Entry) -> bool:
    return entry.tag in ("subprogram", "variable", "member") and entry.has("declaration")


def _stands_alone(variable: Entry) -> bool:
    """A static variable of a function goes with the abstract entry if there is one.

    It cannot be told from an automatic variable that was optimised away, so both stand alone.
    """
    if not variable.parent or variable.parent.tag not in ("subprogram", "lexical_block"):
        return True
    if not variable.has("location"):
        return True
    is_list = "DW_FORM_loclistx" in variable.text or "DW_FORM_sec_offset" in variable.text
    return not is_list and bool(_ADDRESS.search(variable.text))
