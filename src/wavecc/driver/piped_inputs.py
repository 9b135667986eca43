"""HIP sources that can be read only once. clang would give the later passes an empty file."""

import codecs
import os
import stat
from collections.abc import Iterator

from wavecc.driver import options
from wavecc.driver.options import Argument, Kind
from wavecc.driver.request import Input, Request
from wavecc.driver.response_files import COMMAND_LINE, Word
from wavecc.execute import files
from wavecc.frontend import line_markers


def spooled(request: Request) -> Request:
    """Each such source is replaced by a copy in memory, which our children inherit."""
    piped = [each for each in request.inputs if each.is_hip and _is_piped(each.path)]
    if not piped or request.has(Kind.DRY_RUN):
        return request
    copies = {each.path: _copy(each.path) for each in dict.fromkeys(piped)}
    words = [word for path in copies for word in ("-iquote", os.path.dirname(path) or ".")]
    if request.has(Kind.COMPILE_ONLY) and not request.has(Kind.OUTPUT, Kind.OTHER_PRODUCT):
        stem = os.path.splitext(os.path.basename(piped[0].path))[0]
        words += ["-o", f"./{stem}.o"] * (len(request.inputs) == 1)
    added = options.scan([Word(each, COMMAND_LINE) for each in words])
    return request._replace(
        arguments=(*added, *_renamed(request, copies)),
        inputs=tuple(Input(copies[x.path], "hip") if x in piped else x for x in request.inputs),
    )


def _is_piped(path: str) -> bool:
    try:
        return path in ("-", "/dev/stdin") or stat.S_ISFIFO(os.stat(path).st_mode)
    except OSError:
        return False  # clang will say so


def _copy(path: str) -> str:
    with open(0 if path == "-" else path, "rb", closefd=path != "-") as source:
        text = source.read().removeprefix(codecs.BOM_UTF8)
    copy = f"/dev/fd/{os.memfd_create('source', 0)}"
    name = line_markers.quoted("<stdin>" if path == "-" else path)
    files.write(copy, os.fsencode(f"#line 1 {name}\n") + text)
    return copy


def _renamed(request: Request, copies: dict[str, str]) -> Iterator[Argument]:
    for each in request.arguments:
        copy = copies.get(each.value) if each.kind is Kind.INPUT else None
        yield each._replace(words=(copy,), value=copy) if copy else each
