"""What describes a unit, as plain data. A compile that is cached imports no pass for it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Bounds = tuple[str, ...]  # the values of a kernel's attributes of that kind, or ""
ByFunction = Mapping[str, Sequence[Bounds]]
NONE: ByFunction = {}


class Arguments(NamedTuple):
    """What holds for every call of a function, by position."""

    constant: tuple[int, ...] = ()
    never_null: tuple[int, ...] = ()
    ranges: tuple[tuple[int, tuple[int, int]], ...] = ()
    local: tuple[int, ...] = ()  # it points into a local variable, as no other argument does

    @staticmethod
    def from_json(fields: Sequence[Any]) -> "Arguments":
        constant, never_null, ranges, local = fields
        bounds = tuple((at, (least, end)) for at, (least, end) in ranges)
        return Arguments(tuple(constant), tuple(never_null), bounds, tuple(local))


class Cut(NamedTuple):
    """One unit of a module, by symbols."""

    kernels: tuple[str, ...]
    variables: tuple[str, ...]  # those that are not local, and all else that only the home has
    used: tuple[tuple[str, ...], ...]  # its part of each of the lists
    imported: tuple[str, ...] | None  # from the home; None for the home itself
    called_elsewhere: Mapping[str, Arguments]
    shared_constants: tuple[str, ...]  # the local ones with a name that other units have too
    callee_bounds: ByFunction = NONE  # of their kernels in any unit with the same settings
    escaping: Sequence[str] = ()  # the constants that it only reads, and others let the address out

    @property
    def roots(self) -> tuple[str, ...]:
        return (*self.kernels, *self.variables, *self.used[-1])
