"""Showing how far a long job is. A bar goes at its end, and nothing may be printed until then."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from wavecc.system import process
from wavecc.system.pool import Pool

if TYPE_CHECKING:
    from rich.progress import Progress

_REFRESH_SECONDS, _LOG_SECONDS = 0.5, 15

Meter = Callable[[str, int, int], None]  # a target, and how many of its units are done, of how many


@contextlib.contextmanager
def bars(targets: Sequence[str], pool: Pool, is_wanted: bool) -> Iterator[Meter]:
    """For a device link, on a terminal."""
    if not is_wanted or not os.isatty(2):
        yield lambda *_: None
        return
    shown = _display("linking {task.description}", "units")
    rows = {target: shown.add_task(target, total=None) for target in targets}

    async def refresh() -> None:
        while True:
            await pool.sleep(_REFRESH_SECONDS)
            shown.refresh()

    with shown:
        ticking = pool.spawn(refresh())
        try:
            yield lambda target, done, of: shown.update(rows[target], completed=done, total=of)
        finally:
            pool.cancel([ticking])


@contextlib.contextmanager
def counter(verb: str, noun: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Call it often, with how many are done and a remark. A log gets a line now and then."""
    shown = _display(verb, f"{noun}, {{task.description}}") if os.isatty(2) else None
    row = shown.add_task("", total=total) if shown is not None else None
    pause = _LOG_SECONDS if shown is None else _REFRESH_SECONDS
    due = time.monotonic() + pause

    def show(done: int, remark: str) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        due = time.monotonic() + pause
        if shown is not None and row is not None:
            shown.update(row, completed=done, description=remark, refresh=True)
        else:
            process.show(f"{verb}: {done} of {total} {noun}, {remark}\n")

    with contextlib.nullcontext() if shown is None else shown:
        yield show


def _display(before: str, after: str) -> "Progress":
    from rich import console, progress  # slow to import

    # No thread may refresh it, as we fork.
    return progress.Progress(
        progress.TextColumn(before, markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn(after, markup=False),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
