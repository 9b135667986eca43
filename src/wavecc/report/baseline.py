"""The file that stores kernels' resources. docs/kernel-resources.md has its format."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from wavecc.binary.kernel_names import without_cuid
from wavecc.errors import WaveccError
from wavecc.report.resources import NOT_IN_CUBIN, LaunchShape, Row
from wavecc.system import files
from wavecc.targets import processors, target_id

FORMAT = 1
MAX_BYTES = 256 << 20

_MOST_COPIES = 100_000
_REWRITE = "write it anew with --write-baseline"


class Figures(NamedTuple):
    vgpr_spills: int | None
    sgpr_spills: int | None
    scratch: int
    dynamic_stack: bool
    occupancy: int | None
    vgprs: int
    sgprs: int | None
    lds: int

    @staticmethod
    def of(row: Row) -> "Figures":
        return Figures._make(map(row.figure, Figures._fields))

    @property
    def badness(self) -> tuple[int, ...]:
        waves = -(self.occupancy or 0)
        return self.vgpr_spills or 0, self.dynamic_stack, self.scratch, waves, self.sgpr_spills or 0


class Record(NamedTuple):
    name: str
    target: str
    figures: Figures
    symbol: str = ""
    lds_granule: int | None = None  # by which its occupancy was worked out, if that is stated

    @staticmethod
    def of(row: Row, launch: LaunchShape) -> "Record":
        name, symbol = without_cuid(row.name), without_cuid(row.symbol)
        hardware = processors.hardware_of(row.processor)
        granule = hardware.lds_granule if hardware and row.lds + launch.dynamic_lds else None
        return Record(name, row.target, Figures.of(row), symbol, granule)

    def order(self) -> tuple[object, ...]:
        usage = (self.figures.vgprs, self.figures.sgprs or 0, self.figures.lds)
        return self.name, self.target, self.figures.badness, usage, self.symbol


class Baseline(NamedTuple):
    launch: LaunchShape
    records: Counter[Record]  # several files can each have a kernel of one name


def render(baseline: Baseline) -> bytes:
    def line(record: Record) -> str:
        fields = {"name": record.name, "target": record.target, **record.figures._asdict()}
        copies = baseline.records[record]
        if record.lds_granule:
            fields["lds_granule"] = record.lds_granule
        if copies > 1:
            fields["copies"] = copies
        return f"\n  {json.dumps(fields | {'symbol': record.symbol})}"

    head = json.dumps({"format": FORMAT, **baseline.launch._asdict()})[:-1]
    lines = ",".join(map(line, sorted(baseline.records, key=Record.order)))
    return f'{head}, "kernels": [{lines}\n]}}\n'.encode()


def read(path: str) -> Baseline:
    document = _parse(path, files.read_within(path, MAX_BYTES, "baseline"))
    if not isinstance(document, dict) or type(version := document.get("format")) is not int:
        raise WaveccError(f"{path} is not a baseline, as it has no 'format'", _REWRITE)
    if version != FORMAT:
        message = f"{path} has format {version}, and this wavecc reads format {FORMAT}"
        raise WaveccError(f"{message}; upgrade wavecc" if version > FORMAT else message)
    if not isinstance(kernels := document.get("kernels"), list):
        raise WaveccError(f"{path} has no list of 'kernels'", _REWRITE)
    launch = LaunchShape(
        _count(document, "block_size", path, may_be_null=True),
        _count({"dynamic_lds": 0, **document}, "dynamic_lds", path),
    )
    records: Counter[Record] = Counter()
    for number, fields in enumerate(kernels, 1):
        record = _record(fields, place := f"{path}: kernel {number}")
        records[record] += min(_count({"copies": 1, **fields}, "copies", place), _MOST_COPIES)
    return Baseline(launch, records)


def _parse(path: str, data: bytes) -> object:
    try:
        return json.loads(data)
    except UnicodeDecodeError as error:
        raise files.not_utf8(path, error) from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise WaveccError(f"the baseline {path} is empty", _REWRITE) from None
        is_merge = error.doc.split("\n")[error.lineno - 1].startswith(("<" * 7, "=" * 7, ">" * 7))
        cause = "a merge conflict is not resolved" if is_merge else f"invalid JSON: {error.msg}"
        raise WaveccError(f"{path}:{error.lineno}: {cause}", f"mend it, or {_REWRITE}") from None
    except (ValueError, RecursionError):
        raise WaveccError(f"{path}: a value is too large", _REWRITE) from None


def _record(fields: object, place: str) -> Record:
    if not isinstance(fields, dict) or {type(fields.get(x)) for x in ("name", "target")} != {str}:
        raise WaveccError(f"{place} lacks its 'name' or its 'target'", _REWRITE)
    if not isinstance(fields.get("dynamic_stack"), bool):
        raise WaveccError(f"{place}: 'dynamic_stack' must be true or false")
    unknown: tuple[str, ...] = ()
    if target_id.of_nvidia(fields["target"]):
        # A baseline with a number for the SGPRs has 0 for all that it did not know.
        has_spills = fields.get("sgprs") is None and fields.get("vgpr_spills") is not None
        unknown = NOT_IN_CUBIN if has_spills else ("vgpr_spills", *NOT_IN_CUBIN)
    figures: dict[str, Any] = dict.fromkeys(Figures._fields)
    figures["dynamic_stack"] = fields["dynamic_stack"]
    for name in Figures._fields:
        if name not in (*unknown, "dynamic_stack"):
            figures[name] = _count(fields, name, place, may_be_null=name == "occupancy")
    symbol = str(fields.get("symbol", ""))
    granule = _count(fields, "lds_granule", place, may_be_null=True)
    return Record(fields["name"], fields["target"], Figures(**figures), symbol, granule)


def _count(fields: Mapping[str, Any], key: str, place: str, may_be_null: bool = False) -> Any:
    value = fields.get(key)
    if not (value is None and may_be_null) and (type(value) is not int or not 0 <= value < 2**64):
        raise WaveccError(f"{place}: '{key}' must be a whole number, 0 or more")
    return value
