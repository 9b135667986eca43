"""Some HIP sources can be read only once. clang would give the later targets an empty file."""

import os
import re
import stat

from wavecc import system
from wavecc.errors import WaveccError
from wavecc.request import Request
from wavecc.request.options import Kind

_DESCRIPTOR = re.compile(r"-|/dev/stdin|/(?:dev|proc/self)/fd/(\d+)")


def spool(request: Request) -> None:
    """Each such source keeps its name, which then stands for a copy in memory."""
    for path in _sources(request):
        named = _DESCRIPTOR.fullmatch(path)
        if named and (path == "-" or (os.path.exists(path) and not os.path.isfile(path))):
            _copy(int(named[1] or 0))
        elif _is_named_pipe(path) and not request.is_host_only:
            raise WaveccError(
                f"'{path}' is a named pipe, and each pass of a HIP compile must read the source",
                "give it as standard input, with '-x hip -'",
            )


def needs_rewinding(request: Request) -> bool:
    """Returns whether clang's jobs read our standard input itself, and do not open it anew."""
    return "-" in _sources(request)


def refuse(request: Request, reason: str) -> None:
    """This is for a compiler whose jobs we do not run."""
    for path in _sources(request):
        if (path == "-" or _is_named_pipe(path)) and not request.is_host_only:
            raise WaveccError(f"'{path}' can be read only once, and {reason}", "save it as a file")


def _sources(request: Request) -> list[str]:
    """Returns the HIP sources, unless none is read or the user asked for another compiler."""
    if request.passthrough or request.has(Kind.DRY_RUN):
        return []
    return [*dict.fromkeys(source.path for source in request.inputs if source.is_hip)]


def _is_named_pipe(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)


def _copy(descriptor: int) -> None:
    with open(system.memory_file("source"), "wb") as copy:
        with open(descriptor, "rb", closefd=False) as source:
            copy.write(source.read())
        copy.seek(0)
        os.dup2(copy.fileno(), descriptor)
