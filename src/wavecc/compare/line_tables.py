"""Line tables function by function, free of addresses and of the numbers of files."""

from collections import defaultdict

from wavecc.compare.descriptions import Descriptions, Line
from wavecc.compare.dwarf_dump import Dump
from wavecc.compare.places import Extent, Places

_END = "end_sequence"


def by_function(dump: Dump, places: Places) -> Descriptions:
    rows: dict[Extent, list[Line]] = defaultdict(list)
    for table in dump.line_tables.values():
        is_first, is_dead = True, False
        for address, line, column, file, flags in table.rows:
            if is_first:  # the linker gives this address to code that it has dropped
                is_dead = address == 0
            is_first = _END in flags
            if not is_first and not is_dead and (function := places.find(address)):
                fields = (
                    ("offset", str(places.distance(function.start, address))),
                    ("file", table.files[file].path if file in table.files else str(file)),
                    ("line", line),
                    ("column", column),
                    ("flags", " ".join(flags.split())),
                )
                rows[function].append(Line(0, "row", fields))
    described: Descriptions = defaultdict(set)
    for function, lines in rows.items():
        described[function.name].add(tuple(lines))
    return described


def checksums(dump: Dump) -> dict[str, set[str]]:
    found = defaultdict(set)
    for table in dump.line_tables.values():
        for path, details in table.files.values():
            found[path].add(details)
    return found
