"""Building every twelfth file of ggml: from an empty cache, after edits, and after an upgrade."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import real_projects
from compiling import total
from contenders import (
    ALL,
    CCACHE,
    CLANG,
    ONE_TARGET,
    WAVECC,
    Contest,
    Costs,
    RejectedError,
    compiled,
)
from real_cases import KERNEL_BODY, Case, edit, settle

SIX_TARGETS = ("gfx1030", "gfx1031", "gfx1100", "gfx1101", "gfx1200", "gfx1201")
UNUSED = "\nstatic __device__ __forceinline__ int unused_function(int x) { return x + 1; }\n"
MOST_WITH_HEADER, MOST_WITHOUT = 1.05, 1.3  # times clang's CPU, for any one file


class Checkout:
    """It is a copy of ggml, with a cache for each compiler."""

    def __init__(self, scratch: str, release: str = real_projects.LLAMA_CPP) -> None:
        self.contest, self._scratch = Contest(scratch), Path(scratch)
        self.flags = self.replace_with(release)

    def replace_with(self, release: str) -> Mapping[Path, Sequence[str]]:
        root = self._scratch / "ggml"
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(real_projects.ggml(release), root)
        self.flags = real_projects.ggml_commands(
            root, self._scratch / release.rpartition("=")[2], ONE_TARGET[0]
        )
        settle()
        return self.flags

    @property
    def sample(self) -> list[Path]:
        return [*self.flags][11::12]

    def build(
        self, sources: Sequence[Path], names: Sequence[str], targets: Sequence[str] = ONE_TARGET
    ) -> dict[Path, Costs]:
        commands = {source: (*self.flags[source], str(source)) for source in sources}
        return {x: compiled(self.contest, argv, names, targets) for x, argv in commands.items()}

    def edit_header(self) -> None:
        with (self._scratch / "ggml/src/ggml-cuda/common.cuh").open("a") as header:
            header.write(UNUSED)
        settle()

    def after_header_edit(self, cold: Costs, targets: Sequence[str]) -> Costs:
        """clang takes as long as before, and ccache's miss gives its object again."""
        self.edit_header()
        return {**cold, **total(self.build(self.sample, (WAVECC, CCACHE), targets).values())}


def one_target() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Checkout(scratch)
        ordinary = [x for x in checkout.sample if x.parent.name != "template-instances"]
        by_file = checkout.build(ordinary, ALL)
        yield Case("ggml, its ordinary files", total(by_file.values()), 1.7)
        try:
            by_file |= checkout.build([x for x in checkout.sample if x not in ordinary], ALL)
        except RejectedError:  # clang 24 compiles only the ordinary files
            yield from _kernel_edits(checkout, ordinary)
            raise
        cold = total(by_file.values())
        yield Case("ggml, gfx1100, empty cache", cold, 1.15)
        yield from _dearest(by_file)
        edited = checkout.after_header_edit(cold, ONE_TARGET)
        yield Case("ggml, gfx1100, common.cuh edited", edited, 3.2)
        yield from _kernel_edits(checkout, ordinary)


def _kernel_edits(checkout: Checkout, sources: Sequence[Path]) -> Iterator[Case]:
    for source in sources:
        if KERNEL_BODY.search(text := source.read_text()):
            edit(source, text, 0)
            costs = checkout.build([source], ALL)[source]
            yield Case(f"ggml, {source.name}, first edit", costs, 2.3)


def _dearest(by_file: Mapping[Path, Costs]) -> Iterator[Case]:
    """The first file of each folder builds the header, as includes are spelled otherwise there."""
    first = {*{source.parent: source for source in reversed([*by_file])}.values()}
    groups = (
        ("that builds the header", first, MOST_WITHOUT),
        ("of the others", by_file.keys() - first, MOST_WITH_HEADER),
    )
    for kind, sources, most in groups:
        cases = (Case(f"ggml, the dearest {kind}", by_file[x], 1 / most, x.name) for x in sources)
        yield min(cases, key=lambda case: case.gain)


def six_targets() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Checkout(scratch)
        cold = total(checkout.build(checkout.sample, ALL, SIX_TARGETS).values())
        yield Case("ggml, six targets, empty cache", cold, 1.7)
        edited = checkout.after_header_edit(cold, SIX_TARGETS)
        yield Case("ggml, six targets, common.cuh edited", edited, 7)


def upgrade() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Checkout(scratch)
        sample = checkout.sample
        checkout.replace_with(real_projects.EARLIER_LLAMA_CPP)
        checkout.build(sample, (WAVECC, CCACHE))
        checkout.replace_with(real_projects.LLAMA_CPP)
        checkout.contest.keep_journal(journal := Path(scratch, "journal"))
        costs = total(checkout.build(sample, (WAVECC, CLANG, CCACHE)).values())
        yield Case("ggml, gfx1100, upgraded by one release", costs, remark=_reuse(journal))


def _reuse(journal: Path) -> str:
    counts = Counter[str]()
    for event in map(json.loads, journal.read_text().splitlines()):
        counts[event["step"]] += event.get("ran", 0)
        counts["units"] += event["units"] if event["verdict"] == "units_reused" else 0
        counts["hosts"] += event["verdict"] == "same_ir"
    return (
        f"of {counts['units']} units, {counts['optimiser']} were optimised again and "
        f"{counts['code generator']} generated again; {counts['hosts']} host objects were reused"
    )
