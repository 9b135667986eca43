"""What the library in `library/` is told to watch, and what it saw."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.system.files import Status

SOURCE = os.path.join(os.path.dirname(__file__), "library", "observer.c")
STUB_NAME = "wavecc-stub-"  # the library knows a stub by it
PRAGMAS_STUB = f"{STUB_NAME}pragmas.h"  # it is ours, and no part of a file's includes

FAILURES_GROUP = "pass-failed"  # of the warnings that clang can word for us

_LETTERS = "!+-w?pnbelvsdFircokfuhHW$ALEXStUNP"


class Skip(NamedTuple):
    """The directives of one file that a precompiled header has carried out already."""

    kept: int  # so many come first, and are the file's include guard
    end: int  # the offset from which the file is read on, or 0 if nothing is left out
    path: str


class HostUse(NamedTuple):
    """A device variable that host code in a precompiled header uses."""

    number: int  # among the header's declarations
    offset: int
    is_defined: bool
    name: str
    path: str  # of the file with the first use


class KnownIr(NamedTuple):
    """A job logs the digest of its IR, and makes no object if that is one of these."""

    digests: Sequence[str] = ()
    checksum: str = ""  # of the source. It is left out of the digest.


class Watch(NamedTuple):
    """What to log beyond paths, pragmas and the clock, which are always logged."""

    builds: bool = False  # a precompiled header
    header: str = ""  # the precompiled header that the job uses
    calls: bool = False  # of that header's functions
    stubs: Mapping[str, str] = {}  # where each really is, by where clang is to find it
    skips: Sequence[Skip] = ()
    uses: Sequence[HostUse] = ()  # to be made again
    known_ir: KnownIr | None = None
    ahead: int | None = None  # the bytes of text from which a header instantiates its templates
    is_device: bool = False
    asked_for: str = ""  # the file with the names that those have looked up
    warnings: str = ""  # the file with those of our back end that clang is to word
    is_unparsed: bool = False  # those have their places, so the job only preprocesses the file
    # It logs where each function is, and for which of them a pragma or a flag would drop those.
    foresees_warnings: bool = False
    has_named_warnings: bool = False  # a flag or the header has done so already
    fusion: int = 0  # the place of that option in a target machine, if it is to be set
    is_tool: bool = False  # the program is no clang, so only its paths can be logged

    def variables(self, log: int) -> dict[str, str]:
        """Returns the environment for a job that inherits this descriptor."""
        flags = {"BUILDS": self.builds, "CALLS": self.calls, "DEVICE": self.is_device}
        flags |= {"FORESEES": self.foresees_warnings, "NAMED": self.has_named_warnings}
        flags |= {"UNPARSED": self.is_unparsed, "TOOL": self.is_tool}
        texts = {
            "LOG": str(log),
            "HEADER": self.header,
            "USES": " ".join(f"{use.number} {use.offset}" for use in self.uses),
            "AHEAD": "" if self.ahead is None else str(self.ahead),
            "ASKED": self.asked_for,
            "WARNINGS": self.warnings,
            "FUSION": str(self.fusion or ""),
            "CHECKSUM": self.known_ir.checksum if self.known_ir else "",
        }
        own = {name: "1" for name in flags if flags[name]}
        own |= {name: text for name, text in texts.items() if text}
        if self.known_ir:
            own["KNOWN_IR"] = " ".join(self.known_ir.digests)
        for level, (seeming, real) in enumerate(self.stubs.items()):
            own |= {f"SEEMING_{level}": seeming, f"REAL_{level}": real}
        for level, skip in enumerate(self.skips):
            own[f"SKIP_{level}"] = " ".join(map(str, skip))
        return {f"WAVECC_OBSERVER_{x}": own[x] for x in own}


class Sighting(NamedTuple):
    """One look at a path."""

    path: str
    status: Status | None  # None if nothing was there
    checksum: int | None = None  # the CRC-32 of a file that was opened


class IncludeTree(NamedTuple):
    """The files that the preprocessor entered, in its order."""

    files: list[str]
    depths: list[int]

    def way_to(self, path: str) -> list[str]:
        """Returns the file and all that led to its first inclusion, if it had one."""
        if path not in self.files:
            return []
        way, depth = [], self.depths[first := self.files.index(path)] + 1
        for index in range(first, -1, -1):
            if self.depths[index] < depth:
                way.append(self.files[index])
                depth = self.depths[index]
        return way

    def then(self, later: "IncludeTree") -> "IncludeTree":
        return IncludeTree(self.files + later.files, self.depths + later.depths)


class Observation(NamedTuple):
    """Where a field maps to a path, that is the file in which a header's build first met it."""

    sightings: list[Sighting]
    written: list[str]
    doubts: list[str]  # what else the result depends on, as in "uses the date or the time"
    entered: IncludeTree
    pragmas: list[list[str]]  # the tokens of each, as far as clang read them
    pragma_files: list[str]  # one for each
    pasted: list[str]  # the names that `##` made, if they begin as a processor's macros do
    named: list[str]  # the paths that the program has seen, as by `__FILE__`. "" stands for any
    beyond_ir: set[str]  # what else the back end's result depends on
    ir_digest: str  # if it was asked for
    is_ir_known: bool  # so the job has made no object
    warnings_worded: int
    has_fused: bool
    silenced: list[str]
    places: list[str]  # of the module's functions in their order: a file, an offset and the name
    header_seconds: list[tuple[float, str]]  # of those that took long, with all that they include
    # While a header is built or used, by offsets in it:
    lambda_scopes: dict[int, str]  # the namespaces and classes in which a lambda got a number
    # While one is built:
    asked_for: str  # by the templates that it has instantiated ahead: names, between line ends
    device_instances: set[int]  # the templates of device code among them
    used_by_host: list[HostUse]
    unsaved: dict[str, str]  # what clang has noted and does not save
    deferred: set[int]  # the functions that have an error for whoever calls them, by their offsets
    friends: set[int]  # the functions that a class has named so
    capitals: str  # the identifiers that have no small letter, each between spaces
    # While one is used:
    against_ahead: str  # what the file was stopped for, as the header has instantiated templates
    skips: int  # that were made, and so were the next
    uses: int
    names_unnamed_type: bool  # in a symbol
    reached: set[int]  # the functions whose deferred errors would be shown
    called: set[str]  # the names of those that are neither templates nor extern "C"
    # The header's functions that the file defines, with where each is declared. 0 stands for any
    # member or class.
    defined: dict[int, str]


