"""The build carries out a plan. Each module is one step, and `routes.py` decides on falling back.

This module has what the steps hand on. What only a miss needs is imported inside its functions.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from wavecc.backend import BackEndJob, Outcome
from wavecc.engine import Result
from wavecc.errors import Declined, Notice, WaveccError
from wavecc.passes import Launch
from wavecc.system.process import Exit

Say = Callable[[str | Notice], None]
Line = str | tuple[str, ...]  # of `-###`: a comment, or a command


class Route(Enum):
    """The ways to compile a source for one target, from the fastest to the surest."""

    SIBLING = auto()  # with the front end's work for a similar processor
    WITH_PCH = auto()  # with a precompiled header
    WITHOUT_PCH = auto()
    PLAIN_CLANG = auto()


class Stage(Enum):
    AS_CLANG = auto()  # a job that plain clang would run in the same way, such as a front end
    BACK_END = auto()  # ours
    LINK = auto()  # of our back end's objects, or of the bundle into the host's


class Crash(NamedTuple):
    """Our back end died in this job."""

    job: BackEndJob
    done: Exit


Cause = Exit | Declined | WaveccError | Crash


class Failed(NamedTuple):
    route: Route
    stage: Stage
    cause: Cause
    stderr: str = ""  # of all jobs on the way


class Places(NamedTuple):
    """Where a front end has found functions, as observe/library/function_places.h has it."""

    numbering: str = ""  # the digest of what the numbers refer to
    has_header: bool = False  # a precompiled one
    rows: tuple[str, ...] = ()


class Compiled(NamedTuple):
    """What is known of a compilation that went well, beside the files that it wrote."""

    inputs: tuple[str, ...]  # the files that its depfile lists
    route: Route = Route.PLAIN_CLANG
    pasted: tuple[str, ...] = ()  # the names that `##` made, if they may be a processor's
    # With clang's back end, if that was asked for, and it read no file and did not warn. With ours,
    # that of the neutral IR, if siblings were to share the front end.
    ir_digest: str = ""
    parsed_for: str = ""  # the processor whose front end has served, if that is a sibling
    named_for: str = ""  # the same, if the bitcode still has that name
    is_ir_known: bool = False  # so the job has left out its back end, and made no object
    warnings_worded: int = 0  # of those that our back end gave it
    silenced: tuple[str, ...] = ()  # functions of whose failed optimisations clang would not warn
    places: Places = Places()
    outcome: Outcome | None = None  # of our back end
    unlaunchable: tuple[str, ...] = ()  # a message for each such kernel
    said_by_link: str = (
        ""  # in a second stage, which clang starts once all targets have their first
    )
    launches: tuple[Launch, ...] | None = None  # by the host, if they were looked for
    host_ir: str = ""  # the digest of the IR in which they were


Attempt = Result[Compiled] | Failed
