"""What earlier compiles of a source have shown: whether it is edited, and which headers are."""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.engine import Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.frontend.beginnings import Beginning
from wavecc.observe.log import STUB_NAME, IncludeTree

_RESTLESS_AFTER = 3  # so many changes in a row, and so many quiet compiles bring a header back
_REFUSAL_LASTS = 20  # compiles, as an edit may remove its cause
_DIGEST_LENGTH = 8
_HEAVY_SHARE = 1 / 5  # of all the text of a source's headers


class LastCompile(NamedTuple):
    """It is the key under which a source's habits are kept."""

    source: str


class Avoided(NamedTuple):
    """A header that must stay out of the source's precompiled part."""

    compiles_left: int
    way: Sequence[str]  # it and the files that lead to it


class Habits:
    """They only steer the choice of a header, so a wrong one costs time and nothing else."""

    def __init__(self, source: str, work: Work) -> None:
        self._key = LastCompile(os.path.abspath(source))
        self._state: dict[str, object] = {}  # for the next compile
        kept = work.recall(self._key)
        last = json.loads(kept.value) if kept else {}
        entered, digests = IncludeTree(*last.get("entered", ([], []))), last.get("digests", {})
        changed = [path for path in digests if _digest(path, work) != digests[path]]
        self.is_edited: bool = last.get("is_edited", False) or bool(changed)
        self.is_heavy: bool = last.get("is_heavy", False)  # in what was not precompiled
        self.precompiled: str = last.get("precompiled", "")  # the name of that beginning
        self.is_header_sound = set(changed).isdisjoint(entered.files[: last.get("in_header", 0)])
        # So many edits in a row have left the precompiled part alone.
        self.edits: int = last.get("edits", 0) + bool(changed) if self.is_header_sound else 0
        # A compile with other flags, of the same text, is no step in time.
        steps = int(bool(changed))
        self._changes: dict[str, int] = last.get("changes", {})
        if changed:
            self._changes = {path: self._changes.get(path, 0) + 1 for path in changed}
        self.restless = _aged(last.get("restless", {}), steps)
        for path in changed:
            if self._changes[path] >= _RESTLESS_AFTER or path in last["restless"]:
                self.restless[path] = Avoided(_RESTLESS_AFTER, entered.way_to(path))
        # These are by the name of what the source had to do without, such as a beginning.
        self.refused = _aged(last.get("refused", {}), steps)
        self.refused_by_now = dict(self.refused)  # the other passes of a command keep to the former

    def note_refusal(self, name: str, way: Sequence[str], work: Work) -> None:
        self.refused_by_now[name] = Avoided(_REFUSAL_LASTS, way)
        if self._state:
            self._save(work)

    def note_compile(
        self,
        beginnings: Sequence[Beginning],
        used: Beginning | None,
        precompiled: IncludeTree,
        parsed: IncludeTree,
        work: Work,
    ) -> None:
        """The first compilation to end speaks for all of a command."""
        if self._state:
            return
        files, depths = precompiled.then(parsed)
        folder, source = os.getcwd(), parsed.files[0]
        entered = IncludeTree([os.path.join(folder, path) for path in files], depths)
        whole = sum(_size(path, work) for path in set(files) - {source})
        names = {name for beginning in beginnings[-1:] for name in beginning.own_headers}
        left = sum(_size(path, work) for path in _beneath(parsed, names))
        self._state = {
            "entered": entered,
            "digests": {
                path: _digest(spelled, work)
                for path, spelled in zip(entered.files, files, strict=True)
                if STUB_NAME not in path
            },
            "is_edited": self.is_edited,
            "is_heavy": left > _HEAVY_SHARE * whole,
            "precompiled": used.name if used else "",
            "in_header": len(precompiled.files),
            "edits": self.edits,
            "changes": self._changes,
            "restless": self.restless,
            "refused": self.refused_by_now,
        }
        self._save(work)

    def _save(self, work: Work) -> None:
        work.remember(self._key, Result(json.dumps(self._state)))


@kept_on(Shelf.NOWHERE)
class ReadHabits(NamedTuple):
    """All compilations of a source in one command get the same object."""

    source: str

    async def run(self, work: Work) -> Result[Habits]:
        return Result(Habits(self.source, work))


async def of(source: str, work: Work) -> Habits:
    return (await work.get(ReadHabits(source))).value


def _aged(kept: dict[str, tuple[int, list[str]]], steps: int) -> dict[str, Avoided]:
    return {name: Avoided(left - steps, way) for name, (left, way) in kept.items() if left > steps}


def _digest(path: str, work: Work) -> str:
    return work.engine.inspector.digest(path)[:_DIGEST_LENGTH]


def _size(path: str, work: Work) -> int:
    status = work.engine.inspector.status(path)
    return status.size if status else 0


def _beneath(tree: IncludeTree, names: set[str]) -> set[str]:
    """Returns the headers of these names, with all that they led to."""
    endings = tuple(f"/{name}" for name in names)
    beneath, top = set(), None
    for path, depth in zip(*tree, strict=True):
        if top is not None and depth <= top:
            top = None
        if top is None and depth and f"/{path}".endswith(endings):
            top = depth
        if top is not None:
            beneath.add(path)
    return beneath
