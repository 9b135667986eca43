"""The random decisions that make a program. An edit is one decision made otherwise."""

import random
from typing import NamedTuple


class Choices(NamedTuple):
    """Each depends on the seed and its name alone, so a program can be cut down part by part."""

    seed: int
    edits: dict  # the values that edits have set, by name
    alternatives: dict  # the values that the next edit can set, by name
    scope: str = ""

    def about(self, scope):
        return self._replace(scope=f"{scope}: ")

    def fixed(self, name, options):
        return self._random(name).choice([*options])

    def editable(self, name, options, usual=None):
        """A failed compile leaves little in the cache, so most programs start with `usual`."""
        first = self.fixed(name, options)
        if usual is not None and self._random(f"usual {name}").random() < 0.8:
            first = usual
        value = self.edits.get(self.scope + name, first)
        self.alternatives[self.scope + name] = [other for other in options if other != value]
        return value

    def number(self, name):
        """All have two digits, so that an edit does not show in the size of a file."""
        return self.editable(name, range(10, 100))

    def _random(self, name):
        return random.Random(f"{self.seed} {self.scope}{name}")
