"""The journal has an event for all that happens to a step. `-v` prints it, and tools read it."""

import json
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from wavecc.errors import Declined

# The steps that readers of the journal look for.
CACHE, HEADER, PLAIN_CLANG = "cache", "precompiled header", "plain clang"
BACK_END, CLUSTER, SHARED_FRONT_END = "back end", "cluster", "shared front end"
UNITS, HEADERS_READ, KERNELS = "units", "headers read", "kernels"
REMOTE_CACHE = "remote cache"


class Verdict(Enum):
    """What happened, in the words of `-v`. The gaps are the event's facts."""

    DONE = "done, {cpu_seconds:.2f} s CPU"
    FAILED = "failed ({how}), {cpu_seconds:.2f} s CPU"
    WRITTEN = "done, {bytes} bytes"
    TAKEN = "taken from the cache"
    HIT = "hit{origin}"
    MISSED = "miss, as {cause}"
    BYPASSED = "not used, as {why}"
    NOT_KEPT = "not kept, as {why}"
    WAITED = "waited for process {holder}"
    UNITS_REUSED = "{reused} of {units} units reused"
    SPLIT_ONCE = "those of {target_of_split}, whose IR is the same"
    RAN_FOR = "ran for {ran} of {units} units, as for {cpu}"
    SAME_IR = "its IR is as before"
    USED = "using {header}"
    UNUSED = "not used: {why}"
    UNAVAILABLE = "none of {header}: {why}"
    FELL_BACK = "{why}"
    DONE_REMOTELY = "done on {worker}, {cpu_seconds:.2f} s CPU there"
    DONE_HERE = "a unit is compiled here: {cause}"
    FETCHED = "{found} of {asked} found"
    TRANSFERRED = "{hits} hits in {bytes_read} bytes, and {writes} writes in {bytes_written} bytes"
    NOTED = "{text}"
    MEASURED = "{seconds}"  # by name. `-v` leaves these to `wavetool timings`


class Event(NamedTuple):
    source: str
    target: str
    step: str
    verdict: Verdict
    facts: Mapping[str, Any]
    argv: tuple[str, ...] = ()

    @property
    def outcome(self) -> str:
        return self.verdict.value.format_map(self.facts)

    @property
    def counts(self) -> dict[str, int]:
        """Returns what it adds to the statistics of the cache."""
        if self.verdict is Verdict.UNITS_REUSED:
            reused = self.facts["reused"]
            return {"units hit": reused, "units missed": self.facts["units"] - reused}
        if self.verdict is Verdict.TRANSFERRED:
            return {f"remote {name}": count for name, count in self.facts.items()}
        is_counted = self.verdict in (Verdict.HIT, Verdict.MISSED, Verdict.BYPASSED)
        return {f"passes {self.verdict.name.lower()}": 1} if is_counted else {}

    def render(self, program: str) -> str:
        from wavecc.system import quoting

        subject = ", ".join(filter(None, (self.source, self.target)))
        line = quoting.one_line(
            ": ".join(filter(None, (program, subject, self.step, self.outcome)))
        )
        return f"{line}\n{quoting.for_verbose_output(self.argv) if self.argv else ''}"

    def as_json(self) -> str:
        fields = {**self._asdict(), **self.facts, "verdict": self.verdict.name.lower()}
        del fields["facts"]
        if isinstance(why := fields.get("why"), Declined):
            fields |= {"why": why.why.name.lower(), "subject": why.subject, "detail": why.detail}
        return json.dumps(fields)


Listener = Callable[[Event], None]
