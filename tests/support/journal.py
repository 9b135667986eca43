"""Reading the journal that a compile writes to `WAVECC_JOURNAL`."""

import json
import re

from wavecc.engine import journal
from wavecc.errors import Why

_VERDICTS = {verdict.name.lower() for verdict in journal.Verdict}
_REASONS = {why.name.lower() for why in Why}
_FACTS = {gap for verdict in journal.Verdict for gap in re.findall(r"{(\w+)", verdict.value)}
_FACTS |= {"source", "target", "subject"}
# A test may ask for one of these steps and find none. Any other must be in the journal.
_STEPS = {journal.CACHE, journal.HEADER, journal.PLAIN_CLANG, journal.BACK_END, journal.CLUSTER}
_STEPS |= {journal.SHARED_FRONT_END, "shared front end of gfx1100", "front end", "units"}
_STEPS |= {"precompile", "check the header", "cache launches", "lds-auto"}


class Journal(list):
    """Each event has a source, a target, a step and a verdict, and the facts of that verdict."""

    @classmethod
    def read(cls, path):
        return cls(map(json.loads, path.read_text().splitlines()))

    def where(self, step=None, verdict=None, **facts):
        """Returns the events that match. A misspelt name is an error, as it would match none."""
        _require_known("step", step, _STEPS.union(self.column("step")))
        _require_known("verdict", verdict, _VERDICTS)
        _require_known("reason", facts.get("why"), _REASONS)
        for name in facts:
            _require_known("fact", name, _FACTS.union(*self))
        wanted = {"step": step, "verdict": verdict, **facts}
        given = [(name, value) for name, value in wanted.items() if value is not None]
        return Journal(event for event in self if all(event.get(x) == y for x, y in given))

    def column(self, name):
        return [event[name] for event in self]

    def targets(self):
        """Returns the target of each event, sorted. The host's is "host"."""
        return sorted(self.column("target"))

    def hits(self):
        """Returns the targets whose whole compile came from the cache."""
        return self.where(journal.CACHE, "hit").targets()

    def misses(self):
        """Returns the cause of each target's miss."""
        return {event["target"]: event["cause"] for event in self.where(journal.CACHE, "missed")}

    def units_reused(self):
        """Returns how many were reused, and of how many, for each target's first stage."""
        first = {}
        for event in self.where(verdict="units_reused"):
            first.setdefault((event["source"], event["target"]), (event["reused"], event["units"]))
        return [*first.values()]

    def users_of(self, header):
        """Returns the target of each front end that ran with this precompiled header."""
        return self.where(journal.HEADER, "used", header=header).targets()

    def decisions(self, step):
        """Returns what a pass has said, as pairs of a function's name and a reason."""
        return [(event["subject"], event["reason"]) for event in self.where(step, "noted")]


def _require_known(kind, name, known):
    if name is not None and name not in known:
        raise LookupError(f"the journal has no {kind} {name!r}, only {sorted(known)}")
