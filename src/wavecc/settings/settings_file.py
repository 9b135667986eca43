"""This module reads the TOML file of `--gpu-settings`."""

import re
import tomllib
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError, suggestion
from wavecc.settings import KernelEntry, is_glob, knobs
from wavecc.settings.knobs import Knob, Setting
from wavecc.system import files
from wavecc.targets import target_id

FORMAT = 1
MAX_BYTES = 1 << 20

_HEADER = re.compile(r"""\s*\[\[?\s*["']?([\w-]+)["']?(?:\.([\w-]+))?""")
_KEY = re.compile(r"""(?:^|[{,])\s*(?:"([^"]*)"|'([^']*)'|([\w-]+))\s*[=.]""")
_SYNTAX_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_EXAMPLE = 'an entry is a line [[kernel]], then match = "name*", then settings such as inline = 100'


class _Lines(NamedTuple):
    """These are the lines of a table and of its keys, which tomllib does not give."""

    path: str
    start: int
    keys: dict[str, int]

    def place(self, key: str = "") -> str:
        return f"{self.path}:{self.keys.get(key, self.start)}"

    def error(self, key: str, message: str, *notes: str) -> WaveccError:
        return WaveccError(f"{self.place(key)}: {message}", *notes)


def read(path: str) -> tuple[KernelEntry, ...]:
    return parse(path, load(path))


def load(path: str) -> bytes:
    return files.read_within(path, MAX_BYTES, "settings file")


def parse(path: str, data: bytes) -> tuple[KernelEntry, ...]:
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise files.not_utf8(path, error) from None
    document = _parse(path, text)
    top, *tables = _locate(path, text)
    _check_top(document, top)
    kernels = document.get("kernel", [])
    if not isinstance(kernels, list) or not all(isinstance(table, dict) for table in kernels):
        raise top.error("kernel", "'kernel' must be a list of entries", _EXAMPLE)
    if len(tables) != len(kernels):  # they are written as inline tables
        tables = [top._replace(start=top.keys.get("kernel", 1))] * len(kernels)
    return tuple(map(_entry, kernels, tables))


def _parse(path: str, text: str) -> dict[str, object]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        at = _SYNTAX_PLACE.search(str(error))
        line = int(at[1]) if at and at[1] else text.rstrip().count("\n") + 1
        shown = ascii(text.split("\n")[line - 1][:100])  # so that a curly quote can be seen
        cause = _SYNTAX_PLACE.sub("", str(error)) if at else "A value is too large"
        hint = "write key = value, each key once in an entry, with text in straight double quotes"
        message = f"{path}:{line}: invalid TOML: {cause[0].lower()}{cause[1:]} in {shown}"
        raise WaveccError(message, hint) from None


def _locate(path: str, text: str) -> list[_Lines]:
    """Returns the lines of the file's top, and then of each `[[kernel]]`."""
    tables = [_Lines(path, 1, {})]
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            tables[0].keys.setdefault(header[1], number)
            if header[2]:
                tables[-1].keys.setdefault(header[2], number)
            elif header[1] == "kernel" and "[[" in line:
                tables.append(_Lines(path, number, {}))
        elif not line.lstrip().startswith("#"):
            for key in _KEY.findall(line):
                tables[-1].keys.setdefault("".join(key), number)
    return tables


def _check_top(document: Mapping[str, object], lines: _Lines) -> None:
    version = document.get("format", FORMAT)
    if type(version) is not int or version < 1:
        raise lines.error("format", f"invalid format {version!r}; write format = {FORMAT}")
    if version > FORMAT:
        message = f"the file has format {version}, and this wavecc reads format {FORMAT}"
        raise lines.error("format", f"{message}; upgrade wavecc")
    for key in document:
        if knobs.key(key) in (*knobs.BY_NAME, "match", "target"):
            raise lines.error(key, f"'{key}' stands outside any entry", _EXAMPLE)
        if key not in ("format", "kernel"):
            raise lines.error(key, f"unknown key '{key}'; {suggestion(key, ('format', 'kernel'))}")


def _entry(table: Mapping[str, object], lines: _Lines) -> KernelEntry:
    fields: dict[str, Setting] = {}
    for key, value in table.items():
        try:
            if knobs.key(key) in fields:
                raise WaveccError(f"'{knobs.key(key)}' is given twice in this entry; keep one")
            fields[knobs.key(key)] = _field(key, value)
        except WaveccError as error:
            raise lines.error(key, error.message) from None
    if "match" not in fields:
        raise lines.error("", """this entry has no 'match'; for every kernel, add match = "*\"""")
    return KernelEntry(
        lines.place(), str(fields.pop("match")), str(fields.pop("target", "*")), fields
    )


def _field(key: str, value: object) -> Setting:
    name = knobs.key(key)
    if name in knobs.BY_NAME:
        return _setting(knobs.BY_NAME[name], value)
    if name == "format":
        raise WaveccError("'format' belongs at the top of the file, above the first entry")
    if name not in ("match", "target"):
        hint = suggestion(name, ("match", "target", *knobs.BY_NAME))
        raise WaveccError(f"unknown key '{key}'; {hint}")
    if not isinstance(value, str) or not value.strip():
        example = "flash_attn*" if name == "match" else "gfx90a*"
        raise WaveccError(f'{name} must be one pattern in quotes, as in {name} = "{example}"')
    if name == "match":
        return value.strip()
    if is_glob(value):
        return value.strip().lower()
    target = value.strip()
    return str(target_id.of_nvidia(target) or target_id.parse_name(target, "this entry"))


def _setting(knob: Knob, value: object) -> Setting:
    text = str(value)
    if isinstance(value, list) and knob.name == knobs.WAVES:
        text = ",".join(map(repr, value))
    setting = knob.parse(text.lower() if isinstance(value, bool) else text)
    if isinstance(value, str) and isinstance(setting, int):
        raise WaveccError(f"{knob.name} is a number, so write {knob.name} = {setting}, unquoted")
    return setting
