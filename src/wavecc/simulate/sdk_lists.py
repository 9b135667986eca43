"""The header `of_sdk.h`, which tells the simulator's library what the SDK in use has."""

import glob
import re
from collections.abc import Iterable

from wavecc import simulate
from wavecc.binary import Region, elf
from wavecc.system import files
from wavecc.toolchain.sdk import Sdk

NAME = "of_sdk.h"

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DECLARED = re.compile(r"\bhipError_t\s+(hip\w+)\s*\([^;{}]*\)\s*;")
_DEFINED = re.compile(r'^(?:extern "C" )?[\w ]+ \*?(_*hip\w+)\([^;{]*\{', re.MULTILINE)
_EXPORTED = re.compile(r"(?:_Z\d+)?_*hip(?!rtc)\w+")
_RENAMED = re.compile(r"^#define (hip\w+) (hip\w+R\d+)$", re.MULTILINE)
_PER_THREAD = "_spt"


def implemented() -> set[str]:
    """Returns the names of the calls that the library's source defines."""
    sources = glob.glob(f"{glob.escape(simulate.RUNTIME_FOLDER)}/*")
    return {name for path in sources for name in _DEFINED.findall(files.read(path).decode())}


def header(sdk: Sdk) -> bytes:
    text = _read(sdk, "hip_runtime_api.h") + _read(sdk, "amd_detail/amd_hip_runtime_pt_api.h")
    renamed, ours = dict(_RENAMED.findall(text)), implemented()
    declared = {renamed.get(name, name) for name in _DECLARED.findall(text)}
    per_thread = {name for name in ours if name + _PER_THREAD in declared}
    present = {renamed.get(x, x) for x in ours} | {name + _PER_THREAD for name in per_thread}
    errors = _enumerators(text, "hipError_t", "hip")
    attributes = _enumerators(text, "hipDeviceAttribute_t", "hipDeviceAttribute")
    later = [x for x in _after(attributes, "WallClockRate") if not x.endswith(("Begin", "End"))]
    lists = {
        "ERRORS": (f'{name}, "{_in_words(name)}"' for name in errors),
        "LATER_ATTRIBUTES": later,
        "PER_THREAD": sorted(per_thread),
        "LACKING": sorted((declared | _exported(sdk)) - present),
    }
    return "".join(_macro(name, rows) for name, rows in lists.items()).encode()


def _read(sdk: Sdk, name: str) -> str:
    return _COMMENT.sub("", files.read(f"{sdk.include}/hip/{name}").decode(errors="replace"))


def _enumerators(text: str, kind: str, prefix: str) -> list[str]:
    body = re.search(rf"enum [\w ]*{kind}\s*\{{(.*?)\}}", text, re.DOTALL)
    return re.findall(rf"(?:^|,)\s*({prefix}\w+)", body[1]) if body else []


def _after(names: list[str], ending: str) -> list[str]:
    last = max((n for n, name in enumerate(names) if name.endswith(ending)), default=len(names))
    return names[last + 1 :]


def _exported(sdk: Sdk) -> set[str]:
    if not sdk.runtime:
        return set()
    library = elf.Elf(Region.of_path(sdk.runtime))
    symbols = (
        x for t in library.of_type("SHT_DYNSYM") for x in library.named_symbols(t, elf.STT_FUNC)
    )
    return {name for name, symbol in symbols if symbol.section and _EXPORTED.fullmatch(name)}


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.removeprefix("hipError")).lower()


def _macro(name: str, rows: Iterable[str]) -> str:
    return f"#define WAVESIM_{name}(ROW)" + "".join(f" \\\n  ROW({row})" for row in rows) + "\n"
