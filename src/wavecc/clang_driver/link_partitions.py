"""When lld must generate a code object in one piece.

Each partition gets a copy of the table of printf's formats. The runtime stops reading at the
second copy, and so sees only the first partition's kernels.
"""

from wavecc.clang_driver import clang_jobs, link_inputs
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.errors import WaveccError
from wavecc.request.options import Kind
from wavecc.request.request import Request

# -flto-partitions would also reach the host's linker, and GNU ld does not know it.
_ONE_PARTITION = ("-Xoffload-linker", "--lto-partitions=1")
_BUFFERED = "-mprintf-kind=buffered"


def flags(request: Request, command: Argv, scratch: str) -> tuple[str, ...]:
    if request.compiles_hip and _compiles_with_table(command, scratch):
        return _ONE_PARTITION
    is_relocatable = request.is_relocatable or "--offload-new-driver" in command
    if is_relocatable and not request.has(Kind.COMPILE_ONLY) and _links_table(command):
        return _ONE_PARTITION
    return ()


def _compiles_with_table(command: Argv, scratch: str) -> bool:
    if any(word.startswith("--config") for word in command):
        return any(_BUFFERED in job for job in clang_jobs.ask(command, scratch).jobs)
    return _BUFFERED in command


def _links_table(command: Argv) -> bool:
    """The link's own flags need not say how its objects were compiled."""
    from wavecc.binary import printf_tables  # too slow for every compile

    try:
        return any(map(printf_tables.is_in_link_input, link_inputs.of(command)))
    except (WaveccError, OSError):
        return False  # the link itself reports a damaged input
