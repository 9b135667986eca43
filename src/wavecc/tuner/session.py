"""One search from its start to its end: build, cut out, climb, confirm."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.build import run
from wavecc.engine.core import Work
from wavecc.errors import WaveccError
from wavecc.report.resources import Row
from wavecc.system import files, progress
from wavecc.tuner import Clock, confirming, extraction, findings
from wavecc.tuner.benchmark import Benchmark
from wavecc.tuner.builds import SideBuilder
from wavecc.tuner.candidates import Scope
from wavecc.tuner.extraction import ExtractedKernel
from wavecc.tuner.findings import Finding
from wavecc.tuner.search import Search
from wavecc.tuner.timing import Referee
from wavecc.tuner.trials import Trials


class SearchResult(NamedTuple):
    found: list[Finding]
    searched: int  # kernels, for each target
    unfinished: int
    costs: list[float]  # of the trials that were compiled
    recalled: int
    disqualified: list[str]
    with_block_size: list[Finding]  # from trials alone, and never written


class Session:
    def __init__(self, builder: SideBuilder, settings: bytes) -> None:
        self.builder = builder
        self.settings = settings
        self.rows = self._build([])

    def search(
        self,
        chosen: Sequence[Row],
        scope: Scope,
        seconds: float,
        benchmark: Benchmark | None = None,
    ) -> SearchResult:
        """With a benchmark, it leaves the command's output as the findings make it."""
        wanted = {(row.symbol, row.target) for row in chosen if scope.has_room(row)}
        copies = self.cut_out([row for row in chosen if (row.symbol, row.target) in wanted])
        cut, referee = extraction.joined(copies), None
        clock = Clock(seconds)
        try:
            with self.builder.opened() as work:
                run.connect(work)
                if benchmark:
                    code = (os.getcwd(), self.builder.asked.arguments, [x.unit.key for x in cut])
                    referee = Referee(benchmark, self.builder, self.settings, work, code, clock)
                    referee.warm_up()
                result = self._climb(cut, scope, clock, work, referee)
                return result._replace(found=self._concluded(result, referee))
        except BaseException:
            if referee and referee.has_built_rival and self.builder.asked.output:
                files.discard(self.builder.asked.output)
            raise

    def cut_out(self, rows: Sequence[Row], *words: str) -> list[ExtractedKernel]:
        return [
            kernel
            for source in self.builder.sources
            if (own := [row for row in rows if row.file == source.path])
            for kernel in extraction.of_source(self.builder, source, self.settings, own, *words)
        ]

    def _climb(
        self,
        cut: Sequence[ExtractedKernel],
        scope: Scope,
        clock: Clock,
        work: Work,
        referee: Referee | None,
    ) -> SearchResult:
        with work.engine.pool as pool, progress.counter("trying", "kernels", len(cut)) as show:
            trials = Trials(work, scope.launch, clock)
            search = Search(scope, trials, referee)
            clock.start(lambda: show(search.finished, search.summary))
            pool.complete(search.run(cut))
        counts = (len(cut), len(cut) - search.finished, trials.costs, trials.recalled)
        found = sorted(search.found.values(), key=lambda x: (x.before.name, x.before.target))
        hints = sorted(search.with_block_size, key=lambda x: (x.before.name, x.before.target))
        return SearchResult(found, *counts, referee.disqualified if referee else [], hints)

    def _concluded(self, result: SearchResult, referee: Referee | None) -> list[Finding]:
        if result.found and self._build([]) != self.rows:
            raise WaveccError("the kernels changed during the search, so its figures do not hold")
        if not referee:
            return confirming.confirmed(result.found, self.rows, self._build)
        if not result.unfinished:
            referee.forget()
        self.builder.make_output(findings.appended(self.settings, result.found))
        return confirming.with_figures(result.found, self._build(result.found))

    def _build(self, found: Sequence[Finding]) -> confirming.Rows:
        text, builder = findings.appended(self.settings, found), self.builder
        return confirming.keyed(
            [row for source in builder.sources for row in builder.rows(source, text)]
        )
