"""One HTML file with all kernels. It loads nothing, and may run only its own script."""

import base64
import hashlib
import json
from collections.abc import Callable, Hashable, Sequence
from importlib import resources

from wavecc.binary import kernel_names, printable
from wavecc.report import changes, next_step
from wavecc.report.baseline import Figures, Record
from wavecc.report.copies import Copies, Listing
from wavecc.report.resources import LaunchShape, Row
from wavecc.targets import curves, occupancy
from wavecc.targets.curves import Model
from wavecc.targets.occupancy import SGPRS

_TEXTS = ("name", "symbol", "target", "place")
_FIGURES = (*Figures._fields, "agprs", "max_threads", "code_bytes", "max_occupancy", "limiter")
_SHARED = (*_TEXTS, "short", "written", "files", "sentences", "charts")
_SCRIPTS = (
    "elements.js",
    "matching.js",
    "table.js",
    "charts.js",
    "views.js",
    "panel.js",
    "main.js",
)
_Share = Callable[[Hashable], int]


def render(listing: Listing, launch: LaunchShape, filters: Sequence[str] = ()) -> bytes:
    """`filters` are the flags that have left kernels out."""
    numbers: dict[Hashable, int] = {}

    def share(value: Hashable) -> int:
        """Names and curves recur, so each is stored once and referred to by its number."""
        return numbers.setdefault(value, len(numbers))

    changed, count = listing.changed, len(listing.rows)
    data = {
        "shared_fields": _SHARED,
        "figures": _FIGURES,
        "launch": launch._asdict(),
        "filters": [*map(printable, filters)],
        "rows": [_cells(kernel, listing, launch, share) for kernel in listing.folded],
        "summary": None if changed is None else changes.summary(changed, count),
        "changes": _changes(listing, launch),
        "shared": [*numbers],
    }
    style, script = _part("page.css"), "".join(map(_part, _SCRIPTS))
    policy = f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    # With no "<" in it, no name can end the element.
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page = _part("page.html").format(policy=policy, style=style, script=script, data=payload)
    return page.encode()


def _cells(kernel: Copies, listing: Listing, launch: LaunchShape, share: _Share) -> list[object]:
    row = kernel.row
    shared = (
        *(printable(getattr(row, name) or "") for name in _TEXTS),
        _short_name(row.name, listing),
        printable(kernel_names.written(row.symbol, row.name)),
        tuple(map(printable, kernel.files)),
        tuple(next_step.sentences(row, launch)),
        _charts(row, launch, share),
    )
    return [*map(share, shared), *map(row.figure, _FIGURES)]


def _short_name(name: str, listing: Listing) -> str:
    short = listing.short_names
    return printable(short.get(name) or short.get(kernel_names.without_cuid(name), name))


def _changes(listing: Listing, launch: LaunchShape) -> list[dict[str, object]]:
    """Each leads to the row with its figures, as another file's copy may have others."""
    if not listing.changed:
        return []
    rows: dict[object, int] = {}
    for number, kernel in enumerate(listing.folded):
        rows.setdefault(Record.of(kernel.row, launch)[:3], number)
    return [
        {
            "verdict": change.verdict,
            "name": printable(change.name),
            "short": _short_name(change.name, listing),
            "target": printable(change.target),
            "detail": change.detail,
            "steps": change.steps,
            "copies": change.copies,
            "files": [*map(printable, change.files)],
            "row": rows.get((change.name, change.target, change.after)),
        }
        for change in listing.changed
    ]


def _charts(row: Row, launch: LaunchShape, share: _Share) -> Hashable:
    """Returns the word for waves, each resource's curve with its ceiling, and that of sizes."""
    if not (hardware := occupancy.hardware_of(row.processor)):
        return None
    demand = row.demand(launch.dynamic_lds)
    model = Model.of(hardware, demand, launch.block_size)
    by_resource = tuple(
        (name, unit, share(model.alone(name)), model.waves(**{name: 0}))
        for name, unit in next_step.units_of(row).items()
        if name != SGPRS or len(model.alone(name)) > 1
    )
    return next_step.words_of(row)[0], by_resource, share(curves.by_block_size(hardware, demand))


def _part(name: str) -> str:
    return resources.files(__package__).joinpath("page_parts", name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