NOTHING_MORE = Watch()


def parse(log: bytes) -> Observation | None:
    """Returns what it saw, or None unless the library found all its hooks and wrote it all."""
    records: dict[str, list[str]] = {letter: [] for letter in _LETTERS}
    places, place, pragma_files = dict[str, str](), "", []
    for record in os.fsdecode(log).split("\0")[:-1]:
        if (letter := record[:1]) not in records:
            return None
        records[letter].append(record[1:])
        if letter == "f":
            place = record[1:]
        elif letter == "p" and place.endswith(PRAGMAS_STUB):
            records[letter].pop()
        elif letter == "p":
            pragma_files.append(place)
        elif letter in "ls":
            places.setdefault(record, place)
    if not records["!"]:
        return None
    absent = [Sighting(path, None) for path in dict.fromkeys(records["-"])]
    entered = [text.split(" ", 1) for text in records["e"] if not text.endswith(PRAGMAS_STUB)]
    timed = (text.split(" ", 1) for text in records["t"])
    defined = (text.split(" ", 1) for text in reversed(records["o"]))
    return Observation(
        sightings=[*map(_present, dict.fromkeys(records["+"])), *absent],
        written=records["w"],
        doubts=records["?"],
        entered=IncludeTree([path for _, path in entered], [int(depth) for depth, _ in entered]),
        pragmas=[text.split() for text in records["p"]],
        pragma_files=pragma_files,
        pasted=sorted(set(records["n"])),
        named=sorted(set(records["N"])),
        beyond_ir=set(records["b"]),
        ir_digest="".join(records["h"]),
        is_ir_known=bool(records["H"]),
        warnings_worded=len(records["W"]),
        has_fused=bool(records["U"]),
        silenced=records["S"],
        places=records["P"],
        header_seconds=[(int(spent) / 1e6, path) for spent, path in timed],
        lambda_scopes={int(text): places[f"l{text}"] for text in records["l"]},
        against_ahead="".join(records["X"][:1]),
        asked_for="\n".join(("", *sorted(set(records["L"])), "")) if records["A"] else "",
        device_instances=set(map(int, records["E"])),
        used_by_host=[*map(_host_use, records["v"])],
        unsaved={what: places[f"s{what}"] for what in records["s"]},
        deferred=set(map(int, records["d"])),
        friends=set(map(int, records["F"])),
        capitals=" " + "".join(records["i"]),
        skips=len(records["k"]),
        uses=len(records["u"]),
        names_unnamed_type=bool(records["$"]),
        reached=set(map(int, records["r"])),
        called=set(records["c"]),
        defined={int(offset): path for offset, path in defined},
    )


def _host_use(record: str) -> HostUse:
    number, offset, is_defined, rest = record.split(" ", 3)
    name, _, path = rest.partition("\n")
    return HostUse(int(number), int(offset), is_defined == "1", name, path)


def _present(record: str) -> Sighting:
    *status, checksum, path = record.split(" ", len(Status._fields) + 1)
    return Sighting(path, Status(*map(int, status)), None if checksum == "-1" else int(checksum))
