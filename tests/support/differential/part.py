"""What one feature adds to a program."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Probe(NamedTuple):
    """An expression that the program works out. `zero` is in scope, and hides from LLVM."""

    expression: str
    value: int | None  # None if only clang knows it; then it is compiled but not printed


@dataclass
class Part:
    targets: tuple[str, ...]  # the last is simulated
    has_real_headers: bool
    before_runtime: list[str] = field(default_factory=list)  # the names of standard headers
    after_runtime: list[str] = field(default_factory=list)
    header: list[str] = field(default_factory=list)  # for the library's header or the program's own
    source: list[str] = field(default_factory=list)
    files: dict = field(default_factory=dict)  # by path; the folder `include` is searched
    read_by_device_only: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    host_setup: list[str] = field(default_factory=list)  # statements that run before any kernel
    device_setup: list[str] = field(default_factory=list)  # those of the first kernel
    host_probes: list[Probe] = field(default_factory=list)
    device_probes: list[Probe] = field(default_factory=list)
    can_be_simulated: bool = True

    def on_host(self, expression, value=None):
        self.host_probes.append(Probe(expression, value))

    def on_device(self, expression, value=None):
        self.device_probes.append(Probe(expression, value))

    def on_both(self, expression, value=None):
        self.on_host(expression, value)
        self.on_device(expression, value)
