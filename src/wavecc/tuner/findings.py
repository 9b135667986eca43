"""Settings that helped, and the entries that say so in a settings file."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavecc.binary import kernel_names, printable
from wavecc.report import changes
from wavecc.report.baseline import Figures
from wavecc.report.resources import Row
from wavecc.settings import settings_file
from wavecc.settings.knobs import Tuning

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
        name = kernel_names.without_cuid(row.name)
        name = name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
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


def appended(settings: bytes, found: Iterable[Finding]) -> bytes:
    """Later entries outrank earlier ones, and all that the file had stays byte for byte."""
    if not (entries := "".join(each.entry() for each in found)):
        return settings
    if not settings.decode("utf-8-sig").strip():
        entries = HEAD + entries
    elif not settings.endswith((b"\n", b"\r")):
        entries = "\n" + entries
    ending = re.search(rb"\r\n?|\n", settings)  # The new lines end as the file's first one does.
    return settings + entries.encode().replace(b"\n", ending[0] if ending else b"\n")
