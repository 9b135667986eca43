"""What the library in `library/` is told to watch, and what it saw."""

import os
from typing import NamedTuple

from wavecc.system.files import Status

SOURCE = os.path.join(os.path.dirname(__file__), "library", "observer.c")


class Watch(NamedTuple):
    """What to log beyond paths, pragmas and the clock, which are always logged."""

    stub: str = ""  # the main file, if the job builds a precompiled header
    header: str = ""  # the precompiled header that the job uses
    calls: bool = False  # of that header's functions

    def variables(self, library: int, log: int) -> dict[str, str]:
        """Returns the environment for a job that inherits these two descriptors."""
        preloaded = f"/proc/self/fd/{library} {os.environ.get('LD_PRELOAD', '')}".strip()
        variables = {"LD_PRELOAD": preloaded, "WAVECC_OBSERVER_LOG": str(log)}
        if self.stub:
            variables["WAVECC_OBSERVER_STUB"] = f"/{os.path.basename(self.stub)}"
        if self.header:
            variables["WAVECC_OBSERVER_HEADER"] = self.header
        if self.calls:
            variables["WAVECC_OBSERVER_CALLS"] = "1"
        return variables


class Sighting(NamedTuple):
    """One look at a path."""

    path: str
    status: Status | None  # None if nothing was there
    checksum: int | None = None  # the CRC-32 of a file that was opened


class Observation(NamedTuple):
    sightings: list[Sighting]
    written: list[str]
    doubts: list[str]  # what else the result depends on, as in "uses the date or the time"
    pragmas: list[list[str]]  # the tokens of each, as far as clang read them
    pasted: list[str]  # the names that `##` made, if they begin as a processor's macros do
    beyond_ir: set[str]  # what else the back end's result depends on
    # While a header is built or used, by offsets in it:
    lambda_scopes: set[int]  # the namespaces and classes in which a lambda was given a number
    # While one is built:
    uses_inline_device_variable: bool
    unsaved: set[str]  # what clang has noted and does not save
    deferred: set[int]  # the functions that have an error for whoever calls them, by their offsets
    # While one is used:
    reached: set[int]  # the functions whose deferred errors would be shown
    called: set[str]  # the names of those that are neither templates nor extern "C"
    defines_declared: bool  # the file defines a function or a class that the header declares


def parse(log: bytes) -> Observation | None:
    """Returns what it saw, or None unless the library found all its hooks and wrote it all."""
    records: dict[str, list[str]] = {letter: [] for letter in "!+-w?pnblvsdrco"}
    for record in os.fsdecode(log).split("\0")[:-1]:
        if record[:1] not in records:
            return None
        records[record[0]].append(record[1:])
    if not records["!"]:
        return None
    absent = [Sighting(path, None) for path in dict.fromkeys(records["-"])]
    return Observation(
        sightings=[*map(_present, dict.fromkeys(records["+"])), *absent],
        written=records["w"],
        doubts=records["?"],
        pragmas=[text.split() for text in records["p"]],
        pasted=sorted(set(records["n"])),
        beyond_ir=set(records["b"]),
        lambda_scopes=set(map(int, records["l"])),
        uses_inline_device_variable=bool(records["v"]),
        unsaved=set(records["s"]),
        deferred=set(map(int, records["d"])),
        reached=set(map(int, records["r"])),
        called=set(records["c"]),
        defines_declared=bool(records["o"]),
    )


def _present(record: str) -> Sighting:
    *status, checksum, path = record.split(" ", len(Status._fields) + 1)
    return Sighting(path, Status(*map(int, status)), None if checksum == "-1" else int(checksum))
