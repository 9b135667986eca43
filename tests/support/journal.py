"""Reading the journal that a compile writes to `WAVECC_JOURNAL`."""

import json


class Journal(list):
    """Each event has a source, a target, a step and a verdict, and the facts of that verdict."""

    @classmethod
    def read(cls, path):
        return cls(map(json.loads, path.read_text().splitlines()))

    def where(self, step=None, verdict=None, **facts):
        wanted = {"step": step, "verdict": verdict, **facts}
        given = [(name, value) for name, value in wanted.items() if value is not None]
        return Journal(event for event in self if all(event.get(x) == y for x, y in given))

    def column(self, name):
        return [event[name] for event in self]
