"""Building every twelfth file of ggml on a new machine, from a store that answers after 30 ms."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from compiling import total
from contenders import ALL, CCACHE, CLANG, ONE_TARGET, WAVECC, Contest, Costs, compiled
from real_cases import Case
from real_ggml import Checkout

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
import stores

DELAY_SECONDS = 0.03
LEAST_WALL_GAIN, MOST_OF_LOCAL = 10, 1.2


def _machine(folder: Path, url: str, may_write: bool = False) -> Contest:
    """Its local caches are empty. It has the checkout at the same path, as a CI runner does."""
    variables = {
        "WAVECC_REMOTE_CACHE": f"{url}/wavecc",
        "WAVECC_REMOTE_CACHE_MODE": "read-write" if may_write else "read-only",
        "WAVECC_CACHE_DIR": str(folder / WAVECC),
        "CCACHE_REMOTE_STORAGE": f"{url}/ccache" + ("" if may_write else " read-only"),
        "CCACHE_DIR": str(folder / CCACHE),
    }
    return Contest(str(folder.parent), variables)


def _walls(costs: Costs) -> str:
    return "seconds of wall time: " + ", ".join(f"{x} {costs[x].wall:.1f}" for x in costs)


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def new_machine() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, checkout = Path(scratch), Checkout(scratch)
        commands = [(*checkout.flags[source], str(source)) for source in checkout.sample]

        def build(*turns: tuple[Contest, tuple[str, ...]]) -> list[Costs]:
            by_file = [
                [compiled(x, argv, names, ONE_TARGET) for x, names in turns] for argv in commands
            ]
            return [*map(total, zip(*by_file, strict=True))]

        with contextlib.closing(stores.Nginx(folder / "store")) as store:
            store.start(stores.delayed(DELAY_SECONDS))
            (cold,) = build((_machine(folder / "writer", store.url, may_write=True), ALL))
            held = ", ".join(
                f"{x} {_megabytes(store.files / 'team' / x):.1f}" for x in (WAVECC, CCACHE)
            )
            yield Case("ggml, filling a store", cold, remark=f"{_walls(cold)}; MB stored: {held}")

            (warm,) = build((_machine(folder / "reader", store.url), (WAVECC, CCACHE)))
            warm = {**cold, **warm}
            is_late = warm[CLANG].wall < LEAST_WALL_GAIN * warm[WAVECC].wall
            yield Case("ggml, from the store", warm, 20, _walls(warm), is_late)

            checkout.edit_header()
            at_home = Contest(scratch, {"WAVECC_CACHE_DIR": str(folder / "writer" / WAVECC)})
            local, edited = build(
                (at_home, (WAVECC,)), (_machine(folder / "later", store.url), (WAVECC, CCACHE))
            )
    local, edited = {CLANG: cold[CLANG], **local}, {**cold, **edited}
    yield (rebuild := Case("ggml, common.cuh edited, local cache", local, remark=_walls(local)))
    is_late = edited[WAVECC].wall > MOST_OF_LOCAL * local[WAVECC].wall
    goal = rebuild.gain / MOST_OF_LOCAL
    yield Case("ggml, common.cuh edited, from the store", edited, goal, _walls(edited), is_late)
