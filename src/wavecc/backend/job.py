"""The back end's unit of work and its outcome, as plain data."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from wavecc.backend.settings import Settings
from wavecc.passes.cuts import NONE, ByFunction, Cut
from wavecc.passes.decision import Decision
from wavecc.settings.knobs import UNTUNED, Setting, Tuning


class Unit(NamedTuple):
    """The kernels of a module that are compiled together, and how."""

    tuning: Tuning = UNTUNED
    bounds: Mapping[str, int | None] | None = None  # by kernel, unless the front end has set them
    waves: Mapping[str, Setting] = UNTUNED
    cut: Cut | None = None  # if the module is split
    is_deferred: bool = False  # the device link is to optimise it
    overruled: tuple[str, ...] = ()  # the `-mllvm` options that the settings file outranks here


class BackEndJob(NamedTuple):
    libllvm: str
    settings: Settings
    bitcode: str
    output: str
    unit: Unit = Unit()  # only the divider fills this in
    keeps_bitcode: bool = False

    @property
    def llvm_options(self) -> tuple[str, ...]:
        """Those of the user's that hold for this unit."""
        return tuple(x for x in self.settings.llvm_options if x not in self.unit.overruled)

    @property
    def optimised(self) -> str:
        """Where the unit's bitcode goes for the simulator, which lowers its LDS itself."""
        return f"{self.output}.optimised.bc"

    @property
    def lowered(self) -> str:
        """Where it goes if clang is to generate its code."""
        return f"{self.output}.lowered.bc"

    def portable(self) -> "BackEndJob":
        """Returns it without its paths. With the IR, that is all that its outputs depend on."""
        return self._replace(libllvm="", bitcode="", output="")

    def outputs(self, is_bitcode: bool = False) -> tuple[str, ...]:
        code = self.lowered if is_bitcode else self.output
        return (code, self.optimised) if self.keeps_bitcode else (code,)


class Warnings(NamedTuple):
    """What LLVM warned of, in its own words, which lack source positions."""

    optimiser: tuple[str, ...] = ()
    code_generator: tuple[str, ...] = ()


class Calls(NamedTuple):
    """What can tie a unit to others: the functions that stay calls, and its constants."""

    bounds: ByFunction = NONE  # of the unit's kernels that reach each
    called_once: Sequence[str] = ()  # those that LLVM would inline if that call were the last
    use_lds: bool = False
    are_indirect: bool = False
    escapes: Mapping[str, bool] = {}  # whether it lets out the address of each constant


class Ties(NamedTuple):
    """What a first division of a module proved to have got wrong."""

    together: Sequence[Collection[str]] = ()  # kernels that belong in one unit
    callee_bounds: Mapping[str, ByFunction] = {}  # the real ones, by kernel
    escaping: Mapping[str, Sequence[str]] = {}  # as in `Cut`, by kernel


class Outcome(NamedTuple):
    warnings: Warnings = Warnings()
    decisions: tuple[Decision, ...] = ()
    remarks: tuple[str, ...] = ()  # LLVM's, if they were asked for
    is_bitcode: bool = False  # there is no object yet; clang must generate it
    lds_strategies: tuple[str, ...] = ()  # what each unit came to use
    calls: Calls = Calls()  # of one unit of several

    @staticmethod
    def from_json(fields: list[Any]) -> "Outcome":
        warnings, decisions, remarks, is_bitcode, strategies, calls = fields
        return Outcome(
            Warnings(*map(tuple, warnings)),
            tuple(map(Decision._make, decisions)),
            tuple(remarks),
            is_bitcode,
            tuple(strategies),
            Calls(*calls),
        )

    def joined(self, other: "Outcome") -> "Outcome":
        warnings = (
            ours + theirs for ours, theirs in zip(self.warnings, other.warnings, strict=True)
        )
        decisions, remarks = self.decisions + other.decisions, self.remarks + other.remarks
        strategies = self.lds_strategies + other.lds_strategies
        return Outcome(Warnings(*warnings), decisions, remarks, lds_strategies=strategies)
