"""Showing on a terminal how far a device link is."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from wavecc.execute.journal import Meter, no_meter
from wavecc.execute.pool import Pool

_REFRESH_SECONDS = 0.5


@contextlib.contextmanager
def bars(targets: Sequence[str], pool: Pool, is_wanted: bool) -> Iterator[Meter]:
    """They go when the link ends. Nothing else may be printed until then."""
    if not is_wanted or not os.isatty(2):
        yield no_meter
        return
    from rich import console, progress  # slow to import

    columns = (
        progress.TextColumn("linking {task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("units"),
        progress.TimeElapsedColumn(),
    )
    # No thread may refresh it, as we fork.
    shown = progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    rows = {each: shown.add_task(each, total=None) for each in targets}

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
