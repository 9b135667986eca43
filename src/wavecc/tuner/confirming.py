"""Keeping only the findings that hold in a real build, and that harm no other kernel there.

A trial compiles a kernel alone. In its file it shares callees and variables with others.
"""

from collections.abc import Callable, Mapping, Sequence

from wavecc.report.resources import Row
from wavecc.tuner import ranking
from wavecc.tuner.builds import BuildFailed
from wavecc.tuner.findings import Finding

Rows = Mapping[tuple[str, str, str], Row]  # by file, symbol and target
Build = Callable[[Sequence[Finding]], Rows]


def keyed(rows: Sequence[Row]) -> Rows:
    return {(row.file, row.symbol, row.target): row for row in rows}


def confirmed(findings: Sequence[Finding], before: Rows, build: Build) -> list[Finding]:
    """Halving costs few builds where few findings fail."""
    kept: list[Finding] = []
    after, pending = before, [findings] if findings else []
    while pending:
        group = pending.pop()
        if rows := _if_all_hold([*kept, *group], before, build):
            kept, after = [*kept, *group], rows
        elif len(group) > 1:
            pending += (group[len(group) // 2 :], group[: len(group) // 2])
    return with_figures(kept, after)


def with_figures(findings: Sequence[Finding], rows: Rows) -> list[Finding]:
    return [finding._replace(after=rows[_key(finding)]) for finding in findings]


def _if_all_hold(findings: Sequence[Finding], before: Rows, build: Build) -> Rows | None:
    try:
        after = build(findings)
    except BuildFailed:
        return None
    if after.keys() != before.keys() or any(ranking.is_worse(after[x], before[x]) for x in before):
        return None
    return after if all(ranking.is_better(after[_key(x)], x.before) for x in findings) else None


def _key(finding: Finding) -> tuple[str, str, str]:
    return finding.before.file, finding.before.symbol, finding.before.target
