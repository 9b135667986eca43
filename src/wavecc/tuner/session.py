"""One search from its start to its end: build, cut out, climb, confirm."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.cache import ledger
from wavecc.cache.store import Store
from wavecc.cluster.dispatcher import Dispatcher
from wavecc.errors import Declined, WaveccError
from wavecc.report.resources import Row
from wavecc.system import files, progress
from wavecc.system.pool import Pool
from wavecc.tuner import confirming, findings, specimens
from wavecc.tuner.benchmark import Benchmark
from wavecc.tuner.builds import Builder
from wavecc.tuner.candidates import Scope
from wavecc.tuner.clock import Clock
from wavecc.tuner.findings import Finding
from wavecc.tuner.search import Search
from wavecc.tuner.specimens import Specimen
from wavecc.tuner.timing import Referee
from wavecc.tuner.trials import Trials


class Result(NamedTuple):
    found: list[Finding]
    searched: int  # kernels, for each target
    unfinished: int
    costs: list[float]  # of the trials that were compiled
    recalled: int
    disqualified: list[str]


class Session:
    def __init__(self, builder: Builder, settings: bytes) -> None:
        self.builder = builder
        self.settings = settings
        self.rows = self._build([])

    def search(
        self,
        chosen: Sequence[Row],
        scope: Scope,
        seconds: float,
        benchmark: Benchmark | None = None,
    ) -> Result:
        """With a benchmark, it leaves the command's output as the findings make it."""
        wanted = {(each.symbol, each.target) for each in chosen if scope.has_room(each)}
        copies = self.cut_out([each for each in chosen if (each.symbol, each.target) in wanted])
        cut, referee = specimens.joined(copies), None
        with self.builder.plan(self.builder.sources[0], self.settings) as plan:
            if isinstance(plan.cache, Declined):
                raise WaveccError(f"this needs a cache, but {plan.cache.reason}")
            store, clock = plan.cache.store, Clock(seconds)
        try:
            referee = benchmark and self._referee(benchmark, store, clock, cut)
            if referee:
                referee.warm_up()
            result = self._climb(cut, scope, clock, store, referee)
            return result._replace(found=self._concluded(result, referee))
        except BaseException:
            if referee and referee.has_built_rival and self.builder.asked.output:
                files.discard(self.builder.asked.output)
            raise
        finally:
            ledger.settle(store)

    def cut_out(self, rows: Sequence[Row], *words: str) -> list[Specimen]:
        return [
            each
            for source in self.builder.sources
            if (own := [row for row in rows if row.file == source.path])
            for each in specimens.of_source(self.builder, source, self.settings, own, *words)
        ]

    def _climb(
        self,
        cut: Sequence[Specimen],
        scope: Scope,
        clock: Clock,
        store: Store,
        referee: Referee | None,
    ) -> Result:
        counter = progress.counter("trying", "kernels", len(cut))
        with Pool(self.builder.slots) as pool, counter as show:
            cluster = self.builder.cluster
            trials = Trials(pool, store, scope.launch, clock, cluster and Dispatcher(cluster, pool))
            search = Search(scope, trials, referee)
            clock.start(lambda: show(search.finished, search.summary))
            pool.complete(search.run(cut))
        counts = (len(cut), len(cut) - search.finished, trials.costs, trials.recalled)
        found = sorted(search.found.values(), key=lambda x: (x.before.name, x.before.target))
        return Result(found, *counts, referee.disqualified if referee else [])

    def _referee(
        self, benchmark: Benchmark, store: Store, clock: Clock, cut: Sequence[Specimen]
    ) -> Referee:
        identity = (os.getcwd(), self.builder.asked.arguments, [x.cutting.key for x in cut])
        return Referee(benchmark, self.builder, self.settings, store, identity, clock)

    def _concluded(self, result: Result, referee: Referee | None) -> list[Finding]:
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
            [row for each in builder.sources for row in builder.rows(each, text)]
        )
