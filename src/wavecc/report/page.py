"""One HTML file with all kernels. It loads nothing, and may run only its own script."""

import base64
import hashlib
import json
from collections.abc import Callable, Hashable, Sequence
from importlib import resources

from wavecc.binary import printable
from wavecc.report import changes
from wavecc.report.baseline import Figures
from wavecc.report.changes import Change
from wavecc.report.resources import LaunchShape, Row
from wavecc.targets import processors
from wavecc.targets.curves import Model
from wavecc.targets.occupancy import LDS, VGPRS

_TEXTS = ("name", "target", "file")
_FIGURES = (*Figures._fields, "max_threads", "code_bytes", "max_occupancy", "limiter")
_SCRIPTS = ("elements.js", "table.js", "charts.js", "main.js")
_Share = Callable[[Hashable], int]


def render(rows: Sequence[Row], launch: LaunchShape, changed: list[Change] | None) -> bytes:
    numbers: dict[Hashable, int] = {}

    def share(value: Hashable) -> int:
        """Names and curves recur, so each is stored once and referred to by its number."""
        return numbers.setdefault(value, len(numbers))

    data = {
        "fields": _TEXTS + _FIGURES,
        "launch": launch._asdict(),
        "rows": [_cells(row, launch, share) for row in rows],
        "summary": None if changed is None else changes.summary(changed, len(rows)),
        "changes": [
            [change.verdict, share(printable(change.name)), printable(change.target), change.detail]
            for change in changed or ()
        ],
        "shared": [*numbers],
    }
    style, script = _part("page.css"), "".join(map(_part, _SCRIPTS))
    policy = f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    # With no "<" in it, no name can end the element.
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page = _part("page.html").format(policy=policy, style=style, script=script, data=payload)
    return page.encode()


def _cells(row: Row, launch: LaunchShape, share: _Share) -> list[object]:
    texts = (share(printable(getattr(row, name))) for name in _TEXTS)
    return [*texts, *map(row.figure, _FIGURES), _charts(row, launch, share)]


def _charts(row: Row, launch: LaunchShape, share: _Share) -> list[int] | None:
    """Returns each resource's curve and what the others allow, then the curve of block sizes."""
    if not (hardware := processors.hardware_of(row.processor)):
        return None
    model = Model.of(hardware, row.demand(launch.dynamic_lds), launch.block_size)
    pairs = ((share(model.alone(name)), model.waves(**{name: 0})) for name in (VGPRS, LDS))
    return [*(number for pair in pairs for number in pair), share(model.by_block_size())]


def _part(name: str) -> str:
    return resources.files(__package__).joinpath("page_parts", name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
