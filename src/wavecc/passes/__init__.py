"""Our own passes on LLVM IR. Each returns what it decided, and why.

This module has what they take and return as plain data, so a cached compile loads no pass.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.errors import Place

SETTINGS = "settings"  # the step that matches kernels with the settings file
# In clang's IR the default launch bound looks like a stated 1024. So the front end is given this
# impossible default instead, and the pass `launch-bounds` takes it out again.
UNSTATED = 1000003

Bounds = tuple[str, ...]  # the values of a kernel's attributes of that kind, or ""


class Decision(NamedTuple):
    """What a pass did or left alone."""

    step: str  # the pass
    subject: str  # a function's readable name
    applied: bool
    reason: str
    warning: str = ""  # the name of the warning that it calls for, if any

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}" if self.subject else self.reason


class Arguments(NamedTuple):
    """What holds for every call of a function, by position."""

    constant: tuple[int, ...] = ()
    never_null: tuple[int, ...] = ()
    ranges: tuple[tuple[int, tuple[int, int]], ...] = ()
    local: tuple[int, ...] = ()  # it points into a local variable, as no other argument does
    spaces: tuple[tuple[int, int], ...] = ()  # a flat pointer into a variable of that address space
    uses_result: bool = False  # of some call, at least


class Cut(NamedTuple):
    """One unit of a module, by symbols. The primary unit keeps all that must exist only once."""

    kernels: tuple[str, ...]
    variables: tuple[str, ...]  # those that are not local, and all else that only the primary has
    used: tuple[tuple[str, ...], ...]  # its part of each of the lists
    imported: tuple[str, ...] | None  # from the primary unit; None for that unit itself
    called_elsewhere: Mapping[str, Arguments]
    shared_constants: tuple[str, ...]  # the local ones with a name that other units have too
    # The local variables there that other units may read, and whether each is a single value.
    shared_lds: Mapping[str, bool] = {}
    escaping: Sequence[str] = ()  # the constants whose address escapes further in other units
    # The variables and literals whose flat address the rest of the file keeps. LLVM drops that
    # address from debug records once nothing else uses it, which can move rows of the line table.
    flat: Sequence[str] = ()
    is_optimised: bool = True  # unless under -O0
    is_before_link: bool = False  # so LLVM makes no function local, and the units are joined again

    @property
    def roots(self) -> tuple[str, ...]:
        return (*self.kernels, *self.variables, *self.used[-1])


class Passed(NamedTuple):
    """What some calls have in common in one argument."""

    constant: str = ""  # in words that are the same in all units
    space: int = 0  # from which a flat pointer was made


class Callers(NamedTuple):
    """What reaches a function that stays a call, in all units that have the same settings."""

    bounds: Sequence[Bounds]  # the outermost of the kernels'
    # By position, where other units may pass it anything else than this one: in what address space.
    unknown: Mapping[int, int]


class Launch(NamedTuple):
    """One launch of a kernel in the host's code."""

    kernel: str  # its symbol on the device; empty if it cannot be told
    name: str
    threads: int | None  # None unless they are constant
    place: Place | None


class Inference(NamedTuple):
    """What the host's code shows of a kernel's block size."""

    threads: int | None  # the most that it is launched with, if that is certain
    obstacle: str = ""


class Survey(NamedTuple):
    """All that the pass `launches` finds in the host's code."""

    launches: tuple[Launch, ...]
    inferences: Mapping[str, Inference]  # by the kernel's symbol
