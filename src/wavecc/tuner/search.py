"""Climbing, for each kernel, by the one setting that helps most, until none does."""

from collections.abc import Iterator, Sequence

from wavecc.settings import knobs
from wavecc.tuner import findings, ranking
from wavecc.tuner.candidates import Scope
from wavecc.tuner.extraction import ExtractedKernel
from wavecc.tuner.findings import Finding
from wavecc.tuner.timing import OutOfTime, Referee
from wavecc.tuner.trials import Point, Trial, Trials

_MOST_ROUNDS = 4


class Search:
    def __init__(self, scope: Scope, trials: Trials, referee: Referee | None) -> None:
        self.found: dict[tuple[str, str], Finding] = {}  # by symbol and target
        self.with_block_size: list[Finding] = []  # which are better than what may be written
        self.finished = 0
        self._scope = scope
        self._trials = trials
        self._referee = referee

    @property
    def summary(self) -> str:
        return f"{len(self._trials.costs)} trials, {len(self.found)} improved"

    async def run(self, kernels: Sequence[ExtractedKernel]) -> None:
        """The worst kernels come first. Nothing may be compiled while a benchmark runs."""
        pool = self._trials.pool
        waiting = iter(sorted(kernels, key=lambda x: ranking.badness(x.row), reverse=True))

        async def take_turns(queue: Iterator[ExtractedKernel]) -> None:
            for kernel in queue:
                is_finished = await self._climb(kernel)
                self.finished += is_finished

        at_once = 1 if self._referee else self._trials.kernels_at_once
        await pool.all([take_turns(waiting) for _ in range(at_once)])

    async def _climb(self, extracted: ExtractedKernel) -> bool:
        """False if the time ran out."""
        start, is_whole = await self._trials.run(extracted, [{}])
        if not start:
            return is_whole
        best, control, evidence = start[0], start[0].trial, dict[str, str]()
        threads = self._scope.unproved_bound(extracted, control.row)
        bounded, _ = await self._trials.run(
            extracted, [{knobs.BOUND: threads}] if threads else [], control
        )
        for _ in range(_MOST_ROUNDS):
            options = self._scope.candidates(extracted, best.trial)
            fresh = (x for x in options if x[0] not in best.change or x[0] == knobs.WAVES)
            changes = [{**best.change, name: value} for name, value in fresh]
            points, is_whole = await self._trials.run(extracted, changes, control)
            try:
                winner = self._winner(extracted, best, points, evidence)
            except OutOfTime:
                winner, is_whole = None, False
            if not winner:
                break
            best = winner
            self.found[extracted.row.symbol, extracted.row.target] = self._finding(
                extracted, best, evidence
            )
        if len(best.change) > 1 and not self._referee:
            await self._prune(extracted, best, control, evidence)
        for point in bounded:
            if ranking.is_better(point.trial.row, best.trial.row):
                self.with_block_size.append(
                    Finding(extracted.row, point.trial.row, point.change, {})
                )
        return is_whole

    def _winner(
        self, extracted: ExtractedKernel, best: Point, points: list[Point], evidence: dict[str, str]
    ) -> Point | None:
        """It adds the winner's evidence."""
        by_code = {point.trial.code: point for point in reversed(points)}
        rivals = [point for point in points if point is by_code[point.trial.code]]
        rivals = [point for point in rivals if point.trial.code != best.trial.code]
        if self._referee:
            key = (extracted.row.symbol, extracted.row.target)
            entries = (self.found | {key: self._finding(extracted, x, {})} for x in rivals)
            verdict = self._referee.choose([*self.found.values()], [[*x.values()] for x in entries])
            winner, why = (rivals[verdict[0]], verdict[1]) if verdict else (None, "")
        else:
            now = (best.trial.row, extracted.row)
            rivals = [x for x in rivals if all(ranking.is_better(x.trial.row, row) for row in now)]
            winner = min(rivals, key=lambda point: ranking.badness(point.trial.row), default=None)
            why = _static_evidence(best.trial, winner.trial) if winner else ""
        for name, value in winner.change.items() if winner else ():
            evidence |= {} if best.change.get(name) == value else {name: why}
        return winner

    async def _prune(
        self, extracted: ExtractedKernel, best: Point, control: Trial, evidence: dict[str, str]
    ) -> None:
        """A later setting may have made an earlier one idle."""
        while len(best.change) > 1:
            fewer = [{k: v for k, v in best.change.items() if k != x} for x in best.change]
            points, _ = await self._trials.run(extracted, fewer, control)
            for point in points:
                (name,) = best.change.keys() - point.change.keys()
                evidence[name] = _static_evidence(point.trial, best.trial)
            as_good = [x for x in points if not ranking.is_worse(x.trial.row, best.trial.row)]
            if not as_good:
                break
            best = as_good[0]
        if len(best.change) == 1:
            evidence = dict.fromkeys(best.change, _static_evidence(control, best.trial))
        key = (extracted.row.symbol, extracted.row.target)
        self.found[key] = self._finding(extracted, best, evidence)

    def _finding(
        self, extracted: ExtractedKernel, point: Point, evidence: dict[str, str]
    ) -> Finding:
        settings = {name: point.change[name] for name in knobs.BY_NAME if name in point.change}
        notes = {name: evidence.get(name, "") for name in settings}
        if knobs.BOUND in settings and (bound := self._scope.bound(extracted)):
            settings[knobs.BOUND] = bound.setting
            notes[knobs.BOUND] += f"; {bound.ground}"
        return Finding(extracted.row, point.trial.row, settings, notes)


def _static_evidence(without: Trial, with_it: Trial) -> str:
    return f"not timed: {findings.difference(without.row, with_it.row)}"
