"""The part of `wavetool report` that writes a baseline, or compares with one."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence

from wavecc.errors import WaveccError
from wavecc.report import baseline, changes, names, restating
from wavecc.report.baseline import Baseline, Record
from wavecc.report.changes import Change
from wavecc.report.choice import Choice
from wavecc.report.resources import LaunchShape, Row
from wavecc.tool import output


class Guard:
    """The baseline that the options name, if any, and the launch that the figures are for."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._is_used = arguments.baseline is not None or arguments.write_baseline is not None
        if self._is_used and (arguments.spills or arguments.top):
            raise WaveccError("with a baseline, --spills and --top would hide regressions")
        self.launch = asked = LaunchShape(arguments.block_size, arguments.dynamic_lds)
        self._stored: Counter[Record] = Counter()
        self._choice = Choice()
        if arguments.baseline is not None:
            self.launch, self._stored = baseline.read(arguments.baseline)
        elif arguments.tolerance:
            raise WaveccError("--tolerance needs --baseline")
        if any(ours and ours != then for ours, then in zip(asked, self.launch, strict=True)):
            raise WaveccError(
                f"{arguments.baseline} was written for another --block-size or --dynamic-lds",
                "leave them out to use its own, or write it anew",
            )

    def choose(self, rows: list[Row]) -> list[Row]:
        """Returns the rows that --kernel names. The same choice then holds for the baseline."""
        if not self._arguments.kernel:
            return rows
        self._choice = Choice(self._arguments.kernel, (row.name for row in rows))
        return [row for row in rows if self._choice.has(row.symbol, row.name)]

    def check_filters(self, rows: Sequence[Row]) -> None:
        """A mistyped name would leave its kernel unguarded."""
        if not self._is_used:
            return
        known = {(row.symbol, row.name) for row in rows}
        known |= {(record.symbol, record.name) for record in self._stored}
        for glob in self._arguments.kernel or ():
            if not any(names.matches(symbol, name, [glob]) for symbol, name in known):
                path = self._arguments.baseline
                places = f" here or in {path}" if path else ""
                raise WaveccError(f"--kernel '{glob}' matches no kernel{places}")

    def compare(self, rows: Sequence[Row]) -> list[Change]:
        path, tolerances = self._arguments.baseline, self._arguments.tolerance
        now = self._records(rows)
        allowed = {name: amount for given in tolerances for name, amount in given.items()}
        guarded = Baseline(self.launch, self._stored - self._left_out(now))
        changed = changes.between(restating.by_our_model(guarded, rows), now, allowed)
        new = {(change.name, change.target) for change in changed if not change.before}
        if all((record.name, record.target) in new for record in now):
            output.warn(f"none of these kernels is in {path}, so nothing was compared")
        files: defaultdict[tuple[object, ...], dict[str, None]] = defaultdict(dict)
        for row in rows:
            files[Record.of(row, self.launch)[:3]][row.file] = None
        return [x._replace(files=(*files[x.name, x.target, x.after],)) for x in changed]

    def renewed(self, rows: Sequence[Row]) -> bytes:
        now = self._records(rows)
        return baseline.render(Baseline(self.launch, now + self._left_out(now)))

    def _records(self, rows: Sequence[Row]) -> Counter[Record]:
        return Counter(Record.of(row, self.launch) for row in rows)

    def _left_out(self, now: Counter[Record]) -> Counter[Record]:
        """Returns the stored records that --kernel and --target leave out."""
        targets = {record.target for record in now}
        present = {part for record in now for part in (record.name, record.symbol)}
        left_out: Counter[Record] = Counter()
        for record, copies in self._stored.items():
            is_named = not present.isdisjoint((record.name, record.symbol))
            is_named = is_named or self._choice.has(record.symbol, record.name)
            if not is_named or (self._arguments.target and record.target not in targets):
                left_out[record] = copies
        return left_out
