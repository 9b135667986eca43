"""Settings that helped, and the entries that say so in a settings file."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavecc.binary import kernel_names, printable
from wavecc.report import changes
from wavecc.report.baseline import Figures
from wavecc.report.resources import Row
from wavecc.settings import settings_file
from wavecc.settings.knobs import Tuning
from wavecc.text_files import TextFile

HEAD = f"format = {settings_file.FORMAT}\n"

_LONGEST_NAME = 200


class Finding(NamedTuple):
    before: Row
    after: Row
    settings: Tuning
    evidence: Mapping[str, str]  # for each setting

    @property
    def difference(self) -> str:
        return difference(self.before, self.after) or "the same resources"

    @property
    def lines(self) -> list[str]:
        return [f"{name} = {json.dumps(value)}" for name, value in self.settings.items()]

    def entry(self) -> str:
        """By symbol, as the * of a pointer in a name would match other kernels too."""
        row = self.before
        name = row.name if len(row.name) <= _LONGEST_NAME else f"{row.name[:_LONGEST_NAME]}..."
        lines = [
            f"# {printable(name)}, by wavetool tune: {self.difference}",
            "[[kernel]]",
            f"match = {json.dumps(kernel_names.exact_pattern(row.symbol), ensure_ascii=False)}",
            f'target = "{row.target}"',
            *(f"{x}  # {self.evidence[k]}" for k, x in zip(self.settings, self.lines, strict=True)),
        ]
        return "".join(f"\n{each}" for each in lines) + "\n"

    def as_json(self) -> dict[str, object]:
        row = self.before
        which = {"name": row.name, "symbol": row.symbol, "target": row.target, "file": row.file}
        sides = {"before": row.as_json(), "after": self.after.as_json()}
        return {**which, "settings": self.settings, "evidence": self.evidence, **sides}


def difference(before: Row, after: Row) -> str:
    return changes.difference(Figures.of(before), Figures.of(after))


def appended(settings: TextFile, found: Iterable[Finding]) -> bytes:
    """Later entries outrank earlier ones, and all that the file had stays byte for byte."""
    if not (entries := "".join(each.entry() for each in found)):
        return settings.data
    if not settings.text.strip():
        return settings.followed_by(HEAD + entries)
    return settings.followed_by("\n" * (not settings.text.endswith("\n")) + entries)
